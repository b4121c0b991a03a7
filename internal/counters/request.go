// Package counters is the table of what has been used, by accounts, by their API
// keys and under rules. It does no I/O, and time is an argument, in Unix seconds.
//
// A Request asks one counter for something, and a Decision answers it. Each change
// leaves a Delta, and deltas add up to the same table in any order. That is how
// replicas share their counts.
package counters

import (
	"cmp"

	"example.com/rlsd/internal/quota"
)

const (
	// MaxLimits is the most limits that one request may have.
	MaxLimits = 8
	// MaxCost stands for every cost that is above all finite limits.
	MaxCost = quota.MaxAmount + 1
)

// Kind says what a request does to its counter. The numbers travel between replicas.
type Kind uint8

const (
	// Charge takes Cost from every window, if it fits every limit.
	Charge Kind = iota
	// Look answers as Charge would, and takes nothing.
	Look
	// Refund gives back the latest Cost units, and at most an account's whole day.
	Refund
	// Undo reverses what Receipt describes. Request.Undoing makes such a request.
	// With a Once it applies only while that Once is marked, and with no Receipt it reverses what the mark describes.
	Undo
	// ChargeLate takes the Cost of work that is already done, even past the limit.
	ChargeLate
	// ChargeOrFill is a Charge whose Cost may be for work that is already done. If
	// it does not fit, it is denied and takes what remains.
	ChargeOrFill
	// Reset gives back the usage in Windows, and leaves history as it is.
	// Its decision has the usage from before.
	Reset
	// Reserve is a Charge of an estimate, to an account's or a key's meter. An estimate
	// that is above a whole limit takes what remains, and is denied only if nothing does.
	Reserve
	// Settle replaces what Receipt describes by Cost, in the receipt's second and even
	// past the limit. Settling a slot at a Cost of 0 frees it.
	Settle
	// Kinds is how many there are.
	Kinds
)

// Charges reports whether the kind takes its cost only if that fits, and so only if the whole call is admitted.
func (k Kind) Charges() bool { return k == Charge || k == ChargeOrFill || k == Reserve }

// CanBeDenied is false for the kinds that apply whatever the limits and the rest of the call.
func (k Kind) CanBeDenied() bool { return k.Charges() || k == Look }

// Mode says what it means for a call that one of its requests does not fit.
type Mode uint8

const (
	// Enforce denies the call.
	Enforce Mode = iota
	// Shadow never denies the call.
	Shadow
	// AnyOf denies the call only if none of its AnyOf requests fits.
	AnyOf
	// Modes is how many there are.
	Modes
)

// Request is one question about one counter.
type Request struct {
	// Key comes from AccountKey, MeterKey, SlotsKey or AppendRuleKey. A table keeps its own copy.
	Key string
	// Limits are all or nothing, and are only read. See ValidLimits for what a key may have.
	Limits quota.Limits
	// Periods are the account's at the time of the call, from its quota.Calendar.
	Periods *quota.Periods
	Kind    Kind
	Mode    Mode
	// Windows are those that a Reset clears.
	Windows WindowSet
	Cost    int64
	// Receipt is the earlier charge that an Undo or a Settle is about.
	Receipt Receipt
	Once    Once
}

// ValidLimits reports whether a request that came from a peer has limits that suit its key.
// A meter may have any of quota.AccountWindows, slots have quota.Concurrent, and a
// rule has at least one window.
func (r *Request) ValidLimits() bool {
	for _, limit := range r.Limits {
		suits := limit.Window.Valid()
		if !isRule(r.Key) && windowOf(r.Key) == 0 {
			suits = suits && limit.Window <= quota.Year
		}
		if !suits || !validAmount(limit.Amount) || !validAmount(limit.Overage) {
			return false
		}
	}
	return len(r.Limits) <= MaxLimits
}

func validAmount(amount int64) bool {
	return amount >= 0 && amount <= quota.MaxAmount || amount == quota.Unlimited
}

// Undoing returns the request that reverses what r took, and frees its Once for a retry.
func (r *Request) Undoing(d *Decision) Request {
	return Request{Key: r.Key, Limits: r.Limits, Periods: r.Periods, Kind: Undo, Mode: Shadow, Receipt: d.Receipt, Once: r.Once}
}

// Once makes a request apply one time only. The counter's owner remembers that it
// has, and writes that in the same journal record as the request's effect.
type Once struct {
	// ID is the same for every repeat, and 0 for a request that may apply again.
	// Requests for different counters may share one.
	ID uint64
	// Until is the second from which a repeat counts as a new request.
	Until int64
}

// Receipt describes a charge well enough to undo it, or to settle it later.
type Receipt struct {
	// Second is the clock second that the decision was made for.
	Second int64
	Amount int64
	// Each of these is set only if the charge took something under a limit with an overage in that window.
	Month, Year Billing
}

// Billing says how a charge counted in a month or a year.
type Billing struct {
	// Included is the limit's amount at the time, and Overage is the part of the charge that was billed as overage.
	Included, Overage int64
	// Epoch is 1 until the period's usage is first reset, then 2, and so on.
	Epoch int64
}

// Decision answers one request.
type Decision struct {
	// Allowed says that the request fitted, whatever became of the rest of the call.
	Allowed bool
	// Charged says that the request took what Receipt describes, which can be undone.
	Charged bool
	// Blocked says that the answer hangs on other calls' undecided charges. Nothing
	// was changed, and the request should be made again soon. Meanwhile the
	// decision reads as a denial with a Wait of 1.
	Blocked bool
	// Repeated says that the request's Once was seen before, so nothing was changed.
	// Receipt then has the second and the amount of the first time.
	Repeated bool
	// Binding is the place in the request's Limits of the one with the longest wait
	// on a denial, else of the one with the least remaining.
	Binding int
	// Wait is the seconds until this same request would pass under these limits; 0 if it did.
	Wait    int64
	Receipt Receipt
	// Usage has an element for each of the request's Limits.
	Usage [MaxLimits]Usage
}

// Usage is the state of one limit once a request has been charged, or denied.
type Usage struct {
	Used int64
	// Reset is the seconds until the window next frees any quota or, if the limit
	// denied the request, enough for it.
	Reset int64
}

// Uncharge makes the decision describe its counter as it is after its charge has been undone.
func (d *Decision) Uncharge() {
	if !d.Charged {
		return
	}
	for i := range d.Usage {
		d.Usage[i].Used = max(d.Usage[i].Used-d.Receipt.Amount, 0)
	}
	d.Charged, d.Receipt = false, Receipt{Second: d.Receipt.Second}
}

// WindowSet is some of quota.AccountWindows. The empty set stands for all of them.
type WindowSet uint8

// WindowsOf makes a set.
func WindowsOf(windows ...quota.Window) (set WindowSet) {
	for _, window := range windows {
		set |= 1 << laneOf(window)
	}
	return set
}

// Has reports whether a window is in the set.
func (s WindowSet) Has(window quota.Window) bool { return s.hasLane(laneOf(window)) }

// without is the set less one window. At least one other must remain.
func (s WindowSet) without(window quota.Window) WindowSet {
	return cmp.Or(s, 1<<accountLanes-1) &^ WindowsOf(window)
}

func (s WindowSet) hasLane(lane int) bool { return s == 0 || s>>lane&1 == 1 }
