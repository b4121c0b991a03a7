package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"example.com/rlsd/cluster/ownership"
	"example.com/rlsd/cluster/peer"
	"example.com/rlsd/internal/meter"
)

const (
	// longestWait is how long a call with no deadline waits for a slow owner.
	longestWait = 5 * time.Second
	// While ownership is changing, a call tries again after a pause that doubles between these.
	shortestPause, longestPause = 2 * time.Millisecond, 32 * time.Millisecond
)

// errNoRoute means that a call may not be forwarded again, and has not reached its owner.
var errNoRoute = errors.New("the replicas disagree about a counter's owner")

// expiry is when a call must stop waiting for its owners, to be answered in time.
func (c *Cluster) expiry(ctx context.Context) time.Time {
	now, wait := time.Now(), max(longestWait, c.config.PeerTimeout+2*ownership.TickEvery)
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, deadline.Sub(now)*3/4)
	}
	return now.Add(wait)
}

// round takes some calls to their counters' owners. It splits each call into one
// part for each owner and sends all the parts at once. A part that is sent back
// is split again by the view of that moment.
type round struct {
	c      *Cluster
	hops   int // how often the calls have been forwarded already
	expiry time.Time
	calls  []*meter.Call

	// These have one place for each counter. Each part's counters lie side by side.
	requests  []meter.Request
	decisions []meter.Decision
	places    []place

	view                *view // the oldest that the open parts were placed by
	open, sent, decided []part
	waiting             sync.WaitGroup
	inDoubt             bool // a part went to an owner that did not answer
}

type place struct {
	position int // in the call's Requests
	owner    int // among the view's candidates
}

// part is those counters of a call that go to the same owner.
type part struct {
	call     *meter.Call
	from, to int
	whole    bool
	// ownerLost lets the local copy decide if the next owner does not in time.
	ownerLost bool
	// These are nil for a part that was decided here.
	link    *peer.Link
	forward *peer.Forward
}

// newRound has room for that many counters. Forwards point into it, so it must not grow.
func (c *Cluster) newRound(counters, hops int, expiry time.Time) *round {
	r := c.rounds.Get().(*round)
	r.hops, r.expiry, r.view, r.inDoubt = hops, expiry, c.view.Load(), false
	r.requests, r.decisions = slices.Grow(r.requests[:0], counters), slices.Grow(r.decisions[:0], counters)[:counters]
	r.calls, r.places, r.open, r.decided = r.calls[:0], r.places[:0], r.open[:0], r.decided[:0]
	return r
}

// add starts a call on its way. If it repeats an earlier one, its refunds and late costs are left out.
// Unless it is whole, it is a peer's part of a larger call.
func (r *round) add(call *meter.Call, whole, repeat bool, now int64) {
	if r.calls = append(r.calls, call); call.Err != nil {
		return
	}
	from := len(r.requests)
	r.requests = append(r.requests, call.Requests...)
	for i := range call.Requests {
		r.places = append(r.places, place{position: i})
		if request := &r.requests[from+i]; repeat && (request.Kind == meter.Refund || request.Kind == meter.ChargeLate) {
			onlyLook(request)
		}
	}
	r.split(part{call: call, from: from, to: len(r.requests), whole: whole}, now)
}

// onlyLook turns a request that must not apply twice into one that changes and denies nothing.
func onlyLook(r *meter.Request) { r.Kind, r.Mode, r.Cost = meter.Look, meter.Shadow, 0 }

// split sorts a part's counters by owner, and dispatches each run of them.
func (r *round) split(p part, now int64) {
	v := r.c.view.Load()
	if v.Role == ownership.Starting || v.Role == ownership.Left && len(v.Candidates) == 0 {
		p.call.Err = meter.ErrUnavailable
		return
	}
	for i := p.from; i < p.to; i++ {
		r.places[i].owner = v.Owner(meter.OwnerKey(r.requests[i].Key))
	}
	for run := p; run.from < p.to; run.from = run.to {
		owner := r.places[run.from].owner
		run.to = run.from + 1
		for i := run.to; i < p.to && run.to-run.from < peer.MaxCounters; i++ {
			if r.places[i].owner == owner {
				r.requests[i], r.requests[run.to] = r.requests[run.to], r.requests[i]
				r.places[i], r.places[run.to] = r.places[run.to], r.places[i]
				run.to++
			}
		}
		run.whole = p.whole && run.to-run.from == p.to-p.from
		r.dispatch(run, v, owner, now)
	}
}

