// Package tiers is the model of plans, subscriptions, contracts and keys: what
// each change does, and which limits apply to an account at a time.
//
// It does no I/O, and time is an argument, in Unix seconds. Subscriptions and
// contracts are both called terms. Each has an id and its own dates, no change
// to one alters another, and what is in force is derived from them all. The
// model works on the stored messages themselves, so that fields which a later
// release added survive an edit.
package tiers

import "example.com/rlsd/internal/meter"

// Grant is what a decision needs to know about an account.
type Grant struct {
	Limits meter.Limits
	// Plan is the account's own plan, also under a contract or a boost.
	Plan       string
	Registered bool
	// Shadow is set for this account, this replica or the whole service.
	Shadow bool
	// Suspended refuses every request, in shadow mode too.
	Suspended bool
}
