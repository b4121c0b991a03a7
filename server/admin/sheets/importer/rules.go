package importer

import (
	"slices"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/rules"
	"example.com/rlsd/tiers/rules/stored"
	"example.com/rlsd/tiers/store"
)

// changedRules leaves out the domains whose text is just what an export would give, and whose source stays.
func (r *review) changedRules(in *input) (changed []*adminv1.DomainRules) {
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
		in.once(&r.check, "domain", identity{kind: "domain", name: given.GetDomain()})
		readSource(&r.check, given.GetSource())
		if text, found := present[given.GetDomain()]; found && text == given.GetYaml() && r.newSource(in, given) == nil {
			r.response.Unchanged++
		} else {
			changed = append(changed, given)
		}
	}
	return changed
}

// newSource is nil if the domain keeps the source that it has.
func (r *review) newSource(in *input, given *adminv1.DomainRules) *string {
	if existing, found := stored.Domains.Get(r.state, given.GetDomain()); found {
		return in.takeOver(existing.Value.Source, given.GetSource())
	}
	return in.claim(given.GetSource())
}

func (r *review) rules(in *input, domains []*adminv1.DomainRules, options Options) []pendingPatch {
	if len(domains) == 0 || r.check.Failed() {
		return nil
	}
	r.check.Line = 0
	keys := r.knownKeys()
	updates, err := stored.PrepareImport(adminmsg.Each(domains, readRules), rules.Options{AccountKey: options.AccountKey, Keys: keys})
	if keys.foundUnnamed {
		r.check.Fault("rules", "a rule's value is a new API key of this import; give that key an id, which the rule will show in its place")
	}
	if err != nil {
		r.check.Fault("rules", "%v", err)
	}
	var patches []patch
	for i, update := range updates {
		if err := options.CheckDomain(domains[i].GetDomain()); err != nil {
			r.check.Fault("rules", "%v", err)
		}
		update.Source = r.newSource(in, domains[i])
		patches = append(patches, rulesPatch{domains[i].GetDomain(), &update})
	}
	return r.needed(patches)
}

// rulesRemovals are the domains that an exact import governs and lacks.
func (r *review) rulesRemovals(in *input) (patches []patch) {
	for existing := range stored.Domains.All(r.state) {
		isListed := func(given *adminv1.DomainRules) bool { return given.GetDomain() == existing.Name }
		if in.governs(existing.Value.Source) && !slices.ContainsFunc(r.request.GetState().GetRules(), isListed) {
			patches = append(patches, rulesPatch{domain: existing.Name})
		}
	}
	return patches
}

func readRules(given *adminv1.DomainRules) stored.Exported {
	return stored.Exported{Domain: given.GetDomain(), YAML: given.GetYaml()}
}

func exportRules(domain stored.Exported) *adminv1.DomainRules {
	return &adminv1.DomainRules{Domain: domain.Domain, Yaml: domain.YAML, Source: adminmsg.IfSet(domain.Source)}
}

type rulesPatch struct {
	domain string
	// update is nil to remove the domain.
	update *stored.Update
}

func (p rulesPatch) record(state *store.State) record {
	existing, _ := stored.Domains.Get(state, p.domain)
	return record{rulesKind, p.domain, existing.Version}
}

func (p rulesPatch) stage(tx *store.Tx, _ *tiers.Checker) effect {
	if p.update != nil {
		stored.Put(tx, *p.update)
	} else {
		_, _ = stored.Delete(tx, p.domain) // It fails only if somebody else has deleted the domain meanwhile.
	}
	return effect{endsBatch: true, removes: p.update == nil}
}
