package cluster

import (
	"context"
	"time"

	"example.com/rlsd/internal/meter"
)

// outcome is how an attempt at a decision ended. Peers exchange these numbers.
type outcome int64

const (
	decided   outcome = iota
	tableFull         // the account has no counter, and may not have one
	tryAgain          // nothing was counted; ownership is in flux
)

const (
	// maxHops lets a replica with a stale view reach the owner through a peer,
	// and ends every loop.
	maxHops    = 2
	retryAfter = 2 * time.Millisecond
	// refundLag is how long a refund may take to come back through the journal.
	refundLag = time.Second
)

// Take decides one request at the account's owner. If the owner cannot answer
// before ctx's deadline, or within the peer timeout, the local copy does. The
// account of a request that finds the table full is changed to Shared.
func (c *Cluster) Take(ctx context.Context, r *meter.Request, now time.Time) (meter.Decision, error) {
	for {
		decision, result := c.decideAsOwner(r, now.Unix())
		if result == tryAgain {
			decision, result = c.route(ctx, r, now.Unix(), 0, c.patience(ctx))
		}
		switch {
		case result == decided:
			return decision, nil
		case ctx.Err() != nil:
			return decision, ctx.Err()
		default:
			return decision, meter.ErrUnavailable
		}
	}
}

// patience is how long a call may wait for its owner, and still be answered in time.
func (c *Cluster) patience(ctx context.Context) time.Duration {
	patience := c.config.PeerTimeout + 2*pingEvery
	if deadline, ok := ctx.Deadline(); ok {
		return min(patience, time.Until(deadline)*3/4)
	}
	return patience
}

// decideAsOwner decides only if this replica may admit for the account right now.
func (c *Cluster) decideAsOwner(r *meter.Request, now int64) (meter.Decision, outcome) {
	c.admitting.RLock()
	defer c.admitting.RUnlock()
	if v := c.view.Load(); !v.owns(r.Key) || c.overslept() {
		return meter.Decision{}, tryAgain
	}
	return c.decideHere(r, now)
}

func (c *Cluster) decideHere(r *meter.Request, now int64) (meter.Decision, outcome) {
	return c.journal.Table().Decide(r, now), decided
}

// route follows the account's owner, as the view changes, until someone decides.
// hops is how often the call has been forwarded already.
func (c *Cluster) route(ctx context.Context, r *meter.Request, now int64, hops int, patience time.Duration) (meter.Decision, outcome) {
	giveUp := c.uptime() + patience
	for {
		v := c.view.Load()
		owner := v.owner(r.Key)
		switch {
		case v.role == starting, v.role == left && owner == nil:
			return meter.Decision{}, tryAgain
		case owner == nil && v.role == standby:
			return c.decideWithoutOwner(r, now)
		case owner == nil:
		case owner.link == nil:
			if decision, result := c.decideAsOwner(r, now); result != tryAgain {
				return decision, result
			}
		case hops == maxHops:
			return meter.Decision{}, tryAgain
		default:
			if decision, result := c.askOwner(owner.link, r, now, hops, patience); result != tryAgain {
				return decision, result
			}
		}

		select {
		case <-v.changed:
		case <-time.After(min(retryAfter, giveUp-c.uptime())):
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return meter.Decision{}, tryAgain
		}
		now = c.config.Now().Unix()
		if patience = giveUp - c.uptime(); patience <= 0 {
			return c.decideWithoutOwner(r, now)
		}
	}
}

func (c *Cluster) askOwner(owner *link, r *meter.Request, now int64, hops int, patience time.Duration) (meter.Decision, outcome) {
	switch {
	case r.Kind == meter.Refund || r.Kind == meter.Undo:
		c.distrustCopy()
	case r.Kind == meter.Charge && int64(c.uptime()) > c.distrustUntil.Load():
		if decision, denied := c.journal.Table().DenySpent(r, now); denied {
			return decision, decided
		}
	}
	c.metrics.forwarded.Inc()
	return owner.forward(r, hops+1, patience)
}

// distrustCopy stops denials from the local copy for a while, since it may be fuller than the owner's.
func (c *Cluster) distrustCopy() { c.distrustUntil.Store(int64(c.uptime() + refundLag)) }

func (c *Cluster) decideWithoutOwner(r *meter.Request, now int64) (meter.Decision, outcome) {
	c.admitting.RLock()
	defer c.admitting.RUnlock()
	if !c.view.Load().alone {
		c.metrics.ownerless.Inc()
	}
	return c.decideHere(r, now)
}
