package rowmatch

import (
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

// remembered is a row as it was last imported, with the id of its term. A term
// may have two, one from a row with its id and one from a row without, so that
// importing an export does not make a sheet's own row look changed. The id is
// empty if the row asked for a plan that the account already had.
type remembered struct {
	Term
	source               string
	pruned, paired, byID bool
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

func (m *merge) rowOf(id string, byID bool) *remembered {
	if i := slices.IndexFunc(m.memory, func(r *remembered) bool { return r.ID == id && r.byID == byID }); i >= 0 && id != "" {
		return m.memory[i]
	}
	return nil
}

// remember stores a row that has been applied. A source owns the terms that it
// made, and takes over those of imports that named none. It never owns one that no import made.
func (m *merge) remember(r *entry, imported, movedEnd bool) {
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
	twin := m.rowOf(row.ID, !byID)
	if twin != nil && twin.source != "" {
		row.source = twin.source
	} else if row.source == "" && imported {
		row.source = m.options.Source
	}
	if twin != nil {
		// An export lists a pruned term as ended. Importing that must not keep the term's own row from coming back.
		twin.source, twin.pruned = row.source, twin.pruned && byID && !movedEnd
	}
	m.kept[row] = true
}

// restoreMemory takes the rows that an export holds for the terms that were
// just restored from it, and for terms that this account knows nothing of.
func (m *merge) restoreMemory(exported []*tiersv1.ImportedRow, restored []held) {
	rows, known := recall(exported), map[string]bool{}
	replaced := map[string]bool{}
	for _, term := range restored {
		replaced[term.ID] = slices.ContainsFunc(rows, func(r *remembered) bool { return r.ID == term.ID })
		if !replaced[term.ID] && term.origin == tiersv1.Origin_ORIGIN_IMPORT {
			// An export leaves out a row that says just what its term does.
			rows, replaced[term.ID] = append(rows, &remembered{Term: term.Term}), true
		}
	}
	m.memory = slices.DeleteFunc(m.memory, func(r *remembered) bool { return replaced[r.ID] })
	for _, r := range m.memory {
		known[r.ID] = true
	}
	m.memory = append(m.memory, slices.DeleteFunc(rows, func(r *remembered) bool { return known[r.ID] })...)
}

// ExportedRows are the account's imported rows, less those that its terms imply.
func ExportedRows(account *tiersv1.Account) (rows []*tiersv1.ImportedRow) {
	memory, needed := recall(account.ImportedRows), map[string]bool{}
	for _, r := range memory {
		if term, _ := findTerm(account, r.ID); r.Term != term.Term || r.source != "" || r.pruned || r.paired {
			// What a row with an id said of another's term matters only to this service.
			needed[r.ID] = needed[r.ID] || !r.byID || term.origin == tiersv1.Origin_ORIGIN_IMPORT || r.source != ""
		}
	}
	for _, r := range memory {
		// A row with an id adds nothing to the one without, unless it differs from the term.
		if term, _ := findTerm(account, r.ID); needed[r.ID] && (!r.byID || r.Term != term.Term || !hasRowWithoutID(memory, r.ID)) {
			rows = append(rows, r.stored())
		}
	}
	return rows
}

func hasRowWithoutID(memory []*remembered, id string) bool {
	return slices.ContainsFunc(memory, func(r *remembered) bool { return r.ID == id && !r.byID })
}
