package cluster

import (
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"example.com/rlsd/cluster/ownership"
	"example.com/rlsd/internal/meter"
)

const (
	// journalLag is how long a refund may take to come through the journal.
	journalLag = time.Second
	// denialMemory is how long after an owner's denial the local copy is worth asking.
	denialMemory = 10 * time.Second
)

// copyTrust says, in uptimes, when the local copy may deny. Counters share slots
// by their hash, which at worst costs a needless hop or a needless look.
type copyTrust struct {
	// Until these times the copy may lack a refund, and so be fuller than the owner's counter.
	allStaleUntil atomic.Int64
	staleUntil    [trustSlots]atomic.Int64
	// Few counters are spent, and a look at the copy is a cache miss. So only
	// those that have denied a call lately get one.
	deniedUntil [trustSlots]atomic.Int64
}

const trustSlots = 1024

func (c *Cluster) distrustCopy() { c.trust.allStaleUntil.Store(int64(c.uptime() + journalLag)) }

func (c *Cluster) distrustCounter(hash uint64) {
	c.trust.staleUntil[hash%trustSlots].Store(int64(c.uptime() + journalLag))
}

// noteDenials takes a call that its owners have decided.
func (c *Cluster) noteDenials(call *meter.Call) {
	for i := range call.Requests {
		if !call.Decisions[i].Allowed {
			c.trust.deniedUntil[xxhash.Sum64String(call.Requests[i].Key)%trustSlots].Store(int64(c.uptime() + denialMemory))
		}
	}
}

func (c *Cluster) copyMayDeny(key string) bool {
	slot := xxhash.Sum64String(key) % trustSlots
	deniedUntil := c.trust.deniedUntil[slot].Load()
	if deniedUntil == 0 {
		return false
	}
	now := int64(c.uptime())
	return now < deniedUntil && now > max(c.trust.allStaleUntil.Load(), c.trust.staleUntil[slot].Load())
}

// announceRoom is called before a request gives quota back. If the counter is
// spent, the peers' copies may be too, and must stop denying for it.
func (c *Cluster) announceRoom(r meter.Request, now int64) {
	reset := r.Kind == meter.Reset // it does not know the limits
	r.Kind, r.Cost = meter.Charge, 1
	if _, spent := c.journal.Table().DenySpent(&r, now); spent || reset {
		c.service.Reopen(xxhash.Sum64String(r.Key))
	}
}

// denyFromCopy denies a call with no hop if one of its counters is spent even in
// this replica's copy. The answer describes its other counters by the copy too.
func (c *Cluster) denyFromCopy(call *meter.Call, now int64) bool {
	if c.view.Load().Role == ownership.Starting {
		return false
	}
	table, spent := c.journal.Table(), -1
	for i := range call.Requests {
		switch r := &call.Requests[i]; {
		case !r.Kind.Charges():
			return false // a look wants the exact count, and the other kinds apply even to a denied call
		case spent < 0 && (r.Mode == meter.Enforce || len(call.Requests) == 1) && c.copyMayDeny(r.Key):
			var denied bool
			if call.Decisions[i], denied = table.DenySpent(r, now); denied {
				spent = i
			}
		}
	}
	if spent < 0 {
		return false
	}
	for i, r := range call.Requests {
		if r.Kind = meter.Look; i != spent {
			call.Decisions[i] = table.Decide(&r, now)
		}
	}
	return true
}
