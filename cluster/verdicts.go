package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/wait"
)

// This file keeps undecided charges out of handovers. The journal does not say that a charge is
// undecided, so a new owner would take it for usage, and might deny a call because of it.
//
// So a replica waits for the verdicts before it hands counters over. In return, a round that has
// to wait for a handover first undoes its charges, if that is safe. Otherwise each would wait for the
// other until the handover gave up.

// longestVerdictWait keeps a handover well within the time that a stopping replica has.
const longestVerdictWait = 500 * time.Millisecond

// awaitVerdicts returns once no counter that this replica has stopped admitting for has an undecided
// charge. It gives up after c.verdictWait, since a caller may have frozen before its verdict.
func (c *Cluster) awaitVerdicts(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, c.verdictWait)
	defer cancel()
	givenUp := func(key string) bool { return !c.view.Load().Owns(counters.OwnerKey(key)) }
	for c.journal.Table().HasUndecided(givenUp) && wait.Sleep(ctx, shortestPause) {
	}
}

// letGo is called before a round pauses for its open parts. It ends the calls that have all their answers,
// unless they are blocked. For the calls that wait for a handover, it undoes the undecided charges
// and opens those parts again too.
func (r *round) letGo() {
	awaitsHandover := map[*counters.Call]bool{}
	for _, p := range r.open {
		switch {
		case p.ownerLost: // The next owner takes over without a handover.
		case r.hops > 0:
			// The peer that forwarded this part may hold other charges. So the part is sent back, and that peer waits.
			p.call.Err = cmp.Or(p.call.Err, errNoRoute)
		default:
			awaitsHandover[p.call] = true
		}
	}
	r.open = slices.DeleteFunc(r.open, func(p part) bool { return p.call.Err != nil })
	if len(r.open) == 0 {
		return
	}
	r.conclude()
	r.decided = slices.DeleteFunc(r.decided, func(p part) bool {
		if !awaitsHandover[p.call] || !r.canBeChargedAgain(&p) {
			return false
		}
		r.withdraw(&p)
		// Its call may wait in line for a later counter, so this part must not wait for an earlier one.
		p.undecided, p.waitUntil = false, time.Time{}
		r.open = append(r.open, p)
		return true
	})
	r.waiting.Wait()
}

// canBeChargedAgain reports whether a part has undecided charges that are safe to undo and make again.
func (r *round) canBeChargedAgain(p *part) bool {
	g := r.group(p)
	return p.partial && g.CanBeUndone() && !r.mayBeOvertaken(p)
}

// mayBeOvertaken reports whether a handover may overtake a part's verdict, by giving up before it arrives.
// A part is safe for half of the handover's wait. The other half allows for the verdict's travel time.
//
// The new owner would then have the part's charges, and hear of their undoing only later. It could deny
// a second attempt, or take it for a repeat.
func (r *round) mayBeOvertaken(p *part) bool {
	return time.Since(p.dispatched) >= r.c.verdictWait/2
}

// failOvertakenCalls fails the blocked calls whose charges have gone to a new owner without their
// verdict. A blocked call undoes its charges and makes them again, which is not safe for these.
func (r *round) failOvertakenCalls(isOpen map[*counters.Call]bool) {
	v := r.c.view.Load()
	hasMoved := func(p *part) bool {
		return slices.ContainsFunc(r.requests[p.from:p.to], func(request counters.Request) bool {
			return v.link(v.Owner(counters.OwnerKey(request.Key))) != p.link
		})
	}
	for i := range r.decided {
		p := &r.decided[i]
		if !p.partial || isOpen[p.call] || !isBlocked(p.call) {
			continue
		}
		if g := r.group(p); g.CanBeUndone() && r.mayBeOvertaken(p) && hasMoved(p) {
			p.call.Err = counters.ErrOverloaded
		}
	}
}
