package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sort"
	"sync"
	"time"

	"example.com/rlsd/cluster/ownership"
	"example.com/rlsd/cluster/peer"
	"example.com/rlsd/internal/counters"
)

const (
	// longestWait is how long a call with no deadline waits for a slow owner.
	longestWait = 5 * time.Second
	// While ownership is changing, a call tries again after a pause that doubles between these.
	shortestPause, longestPause = 2 * time.Millisecond, 32 * time.Millisecond
)

// errNoRoute means that a forwarded call has not reached an owner that admits, and must go back to its caller.
var errNoRoute = errors.New("the replicas disagree about a counter's owner")

// unavailable is a cause of failure that counts as counters.ErrUnavailable.
type unavailable string

const errNotUnderstood unavailable = "the counter's owner runs an earlier release of rlsd, which cannot decide this call; finish the upgrade"

func (u unavailable) Error() string        { return string(u) }
func (u unavailable) Is(target error) bool { return target == counters.ErrUnavailable }

// round takes some calls to their counters' owners. It splits each call into one part
// for each owner and sends all the parts at once. A part that is sent back is split
// again by the view of that moment. See conclude.go for what follows the owners' answers.
type round struct {
	c    *Cluster
	ctx  context.Context
	hops int // how often the calls have been forwarded already
	// The calls wait for other calls' undecided charges until waitUntil, and for their owners until expiry.
	waitUntil, expiry time.Time
	// calls has the requests that can be denied, of each call that has no verdict yet.
	calls []part

	// These have one place for each request. Each part's requests lie side by side.
	requests  []counters.Request
	decisions []counters.Decision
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

// part is those requests of a call that go to the same owner.
//
// Refunds, late costs and the like apply whatever the call's verdict, so they never
// share a part with requests that can be denied. That lets a call try those again alone.
type part struct {
	call     *counters.Call
	from, to int
	deniable bool
	// These are as in peer.Group.
	partial, undecided bool
	waitUntil          time.Time
	// dispatched is when a partial part was last sent to its owner.
	dispatched time.Time
	// ownerLost says that an owner stopped answering for this part. If the next owner does not answer
	// in time either, the local copy decides.
	ownerLost bool
	// These are nil for a part that was decided here.
	link    *peer.Link
	forward *peer.Forward
}

// newRound has space for that many requests. Forwards point into it, so it must not grow.
func (c *Cluster) newRound(ctx context.Context, requests int) *round {
	now, wait := time.Now(), max(longestWait, c.config.PeerTimeout+2*ownership.TickEvery)
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, deadline.Sub(now)*3/4) // the rest of the time is for answering
	}
	r := c.rounds.Get().(*round)
	r.ctx, r.hops, r.waitUntil, r.expiry, r.view, r.inDoubt = ctx, 0, now.Add(wait/2), now.Add(wait), c.view.Load(), false
	r.requests, r.decisions = slices.Grow(r.requests[:0], requests), slices.Grow(r.decisions[:0], requests)[:requests]
	r.calls, r.places, r.open, r.decided = r.calls[:0], r.places[:0], r.open[:0], r.decided[:0]
	return r
}

// add starts a call on its way. If it is partial, it is a peer's part of a larger call.
func (r *round) add(call *counters.Call, partial bool, now int64) {
	r.split(r.take(call, partial, now), now)
}

// take copies a call's requests into the round. It sends those that cannot be denied on their way at
// once. It returns the others as one part, for the caller to send.
func (r *round) take(call *counters.Call, partial bool, now int64) part {
	gather := func(deniable bool) part {
		from := len(r.requests)
		for i := range call.Requests {
			if call.Requests[i].Kind.CanBeDenied() == deniable {
				r.requests, r.places = append(r.requests, call.Requests[i]), append(r.places, place{position: i})
			}
		}
		return part{call: call, from: from, to: len(r.requests), deniable: deniable, partial: partial && deniable}
	}
	deniable := gather(true)
	if deniable.to-deniable.from < len(call.Requests) {
		// The call also has a request that cannot be denied. That one always fits, and may be the one
		// AnyOf request that admits the call. So the other requests are not the whole call.
		deniable.partial = true
		r.split(gather(false), now)
	}
	r.calls = append(r.calls, deniable)
	return deniable
}

// split sorts a part's requests by owner, and dispatches each owner's as a part of their own.
func (r *round) split(p part, now int64) {
	v := r.c.view.Load()
	if v.Role == ownership.Starting || v.Role == ownership.Left && len(v.Candidates) == 0 {
		p.call.Err = counters.ErrUnavailable
		return
	}
	if !p.deniable && p.to-p.from > 1 {
		sort.Stable(inSharedOrder{r, p.from, p.to})
	}
	for i := p.from; i < p.to; i++ {
		r.places[i].owner = v.Owner(counters.OwnerKey(r.requests[i].Key))
	}
	for from := p.from; from < p.to; {
		owner, to := r.places[from].owner, from+1
		for i := to; i < p.to && to-from < peer.MaxCounters; i++ {
			if r.travelTogether(&p, from, i) {
				r.swap(i, to)
				to++
			} else if !p.deniable {
				break // These are sorted, so no later one travels with this one.
			}
		}
		r.dispatch(p.piece(from, to), v, owner, now)
		from = to
	}
}

