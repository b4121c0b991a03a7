package rowmatch

import (
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
)

// end ends a term on the file's behalf, so that its row applies again if it comes back.
func (m *merge) end(term Term) {
	rows := []*remembered{m.rowOf(term.ID, true), m.rowOf(term.ID, false)}
	if !slices.ContainsFunc(rows, func(r *remembered) bool { return r != nil && !r.pruned }) {
		return
	}
	// Either fails only for a term that was cancelled by hand.
	if term.IsContract {
		_, _ = m.EndContract(term.ID)
	} else {
		_, _ = m.EndSubscription(term.ID)
	}
	for _, r := range rows {
		if r != nil {
			r.pruned = true
		}
	}
}

func (m *merge) isLeftOut(r *remembered) bool { return !m.taken[r.ID] && !m.kept[r] }

// prune ends the terms of this source that the file lacks, and forgets those of its rows that have no term left.
func (m *merge) prune() {
	m.memory = slices.DeleteFunc(slices.Clone(m.memory), func(r *remembered) bool {
		if r.source != m.options.Source || !m.isLeftOut(r) {
			return false
		}
		m.end(r.Term)
		_, remains := findTerm(m.Account, r.ID)
		return !remains
	})
}

// HasSource says whether pruning this source could change the account.
func HasSource(account *tiersv1.Account, source string) bool {
	return slices.ContainsFunc(account.GetImportedRows(), func(r *tiersv1.ImportedRow) bool { return r.Source == source && !r.Pruned })
}

// endContractsThatLostTheirLimits finds the rows that were a contract's and now
// keep only a plan. A sheet with no columns for limits says nothing of contracts.
func (m *merge) endContractsThatLostTheirLimits(rows []*entry) {
	if !m.options.InSheet || m.options.Absent.Limits[quota.Minute-quota.Second] {
		return
	}
	for _, r := range rows {
		wasPaired := r.earlier != nil && r.earlier.paired
		if r.IsContract || r.Paired || r.ID != "" || (r.likeness == exact && !wasPaired) {
			continue
		}
		var sameDates, paired []Term
		for _, old := range m.memory {
			if !old.IsContract || old.byID || old.pruned || !m.isLeftOut(old) || (old.source != "" && old.source != m.options.Source) {
				continue
			}
			if old.sameDates(r.Term) && (old.paired || r.earlier == nil) {
				sameDates = append(sameDates, old.Term)
			} else if old.paired && wasPaired && (old.Until == 0 || old.Until > m.Now) {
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

// leftOutContracts are the imported contracts that the file has no row for, and that no import has ended.
func (m *merge) leftOutContracts() (contracts []Term) {
	for _, c := range m.Account.Contracts {
		if c.Origin != tiersv1.Origin_ORIGIN_IMPORT || c.Boost || m.taken[c.Id] {
			continue
		}
		if !slices.ContainsFunc(m.memory, func(r *remembered) bool { return r.ID == c.Id && r.pruned }) {
			contracts = append(contracts, OfContract(c))
		}
	}
	return contracts
}
