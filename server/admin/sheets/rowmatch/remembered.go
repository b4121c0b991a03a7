package rowmatch

import (
	"cmp"
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

// rememberedRow is a row as it was last imported, with the id of its term. That id
// is empty if the row asked for a plan that the account already had.
//
// A term may have two remembered rows, called twins: one that gave its id, and one that did
// not. The first usually comes from an export, and the second from the team's own sheet.
// If they shared one place, importing an export would make the sheet look changed.
type rememberedRow struct {
	Term
	// source is the name of the import that owns the term, if one does.
	source string
	// pruned is set once an import has ended the term because its row was gone.
	pruned bool
	// paired is as in Row, and byID is set if the row gave the term's id.
	paired, byID bool
}

func loadRemembered(stored []*tiersv1.ImportedRow) (rows []*rememberedRow) {
	for _, row := range stored {
		r := &rememberedRow{source: row.Source, pruned: row.Pruned, paired: row.Paired, byID: row.ById}
		switch {
		case row.Contract != nil:
			r.Term = OfContract(row.Contract)
		case row.Subscription != nil:
			r.Term = OfSubscription(row.Subscription)
		default:
			continue
		}
		rows = append(rows, r)
	}
	return rows
}

func storeRemembered(rows []*rememberedRow) (stored []*tiersv1.ImportedRow) {
	for _, r := range rows {
		row := &tiersv1.ImportedRow{Source: r.source, Pruned: r.pruned, Paired: r.paired, ById: r.byID}
		if r.IsContract {
			row.Contract = r.intoContract(&tiersv1.Contract{})
		} else {
			row.Subscription = r.intoSubscription(&tiersv1.Subscription{})
		}
		stored = append(stored, row)
	}
	return stored
}

func hasRowFor(rows []*rememberedRow, id string) bool {
	return slices.ContainsFunc(rows, func(r *rememberedRow) bool { return r.ID == id })
}

// rememberedRowOf returns one of a term's twins, or nil.
func (m *merge) rememberedRowOf(id string, byID bool) *rememberedRow {
	for _, r := range m.remembered {
		if r.ID == id && id != "" && r.byID == byID {
			return r
		}
	}
	return nil
}

// sourceOf names the source that owns a term, and is empty if none does.
func (m *merge) sourceOf(id string) string {
	for _, r := range m.remembered {
		if r.ID == id && id != "" && r.source != "" {
			return r.source
		}
	}
	return ""
}

// remember keeps a row that has been applied, for the next import to compare with.
// movedEnd says that the row has changed its term's end.
//
// A source owns the terms that it made, and takes over those of imports that named
// no source. It never owns a term that no import made.
func (m *merge) remember(r *matchedRow, madeByImport, movedEnd bool) {
	byID := r.ID != ""
	row := m.rememberedRowOf(r.completed.ID, byID)
	if row == nil && r.previous != nil && r.previous.ID == "" {
		// The previous row had no term, so it cannot be found by an id.
		row = r.previous
	}
	if row == nil {
		row = &rememberedRow{byID: byID}
		m.remembered = append(m.remembered, row)
	}
	row.Term, row.paired, row.pruned = r.completed, r.Paired, false
	row.source = cmp.Or(m.sourceOf(row.ID), row.source)
	if row.source == "" && madeByImport {
		row.source = m.options.Source
	}
	if twin := m.rememberedRowOf(row.ID, !byID); twin != nil {
		twin.source = row.source
		// An export lists a pruned term with the end that pruning gave it. Importing that export
		// leaves the sheet's own row marked as pruned, so that it applies again when it comes back.
		twin.pruned = twin.pruned && byID && !movedEnd
	}
	m.claimedRows[row] = true
}
