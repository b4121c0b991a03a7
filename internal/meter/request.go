package meter

// Kind says what a request does to its counter.
type Kind uint8

const (
	// Charge takes Cost from every window, if every window has room.
	Charge Kind = iota
	// Look answers as Charge would, and takes nothing.
	Look
	// Refund gives back the latest Cost hits, and at most an account's whole day.
	Refund
	// Undo takes back a charge of Cost that was decided for Second.
	Undo
	// ChargeLate takes the Cost of work that is already done, even past the limit.
	ChargeLate
	// ChargeOrFill is a Charge whose Cost may be for work that is already done. If
	// it does not fit, it is denied and takes what room is left.
	ChargeOrFill
	// Reset gives back all usage, and leaves history as it is.
	Reset
	// Kinds is how many there are.
	Kinds
)

// Charges reports whether the kind takes its cost only if that fits.
func (k Kind) Charges() bool { return k == Charge || k == ChargeOrFill }

// Mode says what it means for a call that one of its counters has no room.
type Mode uint8

const (
	// Enforce denies the call.
	Enforce Mode = iota
	// Shadow never denies the call.
	Shadow
	// Quota denies the call only if none of its Quota counters has room.
	Quota
	// Modes is how many there are.
	Modes
)

const (
	// MaxCost stands for every cost that is above all finite limits.
	MaxCost = MaxLimit + 1
	// Everything is the largest Cost.
	Everything = Unlimited
)

// Request is one question about one counter.
type Request struct {
	// Key comes from AccountKey or AppendRuleKey. A table keeps its own copy.
	Key    string
	Limits Limits
	Kind   Kind
	Mode   Mode
	Cost   int64
	Second int64
}

// Decision answers one request.
type Decision struct {
	// Allowed says that this counter had room, whatever became of the rest of the call.
	Allowed bool
	// Charged says that a Charge or ChargeOrFill took its cost, which Undo can take back.
	Charged bool
	// Binding is the window with the longest wait on a denial, else the one
	// with the least remaining.
	Binding Window
	// Wait is the seconds until this same request would pass; 0 if it did.
	Wait int64
	// Used is each window's usage once the request is charged, or denied.
	Used [Windows]int64
	// Reset is the seconds until each window next frees any quota, or, if the
	// window denied the request, enough for it.
	Reset [Windows]int64
	// Second is the clock second that the decision was made for.
	Second int64
}

// Admitted is the verdict on a whole call, from the decisions for all of its counters.
func Admitted(requests []Request, decisions []Decision) bool {
	return admitted(requests, decisions, true)
}

// admitted cannot hold the Quota counters against a call unless it sees the whole of it.
func admitted(requests []Request, decisions []Decision, whole bool) bool {
	var quotaOver, quotaLeft bool
	for i := range requests {
		switch allowed := decisions[i].Allowed; requests[i].Mode {
		case Enforce:
			if !allowed {
				return false
			}
		case Quota:
			quotaOver, quotaLeft = quotaOver || !allowed, quotaLeft || allowed
		}
	}
	return !whole || !quotaOver || quotaLeft
}

// Effect says what a Delta changes. The numbers are stored.
type Effect uint8

const (
	// Usage changes a counter, and for an account also what its history shows as admitted.
	Usage Effect = iota
	// QuotaOnly changes a counter and leaves history alone.
	QuotaOnly
	// HistoryOnly changes what an account's history shows as admitted.
	HistoryOnly
	// Denied counts an account's calls that were denied.
	Denied
	// ShadowDenied counts an account's calls that only shadow mode let through.
	ShadowDenied
	// Effects is how many there are.
	Effects
)

// Delta is a change to a counter or to an account's history, in one second.
type Delta struct {
	Key    string
	Second int64
	Amount int64
	Effect Effect
}

// NoLaterThan dates a delta from the far future as of now, or one wrong clock
// would hold up the windows on every replica.
func (d Delta) NoLaterThan(now int64) Delta {
	if d.Second > now+MaxClockLead {
		d.Second = now
	}
	d.Second = max(d.Second, 0)
	return d
}

func (d Delta) changesCounter() bool { return d.Effect == Usage || d.Effect == QuotaOnly }
