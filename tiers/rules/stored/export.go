package stored

import (
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/rules"
	"example.com/rlsd/tiers/store"
)

// Exported is the rules of one domain, as an export holds them.
type Exported struct{ Domain, YAML, Source string }

// Export returns every stored domain, in order of name.
func Export(state *store.State) (exported []Exported, err error) {
	for record := range Domains.All(state) {
		domain, err := Decode(record)
		if err != nil {
			return nil, tiers.Fail(tiers.ErrRefused, "%v", err)
		}
		text, err := domain.Concealing(state).Config.YAML()
		if err != nil {
			return nil, err
		}
		exported = append(exported, Exported{Domain: domain.Name, YAML: string(text), Source: record.Value.GetSource()})
	}
	return exported, nil
}

// PrepareImport checks what Export returned, all within the limits of one load,
// and gives an Update for each element, for Put.
func PrepareImport(imported []Exported, options rules.Options) ([]Update, error) {
	var files []rules.File
	for _, each := range imported {
		files = append(files, rules.File{Name: "the yaml of " + each.Domain, Text: []byte(each.YAML)})
	}
	domains, err := rules.Load(files, options)
	if err != nil {
		return nil, tiers.Fail(tiers.ErrInvalid, "%v", err)
	}
	updates := make([]Update, len(domains))
	for i, domain := range domains {
		if i >= len(imported) || domain.Name != imported[i].Domain {
			return nil, tiers.Fail(tiers.ErrInvalid, "%s: it must hold that one domain, and has %.80q", domain.Config.At, domain.Name)
		}
		if updates[i], err = Prepare(domain); err != nil {
			return nil, err
		}
	}
	return updates, nil
}
