// Package peer is the link between two replicas: it carries calls to their
// counters' owner, heartbeats, claims and unwritten usage.
//
// A forwarded group has an id and an expiry. The owner applies it at most once, and
// keeps its answer until the caller concludes it. So a group can be sent again on a
// new stream, and its charges can be undone: when another owner denies the rest of
// the call, or when the caller has given up.
package peer

import (
	"sync"
	"sync/atomic"
	"time"

	"example.com/rlsd/internal/counters"
)

const (
	// MaxHops lets a replica with a stale view reach the owner through a peer, and ends every loop.
	MaxHops = 2
	// MaxCounters is the most that one Group may hold, so that it fits in a message.
	MaxCounters = 128
)

// Group is the requests of one call that have the same owner, who charges them all or nothing.
type Group struct {
	Requests []counters.Request
	// Decisions has a place for each request.
	Decisions []counters.Decision
	// Partial means that the rest of the call, at other owners, may yet deny the group's charges.
	Partial bool
	// Hops is how often the group has been forwarded.
	Hops int
	// Expiry is when the caller gives up.
	Expiry time.Time
	// WaitUntil is how long the group waits at its owner, if other calls' undecided charges
	// are in its way. If it is zero, the group is answered at once, with Blocked decisions.
	WaitUntil time.Time

	// Undecided is set by the owner while the charges of a Partial group await their call's verdict.
	Undecided bool
}

// Undoes reports whether undoing the group reverses its request number i. A late cost with a Once is
// never undone. The customer owes it whatever happens to the call, and sending it again changes
// nothing.
func (g *Group) Undoes(i int) bool {
	return g.Decisions[i].Charged && (g.Requests[i].Kind.Charges() || g.Requests[i].Once.ID == 0)
}

// CanBeUndone reports whether undoing the group would change anything.
func (g *Group) CanBeUndone() bool {
	for i := range g.Requests {
		if g.Undoes(i) {
			return true
		}
	}
	return false
}

// Result is how a forward ended. Peers exchange these numbers.
type Result uint8

const (
	// Decided means that the decisions are filled in.
	Decided Result = iota
	// Retry means that nothing was counted, and ownership is changing.
	Retry
	// Overloaded means that the peer did not decide before the expiry, or too many calls wait for it.
	// Whatever it charges later is undone.
	Overloaded
	// Lost means that the peer stopped answering after the group was sent, so it
	// may have applied it. If the peer comes back, its charges are undone.
	Lost
	// NotUnderstood means that the peer runs an earlier release, which does not know
	// a window or a kind of request in the group. Nothing was counted.
	NotUnderstood
)

// Forward is one group on its way to a peer. It is used once.
type Forward struct {
	Group
	// Result is set when the forward has ended.
	Result Result

	// concluded says that the link may forget the forward. A caller that keeps its
	// charges sets it without taking the link's lock.
	concluded atomic.Bool
	next      *Forward // in the link's inbox

	// These are guarded by the link's lock.
	id      int64
	waiter  *sync.WaitGroup // nil once nobody waits
	sent    bool
	ended   bool
	undoing bool
}

func (f *Forward) release() {
	if waiter := f.waiter; waiter != nil {
		f.waiter = nil
		waiter.Done()
	}
}
