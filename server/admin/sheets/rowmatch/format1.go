package rowmatch

// Stored format 1 did not record what made a term, and no migration can find that out.
// This file lets a sheet that was first imported then go on changing its terms.

import (
	"cmp"
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

// migratedLikeness matches by dates, as format 1 did, since its terms do not say what made them.
func migratedLikeness(r Row, term Term, now int64) likeness {
	row := r.over(term)
	// A row that gives no start is compared with only its own dates. With the term's dates filled in
	// it would match any contract, even one that was made by hand.
	if r.From == 0 {
		row.From, row.Until = r.From, r.Until
	}
	matches := row.From == term.From && (row.From != 0 || row.Plan == term.Plan)
	if row.IsContract {
		matches = row.Until == term.Until && (row.From == term.From || (row.From == 0 && term.From <= now))
	}
	switch {
	case !matches || row.Special != term.Special:
		return unlike
	case row.Entitlement.equal(term.Entitlement):
		return migratedExact
	}
	return migratedDates
}

// adopted is a term from format 1 once a row has claimed it. Format 1 kept a term's note where the row had none.
func (m *matcher) adopted(term, row Term) held {
	row.From, row.Note = term.From, cmp.Or(row.Note, term.Note)
	if m.endsAt(term, row.Until) {
		row.Until = term.Until
	}
	return held{row, tiersv1.Origin_ORIGIN_IMPORT}
}

// endsAt is also true of an open subscription that a move replaces at that time,
// since format 1 wrote a move's start as the end of the term before it.
func (m *matcher) endsAt(term Term, until int64) bool {
	return term.Until == until || (term.Until == 0 && !term.IsContract && slices.ContainsFunc(m.Account.Subscriptions, func(move *tiersv1.Subscription) bool {
		return move.Product == term.Product && !move.Trial && move.From == until
	}))
}
