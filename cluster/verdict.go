package cluster

import (
	"cmp"
	"context"

	"example.com/rlsd/cluster/peer"
	"example.com/rlsd/internal/meter"
)

// copyDecisions puts each part's decisions in their places in its call.
func (r *round) copyDecisions() {
	for _, p := range r.decided {
		for i := p.from; i < p.to; i++ {
			position := r.places[i].position
			d := &p.call.Decisions[position]
			if *d = r.decisions[i]; r.requests[i].Kind != p.call.Requests[position].Kind {
				d.Allowed, d.Wait = true, 0
			}
		}
	}
}

// finish follows await. It reaches each call's verdict, and takes back the charges of
// those that were denied or failed. It returns the keys that denied calls had charged.
func (r *round) finish(ctx context.Context) (takenBack map[*meter.Call][]string) {
	r.copyDecisions()
	for _, call := range r.calls {
		call.Err = cmp.Or(call.Err, callerGone(ctx, call))
		call.Denied = call.Err == nil && !meter.Admitted(call.Requests, call.Decisions)
		if call.Err == nil {
			r.c.noteDenials(call)
		}
	}
	for _, p := range r.decided {
		switch {
		case p.call.Err != nil:
			r.settle(p, peer.TakeBackAll)
		case p.call.Denied:
			r.settle(p, peer.TakeBackCharges)
			takenBack = r.showUncharged(p, takenBack)
		default:
			r.settle(p, peer.Keep)
		}
	}
	r.close()
	return takenBack
}

func (r *round) settle(p part, verdict peer.Verdict) {
	needed := false
	for i := p.from; i < p.to && verdict != peer.Keep; i++ {
		needed = needed || verdict.TakesBack(&r.requests[i], &r.decisions[i])
	}
	switch {
	case p.link == nil && needed:
		r.c.takeBackHere(r.requests[p.from:p.to], r.decisions[p.from:p.to], verdict)
	case needed:
		p.link.Settle(p.forward, verdict, &r.waiting)
	case p.link != nil:
		p.link.Settle(p.forward, peer.Keep, nil)
	}
}

// showUncharged makes a denied call's decisions describe the counters without its cost.
func (r *round) showUncharged(p part, takenBack map[*meter.Call][]string) map[*meter.Call][]string {
	for i := p.from; i < p.to; i++ {
		if d := &p.call.Decisions[r.places[i].position]; d.Charged {
			d.Charged = false
			for w, used := range d.Used {
				d.Used[w] = max(used-min(r.requests[i].Cost, meter.MaxCost), 0)
			}
			if takenBack == nil {
				takenBack = map[*meter.Call][]string{}
			}
			takenBack[p.call] = append(takenBack[p.call], r.requests[i].Key)
		}
	}
	return takenBack
}

// close waits for the take-backs, so that the client's next call does not meet this one's charges.
func (r *round) close() {
	r.waiting.Wait()
	r.c.rounds.Put(r)
}
