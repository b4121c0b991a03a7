// Package peer is the link between two replicas: it carries calls to their
// counters' owner, heartbeats, claims and unwritten usage.
//
// A forwarded call has an id and an expiry. The owner applies it at most once,
// and keeps its answer until the caller says that the call is settled. So a call
// can be sent again on a new stream, and its charges can be taken back: when
// another owner denies the rest of it, or when its caller has given up.
package peer

import (
	"sync"
	"sync/atomic"
	"time"

	"example.com/rlsd/internal/meter"
)

const (
	// MaxHops lets a replica with a stale view reach the owner through a peer, and ends every loop.
	MaxHops = 2
	// MaxCounters is the most that one Group may hold, so that it fits in a message.
	MaxCounters = 128
)

// Group is the counters of one call that have the same owner, who charges them all or nothing.
type Group struct {
	Requests []meter.Request
	// Decisions has a place for each request.
	Decisions []meter.Decision
	// Whole means that the call has no other counters.
	Whole bool
	// Once, in place of requests, is an idempotency key for the peer to remember.
	Once uint64
	// Hops is how often the group has been forwarded.
	Hops int
	// Expiry is when the caller gives up.
	Expiry time.Time
}

// Outcome is how a forward ended. Peers exchange these numbers.
type Outcome uint8

const (
	// Decided means that the decisions are filled in.
	Decided Outcome = iota
	// Retry means that nothing was counted, and ownership is changing.
	Retry
	// Overloaded means that the peer did not decide before the expiry, or too many calls wait for it.
	// Whatever it charges later is taken back.
	Overloaded
	// Repeated means that the peer had seen the idempotency key before.
	Repeated
	// Lost means that the peer stopped answering after the group was sent, so it
	// may have applied it. If the peer comes back, its charges are taken back.
	Lost
)

// Verdict says what becomes of a decided group's charges.
type Verdict uint8

const (
	// Keep leaves them.
	Keep Verdict = iota
	// TakeBackCharges is for a call that was denied. Its late costs and refunds stand.
	TakeBackCharges
	// TakeBackAll is for a call that failed, and may be made again. Only its refunds stand.
	TakeBackAll
)

// TakesBack reports whether the verdict reverses what was decided for one request.
func (v Verdict) TakesBack(r *meter.Request, d *meter.Decision) bool {
	return v != Keep && d.Charged || v == TakeBackAll && r.Kind == meter.ChargeLate
}

// Forward is one group on its way to a peer. It is used once.
type Forward struct {
	Group
	// Outcome is set when the forward has ended.
	Outcome Outcome

	// settled says that the link may forget the forward. A caller that keeps its
	// charges sets it without taking the link's lock.
	settled atomic.Bool
	next    *Forward // in the link's inbox

	// These are guarded by the link's lock.
	id       int64
	waiter   *sync.WaitGroup // nil once nobody waits
	sent     bool
	ended    bool
	takeBack Verdict
}

func (f *Forward) release() {
	if waiter := f.waiter; waiter != nil {
		f.waiter = nil
		waiter.Done()
	}
}
