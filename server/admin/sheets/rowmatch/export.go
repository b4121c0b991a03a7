package rowmatch

// This file carries terms and their remembered rows into a whole export, and back out of one.

import (
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

// ExportedRows are the remembered rows that an export must hold. Most rows are the same as their
// terms. Those are left out to keep an export short, and are made again when it is imported.
func ExportedRows(account *tiersv1.Account) []*tiersv1.ImportedRow {
	remembered := loadRemembered(account.ImportedRows)
	termNeedsRows := map[string]bool{}
	for _, r := range remembered {
		term, _ := findTerm(account, r.ID)
		saysMoreThanTerm := !r.equal(term.Term) || r.source != "" || r.pruned || r.paired
		// Importing a CSV export leaves a row for every term, also for those made by hand.
		// Those rows stay out, so that importing an export does not change the next one.
		onlyEditedByID := r.byID && r.source == "" && term.origin != tiersv1.Origin_ORIGIN_IMPORT
		if saysMoreThanTerm && !onlyEditedByID {
			termNeedsRows[r.ID] = true
		}
	}
	var needed []*rememberedRow
	for _, r := range remembered {
		if !termNeedsRows[r.ID] {
			continue
		}
		// Of two twins, the one with the id is needed only if it differs from the term.
		term, _ := findTerm(account, r.ID)
		isTwin := func(other *rememberedRow) bool { return other.ID == r.ID && !other.byID }
		isSpare := r.byID && r.equal(term.Term) && slices.ContainsFunc(remembered, isTwin)
		if !isSpare {
			needed = append(needed, r)
		}
	}
	return storeRemembered(needed)
}

// restoreExport writes the terms and the remembered rows that come from a whole export. It returns the other rows.
func (m *merge) restoreExport(rows []Row, exported []*tiersv1.ImportedRow) (others []Row) {
	var restored []storedTerm
	for _, row := range rows {
		if !row.FromExport {
			others = append(others, row)
		} else if term, changed := m.restoreTerm(row); changed {
			restored = append(restored, term)
		}
	}
	if len(exported)+len(restored) > 0 {
		m.restoreRemembered(loadRemembered(exported), restored)
	}
	return others
}

// restoreTerm sets a term to what an export says. A term that exists keeps its own origin.
func (m *merge) restoreTerm(r Row) (term storedTerm, changed bool) {
	m.claim(r.ID, nil)
	term = storedTerm{r.completedFrom(Term{ID: r.ID}), r.Origin}
	old, exists := findTerm(m.Account, r.ID)
	if !m.checkTerm(term.Term, r.Line) || old.equal(term.Term) {
		return old, false
	}
	if exists && old.IsContract != r.IsContract {
		m.Check.Fault("id", "the account's %s has this id: give this term another", old.name())
		return old, false
	}
	if exists {
		term.origin = old.origin
	}
	putTerm(m.Account, term)
	return term, true
}

// restoreRemembered takes in the remembered rows of an export. For a term that was just restored,
// they replace the account's own rows. For any other term, they count only if the account has none.
func (m *merge) restoreRemembered(exported []*rememberedRow, restored []storedTerm) {
	replaced := map[string]bool{}
	for _, term := range restored {
		if !hasRowFor(exported, term.ID) && term.origin == tiersv1.Origin_ORIGIN_IMPORT {
			// ExportedRows left this term's row out, because it is the same as the term.
			exported = append(exported, &rememberedRow{Term: term.Term})
		}
		replaced[term.ID] = hasRowFor(exported, term.ID)
	}
	m.remembered = slices.DeleteFunc(m.remembered, func(r *rememberedRow) bool { return replaced[r.ID] })
	hasOwnRow := map[string]bool{}
	for _, r := range m.remembered {
		hasOwnRow[r.ID] = true
	}
	for _, r := range exported {
		if !hasOwnRow[r.ID] {
			m.remembered = append(m.remembered, r)
		}
	}
}
