// Package rowmatch is the second step of an import. It finds the subscription or
// contract that each row of a file means, and changes that term. It does no I/O.
//
// The account remembers each row as it was last imported. A row is compared with
// that earlier row, and not with its term. So an unchanged row changes nothing,
// whatever was done by hand since, and a changed row changes only the fields
// that changed in it.
package rowmatch

import (
	"cmp"
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/tiers"
)

// Options are what holds for a whole import.
type Options struct {
	// Source is a name for the files, which the terms that they make remember.
	Source string
	// Prune ends the terms that the source made and the files lack.
	Prune bool
	// Exact also undoes what was done by hand to the terms that the source made. It needs Prune.
	Exact bool
	// Place names a row's line in a message.
	Place func(line int32) string
}

// entry is a row together with what it was matched to.
type entry struct {
	Row
	// earlier is the same row at the last import, if it had one.
	earlier *remembered
	// base is what the row is compared with: the earlier row, or failing that the term itself.
	base     Term
	likeness likeness
	// written is the row with the id of its term, and with base's values in the columns that its sheet lacks.
	written Term
}

// asDated is the completed row with only the dates that the file gives.
func (r *entry) asDated() Term {
	term := r.written
	term.From, term.Until = r.From, r.Until
	return term
}

// matcher is the import of one account's rows.
type matcher struct {
	*tiers.Edit
	options Options
	memory  []*remembered
	// taken holds the ids of the terms that the file has a row for, and kept holds their earlier rows.
	taken   map[string]bool
	kept    map[*remembered]bool
	notices []tiers.Notice
	// idsMade counts the ids that were tried for new terms.
	idsMade int
}

// Apply applies all of an import's rows for one account, and leaves their faults
// in edit.Check. exported are the remembered rows that an export holds for the account.
func Apply(edit *tiers.Edit, rows []Row, exported []*tiersv1.ImportedRow, options Options) []tiers.Notice {
	m := &matcher{Edit: edit, options: options, memory: recall(edit.Account.ImportedRows), taken: map[string]bool{}, kept: map[*remembered]bool{}}
	var entries []*entry
	var restored []held
	for _, row := range withoutImpliedPlans(rows) {
		r := &entry{Row: row}
		if !row.Copy {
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
		r.written = r.over(r.base)
		return !m.checkRow(r)
	})
	m.refuseRepeats(entries)
	m.endContractsThatLostTheirLimits(entries)
	if options.Prune {
		m.prune()
	}
	// Of two terms that start together, the one that was added later applies, and that should be a trial.
	// Rows with ids keep their order, since an export lists terms as they were added.
	goesLast := func(r *entry) int { return count(r.Special && r.ID == "") }
	slices.SortStableFunc(entries, func(a, b *entry) int { return cmp.Compare(goesLast(a), goesLast(b)) })
	leftOut := m.leftOutTerms()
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
func (m *matcher) restore(r *entry) (term held, changed bool) {
	m.take(r.ID, nil)
	r.written = r.over(Term{ID: r.ID})
	old, exists := findTerm(m.Account, r.ID)
	switch {
	case !m.checkRow(r) || old.equal(r.written):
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

// matchID finds the term of a row that gives an id.
func (m *matcher) matchID(r *entry) {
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
	// A sheet such as "account,id,until" can change the dates of either kind of term.
	if r.IsContract && r.Columns.InSheet && len(r.Limits)+len(r.Overages) == 0 {
		r.IsContract, r.Special, r.Entitlement, r.Columns.NoTrial = false, false, r.base.Entitlement, true
		return
	}
	// Otherwise a contract's row now has only a plan, which ends the contract, or a plan's row now has
	// limits, which adds one. From here on it counts as a row with no id. The id's kind is
	// remembered, so that the row still means the same once the first term is gone.
	if r.earlier == nil {
		m.memory = append(m.memory, &remembered{Term: r.base, byID: true})
	}
	if !r.IsContract && r.Columns.canEmpty(r.base) {
		m.end(r.base)
	}
	r.ID, r.base, r.earlier = "", Term{}, nil
}

// refuseRepeats refuses two rows of which one could never apply.
func (m *matcher) refuseRepeats(rows []*entry) {
	// An account may really hold such terms, so the rows that name them by id, or are unchanged, must pass.
	isExcused := func(r *entry) bool { return r.ID != "" || r.likeness >= migratedExact || r.MayRepeatDates }
	clash := func(a, b *entry) bool {
		switch {
		case !a.asDated().repeats(b.asDated()):
			return false
		case a.ID+b.ID == "" && !a.written.repeats(b.written):
			// Their terms differ in a date that the sheet has no column for, so something else must tell the rows apart.
			return a.asDated().sameEffect(b.asDated()) || a.earlier == nil || b.earlier == nil
		}
		return !isExcused(a) || !isExcused(b)
	}
	for i, r := range rows {
		first := slices.IndexFunc(rows[:i], func(other *entry) bool { return clash(r, other) })
		m.Check.Line = r.Line
		switch {
		case first < 0:
		case r.IsContract:
			m.Check.Fault("from", "the contract on %s has the same dates, so only one could apply: delete one, or change its dates", m.options.Place(rows[first].Line))
		default:
			m.Check.Fault("product", "the same product and start is on %s: give it once", m.options.Place(rows[first].Line))
		}
	}
}
