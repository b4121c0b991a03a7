package rowmatch

// A term has an unknown origin if it was stored before rlsd recorded what made each term.
// A person or an import may have made it, and it has no remembered row. This file lets
// the sheet that such a term may have come from go on changing it.

import (
	"cmp"
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

// similarityToUnknownOrigin compares a row with the term itself, and needs their dates to agree.
func similarityToUnknownOrigin(r Row, term Term, now int64) similarity {
	row := r.completedFrom(term)
	// A row that gives no start is compared with only its own dates. With the term's dates filled in
	// it would match any contract, even one that was made by hand.
	if r.From == 0 {
		row.From, row.Until = r.From, r.Until
	}
	var datesAgree bool
	if row.IsContract {
		datesAgree = row.Until == term.Until && (row.From == term.From || (row.From == 0 && term.From <= now))
	} else {
		datesAgree = row.From == term.From && (row.From != 0 || row.Plan == term.Plan)
	}
	switch {
	case !datesAgree || row.IsTrialOrBoost != term.IsTrialOrBoost:
		return unrelated
	case row.Entitlement.equal(term.Entitlement):
		return unknownOriginIdentical
	}
	return unknownOriginSameDates
}

// adopt makes a term of unknown origin an imported one, with the values of the row that has
// claimed it. The term keeps its start, and keeps its note if the row has none.
func (m *merge) adopt(term, row Term) storedTerm {
	row.From = term.From
	row.Note = cmp.Or(row.Note, term.Note)
	if m.endsAt(term, row.Until) {
		row.Until = term.Until
	}
	return storedTerm{row, tiersv1.Origin_ORIGIN_IMPORT}
}

// endsAt reports whether a term stops applying at a time. A subscription with no end of its own
// does so when the account moves to another plan, and a sheet may give that date as its end.
func (m *merge) endsAt(term Term, until int64) bool {
	if term.Until == until {
		return true
	}
	replacesIt := func(move *tiersv1.Subscription) bool {
		return move.Product == term.Product && !move.Trial && move.From == until
	}
	return term.Until == 0 && !term.IsContract && slices.ContainsFunc(m.Account.Subscriptions, replacesIt)
}
