package cluster

import (
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"example.com/rlsd/cluster/ownership"
	"example.com/rlsd/internal/counters"
)

// A client that keeps calling with its quota spent should not cost a hop each time. So once
// an owner has denied such a flood for a while, this replica denies it from its own copy.
// The verdict is the owner's. The answer's other figures may be as old as the journal's lag.

const (
	// journalLag is how long a refund may take to come through the journal.
	journalLag = time.Second
	// floodDenials is how often an owner must deny for a spent counter before the copy does.
	floodDenials = 16
	// floodSeconds is how long the copy then denies, at most, before the owner is asked again.
	floodSeconds = 10

	trustSlots = 1024
)

// copyTrust says when the local copy may deny. Keys share slots by their hash, which at worst costs a needless hop.
type copyTrust struct {
	// Until these uptimes the copy may lack a refund, and so be fuller than the owner's counter.
	allStaleUntil atomic.Int64
	staleUntil    [trustSlots]atomic.Int64 // by owner key

	floods [trustSlots]flood
}

// flood counts the denials for one spent counter.
type flood struct {
	hash    atomic.Uint64
	denials atomic.Int64
	// spentUntil is the second until which, by its owner's last answer, the counter has nothing
	// remaining. A full copy does not prove that, because the journal also brings undecided charges,
	// which may be undone.
	spentUntil atomic.Int64
}

func (c *Cluster) distrustCopy() { c.trust.allStaleUntil.Store(int64(c.uptime() + journalLag)) }

func (c *Cluster) distrustCounters(ownerKeyHash uint64) {
	c.trust.staleUntil[ownerKeyHash%trustSlots].Store(int64(c.uptime() + journalLag))
}

// noteDenial is given each call that its owners have denied. It counts the denials of each spent
// counter, to recognise a flood.
func (c *Cluster) noteDenial(call *counters.Call, now int64) {
	for i := range call.Requests {
		r, d := &call.Requests[i], &call.Decisions[i]
		if d.Wait <= 1 || r.Limits[d.Binding].Remaining(d.Usage[d.Binding].Used) > 0 {
			continue
		}
		hash := xxhash.Sum64String(r.Key)
		f := &c.trust.floods[hash%trustSlots]
		if f.hash.Swap(hash) != hash || now > f.spentUntil.Load()+floodSeconds {
			f.denials.Store(0)
		}
		f.denials.Add(1)
		f.spentUntil.Store(now + min(d.Wait-1, floodSeconds))
	}
}

func (c *Cluster) copyMayDeny(key string, now int64) bool {
	hash := xxhash.Sum64String(key)
	f := &c.trust.floods[hash%trustSlots]
	if f.denials.Load() < floodDenials || f.hash.Load() != hash || now >= f.spentUntil.Load() {
		return false
	}
	staleUntil := c.trust.staleUntil[xxhash.Sum64String(counters.OwnerKey(key))%trustSlots].Load()
	return int64(c.uptime()) > max(c.trust.allStaleUntil.Load(), staleUntil)
}

// announceReopening is called before a request gives quota back. If the counter is
// spent, the peers' copies may be too, and must stop denying for it.
func (c *Cluster) announceReopening(r *counters.Request, now int64) {
	if c.view.Load().alone {
		return
	}
	look := counters.Request{Key: r.Key, Limits: r.Limits, Periods: r.Periods, Kind: counters.Look, Cost: 1}
	// A reset does not know the limits, and so cannot tell.
	if r.Kind == counters.Reset || c.journal.Table().Decide(&look, now).Wait > 1 {
		c.service.Reopen(xxhash.Sum64String(counters.OwnerKey(r.Key)))
	}
}

// denyFromCopy denies a call with no hop if it is part of a flood, and one of its counters is spent in this replica's copy too.
func (c *Cluster) denyFromCopy(call *counters.Call, now int64) bool {
	if c.view.Load().Role == ownership.Starting {
		return false
	}
	table, spent := c.journal.Table(), -1
	for i := range call.Requests {
		switch r := &call.Requests[i]; {
		case r.Kind != counters.Charge && r.Kind != counters.Reserve:
			return false // a look wants the exact count, and the other kinds may apply even to a denied call
		case spent < 0 && r.Mode == counters.Enforce && c.copyMayDeny(r.Key, now):
			if d, denied := table.DenySpent(r, now); denied {
				call.Decisions[i], spent = d, i
			}
		}
	}
	if spent < 0 {
		return false
	}
	for i, r := range call.Requests {
		if i == spent {
			continue
		}
		if r.Kind == counters.Reserve {
			r.Cost = min(r.Cost, 1) // unlike a look, it may pass with an estimate above the limit
		}
		r.Kind = counters.Look
		call.Decisions[i] = table.Decide(&r, now)
	}
	return true
}
