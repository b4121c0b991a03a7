package cluster

import (
	"time"

	"example.com/rlsd/cluster/peer"
	"example.com/rlsd/internal/counters"
)

// This file is what a replica does to its own table, for its own calls and for its peers'.

// decideAsOwner decides only if this replica may admit for all the counters right now.
func (c *Cluster) decideAsOwner(g *peer.Group, now int64) bool {
	if g.Partial && g.WaitUntil.IsZero() && c.waitlist.hasAny(g.Requests) {
		c.sendToTheBack(g, now)
		return true
	}
	c.admitting.RLock()
	defer c.admitting.RUnlock()
	v := c.view.Load()
	for i := range g.Requests {
		if !v.Owns(counters.OwnerKey(g.Requests[i].Key)) {
			return false
		}
	}
	if c.wasFrozen() {
		return false
	}
	c.decideHere(g, now)
	return true
}

// decideLocally decides a group on this replica, and reports whether it could. Normally the replica
// must own the counters. With ownerless set, no owner answers, and the replica decides from its copy.
func (c *Cluster) decideLocally(g *peer.Group, ownerless bool, now int64) bool {
	if !ownerless {
		return c.decideAsOwner(g, now)
	}
	c.admitting.RLock()
	defer c.admitting.RUnlock()
	if !c.view.Load().alone {
		c.metrics.ownerless.Inc()
	}
	c.decideHere(g, now)
	return true
}

// decideHere is called with c.admitting held.
func (c *Cluster) decideHere(g *peer.Group, now int64) {
	for i := range g.Requests {
		if r := &g.Requests[i]; !r.Kind.CanBeDenied() && r.Kind != counters.ChargeLate {
			c.announceReopening(r, now)
		}
	}
	switch table := c.journal.Table(); {
	case !g.WaitUntil.IsZero() && !time.Now().Before(g.WaitUntil):
		table.DecideGroupNow(g.Requests, g.Decisions, now, !g.Partial)
	case len(g.Requests) == 1 && !g.Partial:
		g.Decisions[0] = table.Decide(&g.Requests[0], now)
	default:
		table.DecideGroup(g.Requests, g.Decisions, now, !g.Partial)
	}
	if g.Partial && g.CanBeUndone() {
		g.Undecided = true
		c.undecided.Add(1)
	}
}

// sendToTheBack answers a group as blocked, because other calls are waiting for one of
// its counters. If new undecided charges could keep coming, those calls might wait in vain.
func (c *Cluster) sendToTheBack(g *peer.Group, now int64) {
	for i, r := range g.Requests {
		r.Kind, r.Cost = counters.Look, 0
		d := c.journal.Table().Decide(&r, now)
		d.Allowed, d.Blocked, d.Wait = false, true, 1
		g.Decisions[i] = d
	}
}

// concludeHere keeps or undoes what decideHere charged. This replica need not own the
// counters any more, since the journal's deltas add up whoever writes them.
func (c *Cluster) concludeHere(g *peer.Group, keep bool) {
	if keep && !g.Undecided {
		return
	}
	now := c.config.Now().Unix()
	if !g.Undecided {
		c.undoHere(g, now)
		return
	}
	c.admitting.RLock()
	c.journal.Table().Conclude(g.Requests, g.Decisions, keep, now)
	c.admitting.RUnlock()
	g.Undecided = false
	c.undecided.Add(-1)
	c.waitlist.serve(g.Requests)
}

func (c *Cluster) undoHere(g *peer.Group, now int64) {
	var undos []counters.Request
	for i := range g.Requests {
		if g.Undoes(i) {
			undos = append(undos, g.Requests[i].Undoing(&g.Decisions[i]))
		}
	}
	c.admitting.RLock()
	defer c.admitting.RUnlock()
	c.decideHere(&peer.Group{Requests: undos, Decisions: make([]counters.Decision, len(undos))}, now)
}

// Undecided is how many calls have charges on this replica that await their verdict.
func (c *Cluster) Undecided() int { return int(c.undecided.Load()) }
