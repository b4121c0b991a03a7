package tiers

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/dates"
	"example.com/rlsd/internal/quota"
)

// Edit is a change to one account. Its methods change Account in place, and
// leave it in no useful state if they fail.
type Edit struct {
	ID      string
	Account *tiersv1.Account
	Catalog *Catalog
	Now     int64
	// Horizon is a second that has passed by every clock. Only what ended before it may be discarded.
	Horizon int64
	// RequestID is optional. The id of whatever the edit adds is derived from it, so a request that is sent again
	// finds what its first sending added.
	RequestID string
	// Version is that of the stored account.
	Version int64
	// RevokedKey finds one of the account's revoked keys, which are stored apart from it. It may be nil.
	RevokedKey func(id string) *tiersv1.Key
	// Check may already hold the faults of reading the request. A method
	// reports them with its own.
	Check Checker
}

// Calendar places the account's dates and periods.
func (e *Edit) Calendar() *quota.Calendar { return e.Catalog.CalendarOf(e.Account) }

// StartOf turns the start that a request gives a term into the second at which the term begins. No
// start means now. Today's date, in the account's zone or in UTC, means now too. If it meant last
// midnight, a term that was added earlier today would start later, and so would override the new one.
func (e *Edit) StartOf(from, now int64) int64 {
	if from == 0 {
		return now
	}
	for _, zone := range []*time.Location{time.UTC, e.Calendar().Zone(now)} {
		if from == quota.DayIn(zone, now).Start {
			return now
		}
	}
	return from
}

// EndAfter is the end that a span such as "1 year" gives a term. The span counts from
// the term's start, or from now if the term has begun.
func (e *Edit) EndAfter(text string, from int64) int64 {
	span, err := dates.ReadSpan(text)
	if err != nil {
		e.Check.Fault("until", "%v", err)
		return 0
	}
	start := max(from, e.Now)
	return min(span.After(time.Unix(start, 0).In(e.Calendar().Zone(start))).Unix(), MaxSecond)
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

// NewID is the id for what the edit adds. Without a request id it follows from the
// account's version, so that a dry run shows the id that the write will then give.
func (e *Edit) NewID(kind IDKind) string {
	if e.RequestID != "" {
		return kind.New(e.ID, e.RequestID)
	}
	for attempt := 0; ; attempt++ {
		id := kind.New(e.ID, fmt.Sprint("\x00", e.Version, attempt))
		if Find(e.Account.Subscriptions, id) == nil && Find(e.Account.Contracts, id) == nil && Find(e.Account.TopUps, id) == nil && e.Key(id) == nil {
			return id
		}
	}
}

// Suspend refuses the account's requests from a second on, or from now if that is 0.
// Scheduling a suspension never lifts one that has already begun.
func (e *Edit) Suspend(from int64, reason string) {
	switch {
	case from <= e.Now:
		e.Account.Suspended, e.Account.SuspendAt = true, 0
	case SuspendedFrom(e.Account) > e.Now:
		e.Account.SuspendAt = from
	}
	e.Account.SuspensionReason = cmp.Or(reason, e.Account.SuspensionReason)
}

// Resume lifts a suspension, or cancels a scheduled one.
func (e *Edit) Resume() {
	e.Account.Suspended, e.Account.SuspendAt, e.Account.SuspensionReason = false, 0, ""
}

// SuspendedFrom is the second from which an account's requests are refused: 0 if
// it was suspended at once, and Never if no suspension is in force or scheduled.
func SuspendedFrom(account *tiersv1.Account) int64 {
	if account.GetSuspended() {
		return 0
	}
	return EndOf(account.GetSuspendAt())
}

// finish checks the whole account after a change that may have added to it.
func (e *Edit) finish() error {
	e.Check.Size(e.Account)
	return e.Check.Err()
}

// identified is a term, a top-up or a key.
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