func (r *round) dispatch(p part, v *view, owner int, now int64) {
	requests, decisions := r.requests[p.from:p.to], r.decisions[p.from:p.to]
	p.link, p.forward = v.link(owner), nil
	switch {
	case owner < 0 && v.Role == ownership.Standby:
		r.decideWithoutOwner(p)
	case p.link == nil && r.c.decideAsOwner(requests, decisions, now, p.whole):
		r.decided = append(r.decided, p)
	case p.link == nil:
		r.open = append(r.open, p) // a handover is under way
	case r.hops == peer.MaxHops:
		p.call.Err = errNoRoute
	default:
		p.forward = &peer.Forward{Group: peer.Group{Requests: requests, Decisions: decisions, Whole: p.whole, Hops: r.hops + 1, Expiry: r.expiry}}
		p.link.Send(p.forward, &r.waiting)
		r.sent = append(r.sent, p)
	}
}

func (r *round) decideWithoutOwner(p part) {
	p.link, p.forward = nil, nil
	r.c.decideWithoutOwner(r.requests[p.from:p.to], r.decisions[p.from:p.to], r.c.config.Now().Unix(), p.whole)
	r.decided = append(r.decided, p)
}

// await returns once every part is decided, or its call has failed.
func (r *round) await(ctx context.Context) {
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		r.c.metrics.forwarded.Add(float64(len(r.sent)))
		r.waiting.Wait()
		for _, p := range r.sent {
			r.receive(p)
		}
		if r.sent = r.sent[:0]; len(r.open) == 0 {
			return
		}

		select {
		case <-r.view.changed:
		case <-time.After(min(pause, time.Until(r.expiry))):
		case <-ctx.Done():
		}
		open, now, expired := r.open, r.c.config.Now().Unix(), time.Now().After(r.expiry)
		r.open, r.view = nil, r.c.view.Load()
		for _, p := range open {
			switch p.call.Err = cmp.Or(p.call.Err, ctx.Err()); {
			case p.call.Err != nil:
			case expired:
				r.giveUp(p)
			default:
				r.split(p, now)
			}
		}
	}
}

func (r *round) receive(p part) {
	switch p.forward.Outcome {
	case peer.Decided:
		r.decided = append(r.decided, p)
	case peer.Overloaded:
		r.dropRefunds(p)
		p.ownerLost = p.ownerLost || r.c.stoppedAnswering(p.link)
		r.giveUp(p)
	case peer.Lost:
		r.dropRefunds(p)
		p.ownerLost = true
		r.open = append(r.open, p)
	default:
		r.open = append(r.open, p)
	}
}

// dropRefunds is for a part that its owner may have applied. Charges can be taken
// back and made again elsewhere, but a second refund would be quota for nothing.
func (r *round) dropRefunds(p part) {
	r.inDoubt = true
	for i := p.from; i < p.to; i++ {
		switch request := &r.requests[i]; request.Kind {
		case meter.Refund, meter.Undo:
			onlyLook(request)
		case meter.Reset:
			p.call.Err = meter.ErrUnavailable // whoever asked for it can look, and ask again
		}
	}
}

// stoppedAnswering tells a silent owner from a slow one, when a call cannot wait for the peer timeout.
func (c *Cluster) stoppedAnswering(link *peer.Link) bool {
	return link.Silence() >= min(c.config.PeerTimeout, DefaultPeerTimeout)-2*ownership.TickEvery
}

// giveUp ends a part whose time is up. A lone replica has no other owner to wait for.
func (r *round) giveUp(p part) {
	switch {
	case p.call.Err != nil:
	case p.ownerLost, r.c.view.Load().alone:
		r.decideWithoutOwner(p)
	default:
		p.call.Err = meter.ErrOverloaded
	}
}
