package importer

// This file says what a source owns, and removes the plans that an exact import lacks.
//
// Plans, rules, tokens, keys and top-ups each store a source. It is nil if no import made
// them, and empty if an import that named no source did. Terms have theirs in rowmatch.

import (
	"cmp"
	"maps"
	"slices"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

// readSource reads the source that an export gives for a thing.
func readSource(c *tiers.Checker, given string) *string {
	if given == "" {
		return nil
	}
	return new(c.Name("source", given))
}

// claim is the source for a thing that this import makes. exported is the one that the file gives for it, if any.
func (in *input) claim(exported string) *string { return new(cmp.Or(in.Source, exported)) }

// takeOver is the new source for a thing that exists, or nil if it keeps the one that it has.
// A source takes over what an import with no source made, and never what a person or another source did.
func (in *input) takeOver(stored *string, exported string) *string {
	if claimed := in.claim(exported); stored != nil && *stored == "" && *claimed != "" {
		return claimed
	}
	return nil
}

// governs reports whether this import is exact, and the thing with this source is its own.
func (in *input) governs(source *string) bool {
	return in.Exact && source != nil && *source == in.Source
}

func (in *input) governsKeyOrTopUp(account *tiersv1.Account) bool {
	return slices.ContainsFunc(account.GetKeys(), func(key *tiersv1.Key) bool { return in.governs(key.Source) }) ||
		slices.ContainsFunc(account.GetTopUps(), func(topUp *tiersv1.TopUp) bool { return in.governs(topUp.Source) })
}

// planUse counts the accounts that would still be on a plan after the import.
type planUse struct {
	accounts int
	example  string
}

func (r *review) findLeavingPlans(in *input) {
	r.leavingPlans = map[string]*planUse{}
	for name := range r.state.Plans {
		isListed := func(given *adminv1.Plan) bool { return tiers.NormalName(given.GetName()) == name }
		if in.Exact && in.governs(r.state.PlanSource(name)) && !slices.ContainsFunc(r.request.GetState().GetPlans(), isListed) {
			r.leavingPlans[name] = &planUse{}
		}
	}
}

// notePlansOf takes each account of this part's range once, as it will be after the import.
func (r *review) notePlansOf(id string, account *tiersv1.Account) {
	if len(r.leavingPlans) == 0 {
		return
	}
	for _, plan := range slices.Compact(slices.Sorted(tiers.NewTimeline(account).LivePlans(r.now))) {
		if use := r.leavingPlans[plan]; use != nil {
			use.accounts, use.example = use.accounts+1, cmp.Or(use.example, id)
		}
	}
}

// planRemovals refuses to remove a plan that is still needed. Every part checks its own accounts, and the last one removes the plans.
func (r *review) planRemovals(in *input) []pendingPatch {
	var patches []patch
	r.check.Line, r.check.Account = 0, ""
	for _, name := range slices.Sorted(maps.Keys(r.leavingPlans)) {
		use := r.leavingPlans[name]
		switch {
		case name == in.catalog.Settings.DefaultPlan:
			r.check.Fault("plans", "the files lack the plan %q, which is the default plan: put it back, or make another the default", name)
		case use.accounts > 0:
			r.check.Fault("plans", "the files lack the plan %q, which is still in use by %d account(s), such as %q: put it back, or move them first", name, use.accounts, use.example)
		case r.isLastPart():
			patches = append(patches, planRemoval{in, name})
		}
	}
	return r.needed(patches)
}

type planRemoval struct {
	*input
	name string
}

func (p planRemoval) record(state *store.State) record { return planRecord(state, p.name) }

func (p planRemoval) stage(tx *store.Tx, check *tiers.Checker) effect {
	// The store refuses to delete a plan that is in use. During the review it still has the subscriptions that
	// this import will end, so the refusal is ignored. While writing, a refusal means that an account has just
	// subscribed.
	if err := tx.DeletePlan(p.name); err != nil && p.isWriting {
		check.Fault("plans", "%v", err)
	}
	return effect{removes: true}
}
