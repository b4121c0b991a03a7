// Package rowmatch is the second step of an import. It finds the subscription or
// contract that each row of a file means, and changes that term. It does no I/O.
//
// An import is a three-way merge. The account remembers each row as it was last
// imported, and a row is compared with that previous row, not with its term. So an
// unchanged row changes nothing, whatever was done by hand since, and a changed row
// changes only the fields that changed in it.
//
// These words are used throughout:
//
//   - A term is a subscription or a contract that the account has.
//   - A row is what the file says about one term. It need not give the term's id.
//   - A remembered row is a row as an earlier import saw it.
//   - A source is a name for a set of files. It owns the terms that its rows made.
//   - To prune is to end a term because its row has left the source's files.
//
// [Apply] lists the steps, and is the place to start reading.
package rowmatch

import (
	"cmp"
	"fmt"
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

// merge is the import of one account's rows.
type merge struct {
	*tiers.Edit
	options    Options
	remembered []*rememberedRow
	// claimedTerms has the ids of the terms that a row of the file means, and claimedRows
	// has the remembered rows that one continues. No second row may be matched to either.
	claimedTerms map[string]bool
	claimedRows  map[*rememberedRow]bool
	notices      []tiers.Notice
	// idsTried counts the ids that were generated for new terms.
	idsTried int
}

// Apply applies all of an import's rows for one account, and leaves their faults
// in edit.Check. exported are the remembered rows that an export holds for the account.
func Apply(edit *tiers.Edit, rows []Row, exported []*tiersv1.ImportedRow, options Options) []tiers.Notice {
	m := &merge{
		Edit: edit, options: options, remembered: loadRemembered(edit.Account.ImportedRows),
		claimedTerms: map[string]bool{}, claimedRows: map[*rememberedRow]bool{},
	}
	// The terms of a whole export need no matching, and are written as they stand.
	rows = m.restoreExport(withoutImpliedPlans(rows), exported)

	// Find the term that each other row means, and drop the rows that are invalid.
	matches := m.completeAndCheck(m.matchRows(rows))
	m.refuseRepeats(matches)

	// End the terms that the file no longer has.
	m.endContractsThatLostTheirLimits(matches)
	if options.Prune {
		m.prune()
	}

	// Change or add each row's term.
	moveTrialsAndBoostsLast(matches)
	leftOut := m.leftOutTerms()
	for _, r := range matches {
		m.Check.Line = r.Line
		m.apply(r, leftOut)
	}
	edit.Account.ImportedRows = storeRemembered(m.remembered)
	return m.notices
}

// moveTrialsAndBoostsLast makes a trial or a boost win over a term with the same start, because of
// two such terms the one that was added later applies. Rows with ids keep their order, since an
// export lists terms in the order in which they were added.
func moveTrialsAndBoostsLast(matches []*matchedRow) {
	goesLast := func(r *matchedRow) int { return countTrue(r.IsTrialOrBoost && r.ID == "") }
	slices.SortStableFunc(matches, func(a, b *matchedRow) int { return cmp.Compare(goesLast(a), goesLast(b)) })
}

// notice tells the person who imports about something that is not a fault. Each notice is given once.
func (m *merge) notice(kind tiers.NoticeKind, format string, args ...any) {
	notice := tiers.Notice{Kind: kind, Message: fmt.Sprintf(format, args...)}
	if !slices.Contains(m.notices, notice) {
		m.notices = append(m.notices, notice)
	}
}
