package tiers

import (
	"cmp"
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/timeunit"
)

// Edit is a change to one account. Its methods change Account in place, and
// leave it in no useful state if they fail.
type Edit struct {
	ID      string
	Account *tiersv1.Account
	Catalog *Catalog
	Now     int64
	// Check may already hold the problems of reading the request. A method
	// reports them with its own.
	Check Checker
}

// StartOf is when a term that is given this start begins. No start means now,
// and so does today's date, since a term from midnight would lie beneath one that
// was added earlier today.
func StartOf(from, now int64) int64 {
	if from == 0 || from == now-now%timeunit.DaySeconds {
		return now
	}
	return from
}

// EndOf makes a stored end comparable, since 0 means that there is none.
func EndOf(until int64) int64 {
	return cmp.Or(until, Never)
}

// KeepAfterPass makes a day pass an ordinary account, so that what was sold to
// it is not removed with it. The pass's key still ends on time.
func KeepAfterPass(account *tiersv1.Account) {
	account.Expires = 0
}

// finish checks the whole account after a change that may have added to it.
func (e *Edit) finish() error {
	e.Check.Size(e.Account)
	return e.Check.Err()
}

// identified is a term or a key.
type identified interface{ GetId() string }

// Find returns the term or key with this id, or nil.
func Find[T identified](items []T, id string) (found T) {
	if index := slices.IndexFunc(items, func(item T) bool { return item.GetId() == id }); index >= 0 {
		found = items[index]
	}
	return found
}

// endNow ends a term that has started, and says whether it had.
func endNow(from int64, until *int64, now int64) (started bool) {
	if from <= now {
		*until = min(EndOf(*until), now)
	}
	return from <= now
}
