package rowmatch

import (
	"cmp"
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

// remembered is a row as it was last imported, with the id of its term. That id
// is empty if the row asked for a plan that the account already had.
//
// A term may have two remembered rows: one that gave its id, and one that did not.
// The first usually comes from an export, and the second from the team's own sheet.
// If they shared one place, importing an export would make the sheet look changed.
type remembered struct {
	Term
	// source is the name of the import that owns the term, if one does.
	source string
	// pruned is set once an import has ended the term because its row was gone.
	pruned bool
	// paired is as in Row, and byID is set if the row gave the term's id.
	paired, byID bool
}

func recall(rows []*tiersv1.ImportedRow) (memory []*remembered) {
	for _, row := range rows {
		r := &remembered{source: row.Source, pruned: row.Pruned, paired: row.Paired, byID: row.ById}
		switch {
		case row.Contract != nil:
			r.Term = OfContract(row.Contract)
		case row.Subscription != nil:
			r.Term = OfSubscription(row.Subscription)
		default:
			continue
		}
		memory = append(memory, r)
	}
	return memory
}

func (r *remembered) stored() *tiersv1.ImportedRow {
	row := &tiersv1.ImportedRow{Source: r.source, Pruned: r.pruned, Paired: r.paired, ById: r.byID}
	if r.IsContract {
		row.Contract = r.intoContract(&tiersv1.Contract{})
	} else {
		row.Subscription = r.intoSubscription(&tiersv1.Subscription{})
	}
	return row
}

func (m *matcher) rowOf(id string, byID bool) *remembered {
	if i := slices.IndexFunc(m.memory, func(r *remembered) bool { return r.ID == id && r.byID == byID }); i >= 0 && id != "" {
		return m.memory[i]
	}
	return nil
}

// sourceOf names the source that owns a term, and is empty if none does.
func (m *matcher) sourceOf(id string) string {
	for _, r := range m.memory {
		if r.ID == id && id != "" && r.source != "" {
			return r.source
		}
	}
	return ""
}

// remember stores a row that has been applied. A source owns the terms that it made, and
// takes over those of imports that named no source. It never owns a term that no import made.
func (m *matcher) remember(r *entry, madeByImport, movedEnd bool) {
	byID := r.ID != ""
	row := m.rowOf(r.written.ID, byID)
	if row == nil && r.earlier != nil && r.earlier.ID == "" {
		row = r.earlier
	}
	if row == nil {
		row = &remembered{byID: byID}
		m.memory = append(m.memory, row)
	}
	row.Term, row.paired, row.pruned = r.written, r.Paired, false
	row.source = cmp.Or(m.sourceOf(row.ID), row.source)
	if row.source == "" && madeByImport {
		row.source = m.options.Source
	}
	if twin := m.rowOf(row.ID, !byID); twin != nil {
		// An export lists a pruned term with the end that pruning gave it. Importing that export
		// leaves the sheet's own row marked as pruned, so that it applies again when it comes back.
		twin.source, twin.pruned = row.source, twin.pruned && byID && !movedEnd
	}
	m.kept[row] = true
}

// restoreMemory takes remembered rows from an export. They replace the account's own for the
// terms that were just restored. For any other term, they count only if the account has none.
func (m *matcher) restoreMemory(exported []*tiersv1.ImportedRow, restored []held) {
	rows, known := recall(exported), map[string]bool{}
	replaced := map[string]bool{}
	for _, term := range restored {
		replaced[term.ID] = slices.ContainsFunc(rows, func(r *remembered) bool { return r.ID == term.ID })
		if !replaced[term.ID] && term.origin == tiersv1.Origin_ORIGIN_IMPORT {
			// This is a row that ExportedRows left out, because it is the same as its term.
			rows, replaced[term.ID] = append(rows, &remembered{Term: term.Term}), true
		}
	}
	m.memory = slices.DeleteFunc(m.memory, func(r *remembered) bool { return replaced[r.ID] })
	for _, r := range m.memory {
		known[r.ID] = true
	}
	m.memory = append(m.memory, slices.DeleteFunc(rows, func(r *remembered) bool { return known[r.ID] })...)
}

// ExportedRows are the remembered rows that an export must hold. Most rows are the same as their
// terms. Those are left out to keep an export short, and are made again when it is imported.
func ExportedRows(account *tiersv1.Account) (rows []*tiersv1.ImportedRow) {
	memory, needsRows := recall(account.ImportedRows), map[string]bool{}
	for _, r := range memory {
		term, _ := findTerm(account, r.ID)
		saysMore := !r.equal(term.Term) || r.source != "" || r.pruned || r.paired
		// Importing a CSV export leaves a row for every term, also for those made by hand.
		// Those rows stay out, so that importing an export does not change the next one.
		onlyEditedByID := r.byID && r.source == "" && term.origin != tiersv1.Origin_ORIGIN_IMPORT
		if saysMore && !onlyEditedByID {
			needsRows[r.ID] = true
		}
	}
	for _, r := range memory {
		term, _ := findTerm(account, r.ID)
		// Of a term's two rows, the one with the id is needed only if it differs from the term.
		isSpare := r.byID && r.equal(term.Term) && slices.ContainsFunc(memory, func(twin *remembered) bool { return twin.ID == r.ID && !twin.byID })
		if needsRows[r.ID] && !isSpare {
			rows = append(rows, r.stored())
		}
	}
	return rows
}
