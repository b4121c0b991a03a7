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
// So a replica waits for the verdicts before it hands counters over. In return, a call that has
// to wait for a handover holds no charge meanwhile. Otherwise each could wait for the other.

// awaitVerdicts returns once no counter that this replica has stopped admitting for has an undecided
// charge. It gives up after half the peer timeout, since a caller may have frozen before its verdict.
func (c *Cluster) awaitVerdicts(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, c.config.PeerTimeout/2)
	defer cancel()
	givenUp := func(key string) bool { return !c.view.Load().Owns(counters.OwnerKey(key)) }
	for c.journal.Table().HasUndecided(givenUp) && wait.Sleep(ctx, shortestPause) {
	}
}

// letGo is called before a round pauses for its open parts. It undoes the undecided charges of their
// calls, and opens those parts again too.
func (r *round) letGo() {
	pausing := map[*counters.Call]bool{}
	for _, p := range r.open {
		switch {
		case p.ownerLost: // The next owner takes over without a handover.
		case p.partial && r.hops > 0:
			// The call's other charges are in the hands of the peer that forwarded it, so it must do the waiting.
			p.call.Err = cmp.Or(p.call.Err, errNoRoute)
		default:
			pausing[p.call] = true
		}
	}
	r.open = slices.DeleteFunc(r.open, func(p part) bool { return p.call.Err != nil })
	r.decided = slices.DeleteFunc(r.decided, func(p part) bool {
		if g := r.group(&p); !pausing[p.call] || p.call.Err != nil || !p.partial || !g.CanBeUndone() {
			return false
		}
		r.concludePart(&p, false)
		// Its call may wait in line for a later counter, so this part must not wait for an earlier one.
		p.undecided, p.waitUntil = false, time.Time{}
		r.open = append(r.open, p)
		return true
	})
	r.waiting.Wait()
}
