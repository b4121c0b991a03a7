// Package rowmatch decides what a file's rows do to an account's subscriptions
// and contracts. It does no I/O.
//
// The account remembers each row as it was last imported. A row is compared with
// that, not with its term, so an unchanged row changes nothing, whatever was done
// by hand since, and a changed row changes only the fields that changed in it.
package rowmatch

import (
	"cmp"
	"fmt"
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/tiers"
)

// Options are what holds for a whole file.
type Options struct {
	// Source names the file for Prune, which ends the terms that the source made and the file lacks.
	Source string
	Prune  bool
	Absent Absent
	// InSheet says that lines are a sheet's rows.
	InSheet bool
	// HasFormat1Columns is set for a sheet that format 1 could have exported.
	HasFormat1Columns bool
}

// Place names a line of the file in a message.
func (o Options) Place(line int32) string {
	switch {
	case line == 0:
		return "another entry"
	case o.InSheet:
		return fmt.Sprintf("row %d", line)
	}
	return fmt.Sprintf("line %d", line)
}

// entry is a row on its way in.
type entry struct {
	Row
	// base is what the row is compared with: earlier if there is one, or else the term itself.
	base     Term
	earlier  *remembered
	likeness likeness
	// written is the row completed from base, with the id of its term.
	written Term
}

// merge is the import of one account's rows.
type merge struct {
	*tiers.Edit
	options Options
	memory  []*remembered
	// taken holds the ids of the terms, and kept the earlier rows, that the file has a row for.
	taken   map[string]bool
	kept    map[*remembered]bool
	notices []tiers.Notice
}

// Terms applies all of a file's rows for one account, and leaves their problems
// in edit.Check. exported are the imported rows that an export holds for it.
func Terms(edit *tiers.Edit, rows []Row, exported []*tiersv1.ImportedRow, options Options) []tiers.Notice {
	m := &merge{Edit: edit, options: options, memory: recall(edit.Account.ImportedRows), taken: map[string]bool{}, kept: map[*remembered]bool{}}
	var entries []*entry
	var restored []held
	for _, row := range withoutImpliedPlans(rows) {
		if r := (&entry{Row: row}); !row.Copy {
			entries = append(entries, r)
		} else if term, changed := m.restore(r); changed {
			restored = append(restored, term)
		}
	}
	if len(exported)+len(restored) > 0 {
		m.restoreMemory(exported, restored)
	}
	for _, r := range entries {
		m.matchID(r)
	}
	m.matchRows(entries)
	entries = slices.DeleteFunc(entries, func(r *entry) bool {
		r.written = r.over(r.base, options.Absent)
		return !m.checkRow(r)
	})
	m.refuseRepeats(entries)
	m.endContractsThatLostTheirLimits(entries)
	if options.Prune {
		m.prune()
	}
	// Of two terms that start together the later added applies, and a trial should.
	// Rows with ids keep their order, since an export lists terms as they were added.
	goesLast := func(r *entry) int { return count(r.Special && r.ID == "") }
	slices.SortStableFunc(entries, func(a, b *entry) int { return cmp.Compare(goesLast(a), goesLast(b)) })
	leftOut := m.leftOutContracts()
	for _, r := range entries {
		m.Check.Line = r.Line
		m.apply(r, leftOut)
	}
	edit.Account.ImportedRows = nil
	for _, r := range m.memory {
		edit.Account.ImportedRows = append(edit.Account.ImportedRows, r.stored())
	}
	return m.notices
}

// restore sets a term to what an export says.
func (m *merge) restore(r *entry) (term held, changed bool) {
	m.take(r.ID, nil)
	r.written = r.over(Term{ID: r.ID}, Absent{})
	old, exists := findTerm(m.Account, r.ID)
	switch {
	case !m.checkRow(r) || old.Term == r.written:
		return old, false
	case exists && old.IsContract != r.IsContract:
		m.Check.Fault("id", "the account's %s has this id: give this term another", old.name())
		return old, false
	case !exists:
		old.origin = r.Origin
	}
	term = held{r.written, old.origin}
	putTerm(m.Account, term)
	return term, true
}

// matchID finds what a row with an id stands for.
func (m *merge) matchID(r *entry) {
	if r.ID == "" {
		return
	}
	term, known := findTerm(m.Account, r.ID)
	r.base, r.earlier = term.Term, m.rowOf(r.ID, true)
	if r.earlier != nil {
		r.base, known = r.earlier.Term, true
	}
	r.base.ID = r.ID
	m.take(r.ID, nil)
	if !known || r.base.IsContract == r.IsContract {
		return
	}
	// The row has lost its limits and so ends its contract, or has gained some and so adds one.
	// The id's kind is remembered, so that the row means the same once that term is gone.
	if r.earlier == nil {
		m.memory = append(m.memory, &remembered{Term: r.base, byID: true})
	}
	if !r.IsContract {
		m.end(r.base)
	}
	r.ID, r.base, r.earlier = "", Term{}, nil
}

// refuseRepeats refuses two rows of which one could never apply. It passes those
// that have ids or change nothing, since an export may hold such terms. Format 1's
// had no ids, but wrote the very second at which two contracts were added.
func (m *merge) refuseRepeats(rows []*entry) {
	if len(rows) < 2 {
		return
	}
	settled := func(r *entry) bool {
		return r.ID != "" || r.likeness >= migratedExact || (m.options.HasFormat1Columns && r.IsContract && !tiers.IsMidnight(r.From) && r.From <= m.Now)
	}
	first := map[Term]*entry{}
	for _, r := range rows {
		key := Term{IsContract: r.IsContract, Special: r.written.Special, From: r.From, Entitlement: Entitlement{Product: r.Product}}
		if r.IsContract {
			key.Until = r.Until
		}
		m.Check.Line = r.Line
		switch other := first[key]; {
		case other == nil:
			first[key] = r
		case settled(r) && settled(other):
		case r.IsContract:
			m.Check.Fault("from", "the contract on %s has the same dates, so only one could apply: delete one, or change its dates", m.options.Place(other.Line))
		default:
			m.Check.Fault("product", "the same product and start is on %s: give it once", m.options.Place(other.Line))
		}
	}
}
