package importer

import (
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/rules/stored"
	"example.com/rlsd/tiers/store"
)

// changedRules leaves out the domains whose text is just what an export would give.
func (r *review) changedRules(f *file) (changed []*adminv1.DomainRules) {
	if len(r.request.GetState().GetRules()) == 0 {
		return nil
	}
	// If the stored rules cannot be read, all of the import's count as changed, and so mend them.
	exported, _ := stored.Export(r.state)
	present := map[string]string{}
	for _, domain := range exported {
		present[domain.Domain] = domain.YAML
	}
	r.check.Line = 0
	for _, given := range r.request.GetState().GetRules() {
		f.once(&r.check, "domain", identity{kind: "domain", name: given.GetDomain()})
		if text, found := present[given.GetDomain()]; found && text == given.GetYaml() {
			r.response.Unchanged++
		} else {
			changed = append(changed, given)
		}
	}
	return changed
}

func (r *review) rules(domains []*adminv1.DomainRules, options Options) []pendingPatch {
	if len(domains) == 0 || r.check.Failed() {
		return nil
	}
	r.check.Line = 0
	updates, err := stored.PrepareImport(adminmsg.Each(domains, readRules), options.AccountKey)
	if err != nil {
		r.check.Fault("rules", "%v", err)
	}
	var patches []patch
	for i, update := range updates {
		if err := options.CheckDomain(domains[i].GetDomain()); err != nil {
			r.check.Fault("rules", "%v", err)
		}
		patches = append(patches, rulesPatch{domains[i].GetDomain(), update})
	}
	return r.needed(patches)
}

func readRules(given *adminv1.DomainRules) stored.Exported {
	return stored.Exported{Domain: given.GetDomain(), YAML: given.GetYaml()}
}

func exportRules(domain stored.Exported) *adminv1.DomainRules {
	return &adminv1.DomainRules{Domain: domain.Domain, Yaml: domain.YAML}
}

type rulesPatch struct {
	domain string
	update stored.Update
}

func (p rulesPatch) record(state *store.State) record {
	existing, _ := stored.Domains.Get(state, p.domain)
	return record{"rules", p.domain, existing.Version}
}

func (p rulesPatch) stage(tx *store.Tx, _ *tiers.Checker) effect {
	stored.Put(tx, p.update)
	return effect{endsBatch: true}
}
