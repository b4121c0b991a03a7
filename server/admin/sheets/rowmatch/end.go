package rowmatch

import (
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

// end ends a term on the file's behalf, and marks its rows so that they apply again if they come back.
// If somebody has since given the term a later end by hand, only an exact import ends it a second time.
func (m *matcher) end(term Term) {
	rows := slices.DeleteFunc([]*remembered{m.rowOf(term.ID, true), m.rowOf(term.ID, false)}, func(r *remembered) bool { return r == nil })
	if !slices.ContainsFunc(rows, func(r *remembered) bool { return !r.pruned || (m.options.Exact && r.source == m.options.Source) }) {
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

func (m *matcher) isLeftOut(r *remembered) bool { return !m.taken[r.ID] && !m.kept[r] }

// prune ends the terms of this source that the file lacks, and forgets those of its rows that have no term left.
func (m *matcher) prune() {
	m.memory = slices.DeleteFunc(slices.Clone(m.memory), func(r *remembered) bool {
		if r.source != m.options.Source || !m.isLeftOut(r) {
			return false
		}
		m.end(r.Term)
		_, remains := findTerm(m.Account, r.ID)
		return !remains
	})
}

// CouldPrune says whether an import that has no row for the account could still change its terms.
func (o Options) CouldPrune(account *tiersv1.Account) bool {
	return slices.ContainsFunc(account.GetImportedRows(), func(r *tiersv1.ImportedRow) bool { return r.Source == o.Source && (o.Exact || !r.Pruned) })
}

// endContractsThatLostTheirLimits finds the rows that had limits at the last import, and now have only a plan.
func (m *matcher) endContractsThatLostTheirLimits(rows []*entry) {
	for _, r := range rows {
		wasPaired := r.earlier != nil && r.earlier.paired
		if !r.Columns.InSheet || r.IsContract || r.Paired || r.ID != "" || (r.likeness.isUnchanged() && !wasPaired) {
			continue
		}
		var sameDates, paired []Term
		for _, old := range m.memory {
			isOthers := old.source != "" && old.source != m.options.Source
			if !old.IsContract || old.byID || old.pruned || isOthers || !m.isLeftOut(old) || !r.Columns.canEmpty(old.Term) {
				continue
			}
			if old.sameDates(r.Term) && (old.paired || r.earlier == nil) {
				sameDates = append(sameDates, old.Term)
			} else if old.paired && wasPaired && !old.isOver(m.Now) {
				paired = append(paired, old.Term)
			}
		}
		if len(sameDates) > 0 {
			m.end(sameDates[0])
		} else if len(paired) == 1 {
			m.end(paired[0])
		}
	}
}

// leftOutTerms are the imported contracts and paid subscriptions that the file has no row for, and that no import has ended.
func (m *matcher) leftOutTerms() (terms []Term) {
	for _, term := range heldTerms(m.Account) {
		if term.origin != tiersv1.Origin_ORIGIN_IMPORT || term.Special || m.taken[term.ID] || m.isOutOfReach(m.sourceOf(term.ID)) {
			continue
		}
		if !slices.ContainsFunc(m.memory, func(r *remembered) bool { return r.ID == term.ID && r.pruned }) {
			terms = append(terms, term.Term)
		}
	}
	return terms
}

// isOutOfReach reports whether this import must leave a source's terms alone. An exact import touches
// nothing that another source made.
func (m *matcher) isOutOfReach(source string) bool {
	return m.options.Exact && source != "" && source != m.options.Source
}
