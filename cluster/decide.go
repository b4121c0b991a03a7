package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/rlsd/cluster/peer"
	"example.com/rlsd/internal/counters"
)

// maxOverdue bounds the calls that go on after their deadline. See finishLater.
const maxOverdue = 16 * 1024

// Decide charges all of a call's counters or none, each at its owner. It returns call.Err.
//
// A slow owner is waited for until three quarters of ctx's time have passed, and the
// call then fails with counters.ErrOverloaded. The local copy decides only for an owner
// that has stopped answering.
//
// No decision is left Blocked. If only other calls' undecided charges are in the way, the
// call waits for those. If that takes too long, it is denied with a Wait of 1.
func (c *Cluster) Decide(ctx context.Context, call *counters.Call, now time.Time) error {
	if !c.decideAtOnce(ctx, call, now.Unix()) {
		r := c.newRound(ctx, len(call.Requests))
		r.add(call, false, now.Unix())
		r.finish()
		c.finishLater(call)
	}
	return call.Err
}

// DecideBatch decides each call on its own, as Decide would. The calls share their hops.
func (c *Cluster) DecideBatch(ctx context.Context, calls []*counters.Call, now time.Time) {
	requests := 0
	for _, call := range calls {
		requests += len(call.Requests)
	}
	r := c.newRound(ctx, requests)
	for _, call := range calls {
		if !c.decideAtOnce(ctx, call, now.Unix()) {
			r.add(call, false, now.Unix())
		}
	}
	r.finish()
	for _, call := range calls {
		c.finishLater(call)
	}
}

// decideAtOnce ends a call if that needs no other replica, and no waiting.
func (c *Cluster) decideAtOnce(ctx context.Context, call *counters.Call, now int64) bool {
	call.Decisions = slices.Grow(call.Decisions[:0], len(call.Requests))[:len(call.Requests)]
	call.Denied, call.Err = false, callerGone(ctx, call)
	if call.Err != nil {
		return true
	}
	decided := c.decideAsOwner(&peer.Group{Requests: call.Requests, Decisions: call.Decisions}, now) || c.denyFromCopy(call, now)
	if !decided || counters.MustWait(call.Requests, call.Decisions) {
		return false
	}
	call.Denied = !counters.Admitted(call.Requests, call.Decisions)
	return true
}

// isDue is true of a refund, a late cost or a settlement that applies once. It is owed
// even if the gateway has stopped waiting, and applying it again does no harm.
func isDue(r counters.Request) bool { return r.Once.ID != 0 && !r.Kind.CanBeDenied() }

// callerGone returns why a call should be dropped, if it should.
func callerGone(ctx context.Context, call *counters.Call) error {
	err := ctx.Err()
	if err != nil && slices.ContainsFunc(call.Requests, isDue) {
		return nil
	}
	return err
}

// finishLater goes on with what is due in a call that ran out of time. The caller gets its
// answer by its deadline, and a cost is not lost if the gateway never repeats the call.
func (c *Cluster) finishLater(call *counters.Call) {
	if call.Err == nil || !errors.Is(call.Err, counters.ErrOverloaded) {
		return
	}
	var due []counters.Request
	for _, r := range call.Requests {
		if isDue(r) {
			r.Limits = slices.Clone(r.Limits) // the caller may reuse its memory
			due = append(due, r)
		}
	}
	if len(due) == 0 || c.overdue.Load() >= maxOverdue {
		return
	}
	c.overdue.Add(1)
	go func() {
		defer c.overdue.Add(-1)
		r := c.newRound(c.running, len(due))
		r.add(&counters.Call{Requests: due, Decisions: make([]counters.Decision, len(due))}, false, c.config.Now().Unix())
		r.finish()
	}()
}
