package cluster

import (
	"context"
	"slices"
	"time"

	"example.com/rlsd/cluster/peer"
	"example.com/rlsd/internal/meter"
)

// Decide charges all of a call's counters or none, each at its owner. It returns call.Err.
//
// A slow owner is waited for until three quarters of ctx's time have passed, and
// the call then fails with meter.ErrOverloaded. The local copy decides only for an
// owner that has stopped answering.
func (c *Cluster) Decide(ctx context.Context, call *meter.Call, now time.Time) error {
	if !c.decideAtOnce(ctx, call, now.Unix()) {
		waiting := waitingFor(ctx, call)
		r := c.newRound(len(call.Requests), 0, c.expiry(waiting))
		r.add(call, true, call.Once != 0 && c.findRepeats(waiting, []*meter.Call{call})[call], now.Unix())
		r.await(waiting)
		r.finish(ctx)
	}
	return call.Err
}

// outlivesCaller is true of a call with an idempotency key. Its cost is due even if
// the gateway stops waiting, since the gateway's retry will change nothing.
func outlivesCaller(call *meter.Call) bool { return call.Once != 0 }

// waitingFor is the context in which to wait for the calls' owners.
func waitingFor(ctx context.Context, calls ...*meter.Call) context.Context {
	if slices.ContainsFunc(calls, outlivesCaller) {
		return context.WithoutCancel(ctx)
	}
	return ctx
}

// callerGone returns why a call should be dropped, if it should.
func callerGone(ctx context.Context, call *meter.Call) error {
	if outlivesCaller(call) {
		return nil
	}
	return ctx.Err()
}

// DecideBatch decides each call on its own. The calls share their hops, which is
// one to each owner unless some have idempotency keys or need another try.
func (c *Cluster) DecideBatch(ctx context.Context, calls []*meter.Call, now time.Time) {
	waiting := waitingFor(ctx, calls...)
	expiry := c.expiry(waiting)
	for _, call := range calls {
		call.Err = nil
	}
	repeats := c.findRepeats(waiting, calls)
	for len(calls) > 0 {
		counters := 0
		for _, call := range calls {
			counters += len(call.Requests)
		}
		r, began := c.newRound(counters, 0, expiry), time.Now()
		for _, call := range calls {
			if call.Err != nil || !c.decideAtOnce(ctx, call, now.Unix()) {
				r.add(call, true, repeats[call], now.Unix())
			}
		}
		r.await(waiting)
		takenBack := r.finish(ctx)
		if time.Until(expiry) < 2*time.Since(began) {
			return
		}
		calls = deniedInVain(calls, takenBack)
	}
}

// deniedInVain picks the calls of a batch that deserve another try: those that
// were denied only by counters that an earlier call charged, and then took back.
func deniedInVain(calls []*meter.Call, takenBack map[*meter.Call][]string) (again []*meter.Call) {
	if len(takenBack) == 0 {
		return nil
	}
	freed := map[string]bool{}
	for _, call := range calls {
		inVain := call.Denied
		for i, r := range call.Requests {
			inVain = inVain && (r.Kind == meter.Charge || r.Kind == meter.Look) &&
				(call.Decisions[i].Allowed || r.Mode == meter.Shadow || freed[r.Key])
		}
		if inVain {
			again = append(again, call)
		}
		for _, key := range takenBack[call] {
			freed[key] = true
		}
	}
	return again
}

// decideAtOnce ends a call if that needs no other replica.
func (c *Cluster) decideAtOnce(ctx context.Context, call *meter.Call, now int64) bool {
	call.Decisions = slices.Grow(call.Decisions[:0], len(call.Requests))[:len(call.Requests)]
	call.Denied, call.Err = false, callerGone(ctx, call)
	if call.Err != nil {
		return true
	}
	if call.Once != 0 || !c.decideAsOwner(call.Requests, call.Decisions, now, true) && !c.denyFromCopy(call, now) {
		return false
	}
	call.Denied = !meter.Admitted(call.Requests, call.Decisions)
	return true
}

// decideAsOwner decides only if this replica may admit for all the counters right now.
func (c *Cluster) decideAsOwner(requests []meter.Request, decisions []meter.Decision, now int64, whole bool) bool {
	c.admitting.RLock()
	defer c.admitting.RUnlock()
	v := c.view.Load()
	for i := range requests {
		if !v.Owns(meter.OwnerKey(requests[i].Key)) {
			return false
		}
	}
	if c.wasFrozen() {
		return false
	}
	c.decideHere(requests, decisions, now, whole)
	return true
}

func (c *Cluster) decideWithoutOwner(requests []meter.Request, decisions []meter.Decision, now int64, whole bool) {
	c.admitting.RLock()
	defer c.admitting.RUnlock()
	if !c.view.Load().alone {
		c.metrics.ownerless.Inc()
	}
	c.decideHere(requests, decisions, now, whole)
}

// decideHere is called with c.admitting held.
func (c *Cluster) decideHere(requests []meter.Request, decisions []meter.Decision, now int64, whole bool) {
	for i := range requests {
		if r := &requests[i]; r.Kind == meter.Refund || r.Kind == meter.Reset || r.Kind == meter.Undo {
			c.announceRoom(*r, now)
		}
	}
	if table := c.journal.Table(); len(requests) == 1 {
		decisions[0] = table.Decide(&requests[0], now)
	} else {
		table.DecideGroup(requests, decisions, now, whole)
	}
}

// takeBackHere reverses what decideHere charged. It need not own the counters any
// more, since the journal's deltas add up whoever writes them.
func (c *Cluster) takeBackHere(requests []meter.Request, decisions []meter.Decision, verdict peer.Verdict) {
	c.admitting.RLock()
	defer c.admitting.RUnlock()
	now := c.config.Now().Unix()
	for i, r := range requests {
		if verdict.TakesBack(&r, &decisions[i]) {
			r.Kind, r.Second = meter.Undo, decisions[i].Second
			c.decideHere([]meter.Request{r}, make([]meter.Decision, 1), now, true)
		}
	}
}
