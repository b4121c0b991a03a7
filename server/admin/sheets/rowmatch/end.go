package rowmatch

// This file ends the terms that a file no longer has.

import (
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

// endTerm ends a term on the file's behalf. It marks the term's remembered rows as pruned, so
// that they apply again if they come back.
//
// A term is normally ended only once. If somebody then gives it a later end by hand,
// only an exact import by its own source ends it a second time.
func (m *merge) endTerm(term Term) {
	var rows []*rememberedRow
	for _, byID := range []bool{true, false} {
		if r := m.rememberedRowOf(term.ID, byID); r != nil {
			rows = append(rows, r)
		}
	}
	mayEnd := func(r *rememberedRow) bool { return !r.pruned || (m.options.Exact && r.source == m.options.Source) }
	if !slices.ContainsFunc(rows, mayEnd) {
		return
	}
	// These fail only if the term was cancelled by hand, and then there is nothing left to end.
	if term.IsContract {
		_, _ = m.EndContract(term.ID)
	} else {
		_, _ = m.EndSubscription(term.ID)
	}
	for _, r := range rows {
		r.pruned = true
	}
}

// isLeftOut reports whether the file has nothing for a remembered row, nor for its term.
func (m *merge) isLeftOut(r *rememberedRow) bool { return !m.claimedTerms[r.ID] && !m.claimedRows[r] }

// prune ends the terms of this source that the file lacks. Ending a term that has not started
// deletes it, and its row is then forgotten too.
func (m *merge) prune() {
	var kept []*rememberedRow
	for _, r := range m.remembered {
		if r.source == m.options.Source && m.isLeftOut(r) {
			m.endTerm(r.Term)
			if _, remains := findTerm(m.Account, r.ID); !remains {
				continue
			}
		}
		kept = append(kept, r)
	}
	m.remembered = kept
}

// CouldPrune reports whether an import that has no row for the account could still change its terms.
func (o Options) CouldPrune(account *tiersv1.Account) bool {
	return slices.ContainsFunc(account.GetImportedRows(), func(r *tiersv1.ImportedRow) bool { return r.Source == o.Source && (o.Exact || !r.Pruned) })
}

// endContractsThatLostTheirLimits handles the rows of a sheet that had limits at the last
// import, and now have only a plan. Emptying those cells ends the contract, even without Prune.
func (m *merge) endContractsThatLostTheirLimits(rows []*matchedRow) {
	for _, r := range rows {
		hasOnlyAPlan := r.Columns.InSheet && !r.IsContract && !r.Paired && r.ID == ""
		if !hasOnlyAPlan || (r.similarity.isUnchanged() && !r.wasPaired()) {
			continue
		}
		if contract, found := m.formerContractOf(r); found {
			m.endTerm(contract)
		}
	}
}

// wasPaired reports whether the row had both a plan and limits at the last import.
func (r *matchedRow) wasPaired() bool { return r.previous != nil && r.previous.paired }

// formerContractOf finds the contract that a plan's row stood for at the last import. That is a
// left-out contract with the row's dates. Failing that, it is the only one that stood beside a plan.
func (m *merge) formerContractOf(r *matchedRow) (contract Term, found bool) {
	var paired []Term
	for _, old := range m.remembered {
		isOfAnotherSource := old.source != "" && old.source != m.options.Source
		if !old.IsContract || old.byID || old.pruned || isOfAnotherSource || !m.isLeftOut(old) || !r.Columns.canClearLimitsOf(old.Term) {
			continue
		}
		if old.sameDates(r.Term) && (old.paired || r.previous == nil) {
			return old.Term, true
		}
		if old.paired && r.wasPaired() && !old.isOver(m.Now) {
			paired = append(paired, old.Term)
		}
	}
	if len(paired) != 1 {
		return Term{}, false
	}
	return paired[0], true
}

// leftOutTerms lists the imported terms that the file has no row for, and that no import has
// ended. It omits trials and boosts, since a new term is not meant to replace those.
func (m *merge) leftOutTerms() (terms []Term) {
	for _, term := range storedTerms(m.Account) {
		if term.origin != tiersv1.Origin_ORIGIN_IMPORT || term.IsTrialOrBoost || m.claimedTerms[term.ID] || m.mustLeaveAlone(m.sourceOf(term.ID)) {
			continue
		}
		wasPruned := slices.ContainsFunc(m.remembered, func(r *rememberedRow) bool { return r.ID == term.ID && r.pruned })
		if !wasPruned {
			terms = append(terms, term.Term)
		}
	}
	return terms
}

// mustLeaveAlone reports whether a source's terms are off limits to this import. An exact import touches
// nothing that another source made.
func (m *merge) mustLeaveAlone(source string) bool {
	return m.options.Exact && source != "" && source != m.options.Source
}
