// Package tiers is the model of plans, subscriptions, contracts and keys: what
// each change does, and which limits apply to an account at a time.
//
// It does no I/O, and time is an argument, in Unix seconds. Subscriptions and
// contracts are both called terms. Each has an id and its own dates, no change
// to one alters another, and what is in force is derived from them all. The
// model works on the stored messages themselves, so that fields which a later
// release added survive an edit.
package tiers

import "example.com/rlsd/internal/quota"

// Grant is what a decision needs to know about an account at one second.
type Grant struct {
	// Limits include boosts and top-ups. A window with no limit is left out.
	Limits quota.Limits
	// Calendar places the account's days, months and years.
	Calendar *quota.Calendar
	// Until is the next second at which the limits or the suspension may change, or Never.
	Until int64
	// Plan is the account's own plan, also under a contract or a boost.
	Plan       string
	Registered bool
	// Shadow is set for this account, this replica or the whole service.
	Shadow bool
	// Suspended refuses every request, in shadow mode too.
	Suspended bool
}

// KeyGrant is what a decision needs to know about an API key.
type KeyGrant struct {
	Account, ID string
	// Line is the id under which the key's usage is counted. A key and those that
	// were rotated from it form a line, which has the id of its first key.
	Line string
	// Until is when the key stops working, or Never.
	Until int64
	// Limits apply as well as the account's. Most keys have none.
	Limits quota.Limits
}
