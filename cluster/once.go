package cluster

import (
	"context"
	"slices"
	"sync"
	"time"

	"example.com/rlsd/cluster/ownership"
	"example.com/rlsd/cluster/peer"
	"example.com/rlsd/internal/meter"
)

// A generation of idempotency keys ends at whichever of these comes first.
const (
	onceLifetime = time.Minute
	maxOnceKeys  = 1 << 20
)

// onceKeys remembers the idempotency keys of this generation and the last.
type onceKeys struct {
	mu                sync.Mutex
	current, previous map[uint64]struct{}
	began             time.Time
}

// add reports whether the key was there already.
func (o *onceKeys) add(key uint64, now time.Time) (seen bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if age := now.Sub(o.began); age > onceLifetime || len(o.current) >= maxOnceKeys {
		if o.previous = o.current; age > 2*onceLifetime {
			o.previous = nil
		}
		o.current, o.began = map[uint64]struct{}{}, now
	}
	_, inCurrent := o.current[key]
	_, inPrevious := o.previous[key]
	o.current[key] = struct{}{}
	return inCurrent || inPrevious
}

// findRepeats records the calls' idempotency keys, and returns the calls whose
// key was recorded before. It fails a call for which it cannot tell.
//
// A gateway repeats a call because a replica was lost, which may be the one that
// had the key. So two replicas record each key. They are asked in turn, or two
// copies of a call could each come second at one of them, and neither would apply.
func (c *Cluster) findRepeats(ctx context.Context, calls []*meter.Call) map[*meter.Call]bool {
	if !slices.ContainsFunc(calls, func(call *meter.Call) bool { return call.Once != 0 }) {
		return nil
	}
	v, repeats := c.view.Load(), map[*meter.Call]bool{}
	for turn := range 2 {
		var waiting sync.WaitGroup
		asked, expiry := map[*meter.Call]*peer.Forward{}, c.expiry(ctx)
		link := func(call *meter.Call) *peer.Link { return v.link(v.OwnerAndBackup(call.Once)[turn]) }
		for _, call := range calls {
			switch {
			case call.Once == 0 || call.Err != nil || repeats[call]:
			case v.Role == ownership.Starting:
				call.Err = meter.ErrUnavailable
			case link(call) != nil:
				asked[call] = &peer.Forward{Group: peer.Group{Once: call.Once, Hops: 1, Expiry: expiry}}
				link(call).Send(asked[call], &waiting)
			case turn == 0 || v.OwnerAndBackup(call.Once)[turn] >= 0:
				repeats[call] = c.once.add(call.Once, time.Now())
			}
		}
		waiting.Wait()
		for call, forward := range asked {
			repeats[call] = forward.Outcome == peer.Repeated
			if forward.Outcome == peer.Decided {
				link(call).Settle(forward, peer.Keep, nil)
			} else if forward.Outcome == peer.Overloaded && !c.stoppedAnswering(link(call)) {
				call.Err = meter.ErrOverloaded
			}
		}
	}
	return repeats
}
