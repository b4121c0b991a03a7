package rowmatch

import (
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

// likeness says how surely a row with no id stands for a term. The surest
// matches are made first, so that a vague row cannot take the term of an exact one.
type likeness uint8

const (
	unlike likeness = iota
	oneDifference
	sameStart
	sameStartOneDifference
	migratedDates
	otherKind
	migratedExact
	exact
)

// candidate is what a row with no id may stand for: an earlier row, or a migrated term.
type candidate struct {
	Term
	earlier *remembered
}

// matchRows pairs the rows that have no id with the terms that they stand for.
func (m *merge) matchRows(rows []*entry) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r *entry) bool { return r.ID != "" })
	if len(rows) == 0 {
		return
	}
	candidates := m.candidates()
	scores := make([]likeness, len(rows)*len(candidates))
	for i, r := range rows {
		for j, c := range candidates {
			scores[i*len(candidates)+j] = m.likeness(r.Row, c)
		}
	}
	for wanted := exact; wanted > unlike; wanted-- {
		// From the end, because of two alike the later is the one that applies.
		for i, r := range slices.Backward(rows) {
			for j := len(candidates) - 1; j >= 0 && r.likeness == unlike; j-- {
				if c := candidates[j]; scores[i*len(candidates)+j] == wanted && !m.taken[c.ID] && !m.kept[c.earlier] {
					r.likeness, r.earlier, r.base = wanted, c.earlier, c.Term
					m.take(c.ID, c.earlier)
				}
			}
		}
	}
}

func (m *merge) take(id string, earlier *remembered) {
	if id != "" {
		m.taken[id] = true
	}
	if earlier != nil {
		m.kept[earlier] = true
	}
}

func (m *merge) candidates() (candidates []candidate) {
	origins := map[string]tiersv1.Origin{}
	for _, term := range heldTerms(m.Account) {
		if origins[term.ID] = term.origin; term.origin == tiersv1.Origin_ORIGIN_UNSPECIFIED {
			candidates = append(candidates, candidate{Term: term.Term})
		}
	}
	// Of a term's two rows the one without an id goes last, and so wins a tie.
	for _, byID := range []bool{true, false} {
		for _, r := range m.memory {
			// A row with an id may have edited a term that no import made.
			if r.byID == byID && (!byID || origins[r.ID] == tiersv1.Origin_ORIGIN_IMPORT) {
				candidates = append(candidates, candidate{r.Term, r})
			}
		}
	}
	return candidates
}

func (m *merge) likeness(r Row, c candidate) likeness {
	if r.IsContract != c.IsContract || r.Product != c.Product {
		return unlike
	}
	row := r.over(c.Term, m.options.Absent)
	if c.earlier == nil {
		return migratedLikeness(row, c.Term, m.Now)
	}
	differences := count(row.From != c.From, row.Until != c.Until, row.Entitlement != c.Entitlement)
	switch {
	case c.earlier.pruned && (row.From == 0 || row.From != c.From):
		// Such a row starts anew when it comes back, and the time between stays as it was.
		return unlike
	case differences == 0 && row.Special == c.Special && !c.earlier.pruned:
		return exact
	case differences == 0:
		return otherKind
	case row.Special != c.Special:
		return unlike
	case row.From == c.From && differences == 1:
		return sameStartOneDifference
	case row.From == c.From:
		return sameStart
	case differences == 1:
		return oneDifference
	case c.earlier.paired && !r.IsContract && m.hadPairedContractFrom(row.From):
		// The row has lost its limits, so its dates now belong to the plan that stood beside them.
		return oneDifference
	}
	return unlike
}

// hadPairedContractFrom says whether an earlier row with this start had both a plan and limits.
func (m *merge) hadPairedContractFrom(from int64) bool {
	return slices.ContainsFunc(m.memory, func(r *remembered) bool { return r.IsContract && r.paired && !r.pruned && r.From == from })
}

// migratedLikeness is how format 1 matched rows, since its terms do not say what made them.
func migratedLikeness(row, term Term, now int64) likeness {
	matches := row.From == term.From && (row.From != 0 || row.Plan == term.Plan)
	if row.IsContract {
		matches = row.Until == term.Until && (row.From == term.From || (row.From == 0 && term.From <= now))
	}
	switch {
	case !matches || row.Special != term.Special:
		return unlike
	case row.Entitlement == term.Entitlement:
		return migratedExact
	}
	return migratedDates
}

func count(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}
