package cluster

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"time"

	"example.com/rlsd/internal/counters"
)

// A call with several owners is charged at each before any knows the verdict. Until they
// hear it, those charges are undecided, and may block other calls.
//
// A call's first attempt never waits. If it is blocked, the call undoes its own charges
// and goes to its counters in turn, in an order that all calls share. So a call that waits
// holds only counters that come before the one that it wants, and no two wait for each other.

// finish takes every call to its verdict, and ends the round.
func (r *round) finish() {
	r.await()
	for r.conclude(); len(r.calls) > 0; r.conclude() {
		r.goInTurn(r.calls[0])
		r.conclude()
		// In a batch, the charges that blocked the other calls were often the batch's own, and are gone now.
		now, late := r.c.config.Now().Unix(), time.Now().After(r.waitUntil)
		for _, p := range r.calls {
			if late {
				p.waitUntil = r.waitUntil
			}
			r.split(p, now)
		}
		r.await()
	}
	r.close()
}

// goInTurn asks for a part's counters in the shared order, and waits for each. Those that
// are next to each other and have the same owner are asked for together.
func (r *round) goInTurn(p part) {
	p.waitUntil = r.waitUntil
	sort.Sort(inSharedOrder{r, p.from, p.to})
	for from := p.from; from < p.to && p.call.Err == nil; {
		v, to := r.c.view.Load(), from+1
		ownerAt := func(i int) int { return v.Owner(counters.OwnerKey(r.requests[i].Key)) }
		for to < p.to && ownerAt(to) == ownerAt(from) {
			to++
		}
		r.split(p.piece(from, to), r.c.config.Now().Unix())
		r.await()
		from = to
	}
}

// inSharedOrder sorts some of a round's requests by owner key, and then by key.
type inSharedOrder struct {
	round    *round
	from, to int
}

func (s inSharedOrder) Len() int      { return s.to - s.from }
func (s inSharedOrder) Swap(i, j int) { s.round.swap(s.from+i, s.from+j) }
func (s inSharedOrder) Less(i, j int) bool {
	a, b := s.round.requests[s.from+i].Key, s.round.requests[s.from+j].Key
	return cmp.Or(strings.Compare(counters.OwnerKey(a), counters.OwnerKey(b)), strings.Compare(a, b)) < 0
}

// copyDecisions puts each part's decisions in their places in its call.
func (r *round) copyDecisions() {
	for _, p := range r.decided {
		for i := p.from; i < p.to; i++ {
			p.call.Decisions[r.places[i].position] = r.decisions[i]
		}
	}
}

// conclude gives a verdict to each call that has no open part, and tells the owners. The calls that
// are blocked stay in r.calls, with their charges undone. r.sent must be empty, since a part that
// is on its way to an owner is neither open nor decided.
func (r *round) conclude() {
	r.copyDecisions()
	isOpen := map[*counters.Call]bool{}
	for _, p := range r.open {
		isOpen[p.call] = true
	}
	r.failOvertakenCalls(isOpen)
	now := r.c.config.Now().Unix()
	r.calls = slices.DeleteFunc(r.calls, func(p part) bool {
		call := p.call
		if isOpen[call] {
			return false
		}
		call.Err = cmp.Or(call.Err, callerGone(r.ctx, call))
		if isBlocked(call) {
			return false
		}
		call.Denied = call.Err == nil && !counters.Admitted(call.Requests, call.Decisions)
		if call.Denied {
			r.c.noteDenial(call, now)
		}
		return true
	})
	anyBlocked := len(r.calls) > 0
	r.decided = slices.DeleteFunc(r.decided, func(p part) bool {
		if isOpen[p.call] {
			return false
		}
		blocked := anyBlocked && isBlocked(p.call)
		if blocked && !p.deniable {
			return false // it has applied, and is undone only if the call fails in the end
		}
		refused := p.deniable && (blocked || p.call.Denied)
		if p.call.Err == nil && !refused {
			r.concludePart(&p, true)
		} else {
			r.withdraw(&p)
		}
		return true
	})
}

// withdraw undoes a part's charges, at its owner and in its call's decisions.
func (r *round) withdraw(p *part) {
	r.concludePart(p, false)
	for i := p.from; i < p.to; i++ {
		p.call.Decisions[r.places[i].position].Uncharge()
	}
}

func isBlocked(call *counters.Call) bool {
	return call.Err == nil && counters.MustWait(call.Requests, call.Decisions)
}

func (r *round) concludePart(p *part, keep bool) {
	switch {
	case p.link == nil:
		g := r.group(p)
		r.c.concludeHere(&g, keep)
	case keep:
		p.link.Keep(p.forward)
	default:
		p.link.Undo(p.forward, &r.waiting)
	}
}

// close waits until the owners have undone what they must, so that the client's next call does not meet this one's charges.
func (r *round) close() {
	r.waiting.Wait()
	r.ctx = nil
	r.c.rounds.Put(r)
}