// travelTogether reports whether two of a part's requests go to their owner as one.
//
// A refund cannot be undone, so a peer must never have to send a part back after it has applied some of it.
// Requests that cannot be denied therefore travel together only if they have the same owner key,
// which gives them the same owner in every view.
func (r *round) travelTogether(p *part, i, j int) bool {
	if p.deniable {
		return r.places[i].owner == r.places[j].owner
	}
	return counters.OwnerKey(r.requests[i].Key) == counters.OwnerKey(r.requests[j].Key)
}

func (r *round) swap(i, j int) {
	r.requests[i], r.requests[j] = r.requests[j], r.requests[i]
	r.places[i], r.places[j] = r.places[j], r.places[i]
}

// piece is a part with only some of p's requests.
func (p part) piece(from, to int) part {
	p.partial = p.partial || p.deniable && to-from < p.to-p.from
	p.from, p.to = from, to
	return p
}

func (r *round) group(p *part) peer.Group {
	return peer.Group{
		Requests: r.requests[p.from:p.to], Decisions: r.decisions[p.from:p.to],
		Partial: p.partial, Undecided: p.undecided, Hops: r.hops + 1, Expiry: r.expiry, WaitUntil: p.waitUntil,
	}
}

func (r *round) dispatch(p part, v *view, owner int, now int64) {
	p.link, p.forward = v.link(owner), nil
	if p.partial {
		p.dispatched = time.Now()
	}
	switch {
	case p.link == nil:
		r.decideHere(p, owner < 0 && v.Role == ownership.Standby, now)
	case r.hops == peer.MaxHops:
		p.call.Err = errNoRoute
	default:
		p.forward = &peer.Forward{Group: r.group(&p)}
		p.link.Send(p.forward, &r.waiting)
		r.sent = append(r.sent, p)
	}
}

// decideHere decides a part as its owner, or with ownerless from this replica's copy.
func (r *round) decideHere(p part, ownerless bool, now int64) {
	var decided bool
	if p.waitUntil.IsZero() {
		g := r.group(&p)
		decided = r.c.decideLocally(&g, ownerless, now)
		p.undecided = g.Undecided
	} else {
		g := new(r.group(&p))
		decided = r.c.waitlist.await(g, func() bool { return r.c.decideLocally(g, ownerless, r.c.config.Now().Unix()) })
		p.undecided = g.Undecided
	}
	p.link, p.forward = nil, nil
	if decided {
		r.decided = append(r.decided, p)
	} else {
		r.open = append(r.open, p) // a handover is under way
	}
}

// await returns once every part is decided, or its call has failed.
func (r *round) await() {
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		r.c.metrics.forwarded.Add(float64(len(r.sent)))
		r.waiting.Wait()
		for _, p := range r.sent {
			r.receive(p)
		}
		r.sent = r.sent[:0]
		if len(r.open) > 0 {
			r.letGo()
		}
		if len(r.open) == 0 {
			return
		}

		select {
		case <-r.view.changed:
		case <-time.After(min(pause, time.Until(r.expiry))):
		}
		open, now, expired := r.open, r.c.config.Now().Unix(), time.Now().After(r.expiry)
		r.open, r.view = nil, r.c.view.Load()
		for _, p := range open {
			p.call.Err = cmp.Or(p.call.Err, callerGone(r.ctx, p.call))
			switch {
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
	switch p.forward.Result {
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
	case peer.NotUnderstood:
		p.call.Err = errNotUnderstood
	default:
		r.open = append(r.open, p)
	}
}

// dropRefunds is for a part whose owner did not answer, and so may or may not have applied it. A
// charge can be undone there and made again elsewhere, and a request with a Once applies only once. A
// refund with no Once has neither protection, and applying it twice would give quota away. So it is
// turned into a look.
func (r *round) dropRefunds(p part) {
	r.inDoubt = true
	for i := p.from; i < p.to; i++ {
		switch request := &r.requests[i]; {
		case request.Kind == counters.Reset:
			p.call.Err = counters.ErrUnavailable // whoever asked for it can look, and ask again
		case !p.deniable && request.Kind != counters.ChargeLate && request.Once.ID == 0:
			request.Kind, request.Cost = counters.Look, 0
		}
	}
}

// stoppedAnswering tells a silent owner from a slow one, when a call cannot wait for the peer timeout.
func (c *Cluster) stoppedAnswering(link *peer.Link) bool {
	return link.Silence() >= silenceOfLostOwner(c.config.PeerTimeout)
}

// silenceOfLostOwner is three quarters of the peer timeout, because a call waits for that share of
// its deadline. So a call whose deadline is above the peer timeout outlasts a frozen owner. A
// longer timeout makes the replica more patient, but it never waits for more than peer.LongestBacklog.
func silenceOfLostOwner(peerTimeout time.Duration) time.Duration {
	return min(peerTimeout*3/4, peer.LongestBacklog)
}

// giveUp ends a part whose time is up. A lone replica has no other owner to wait for.
func (r *round) giveUp(p part) {
	switch {
	case p.call.Err != nil:
	case p.ownerLost, r.c.view.Load().alone:
		r.decideHere(p, true, r.c.config.Now().Unix())
	default:
		p.call.Err = counters.ErrOverloaded
	}
}
