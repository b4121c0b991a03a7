package cluster

import (
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"example.com/rlsd/cluster/ownership"
	"example.com/rlsd/internal/meter"
)

// journalLag is how long a refund may take to come through the journal.
const journalLag = time.Second

// distrust holds the uptimes until which the local copy must not deny, because it
// may lack a refund and so be fuller than the owner's counter. Counters share
// slots by their hash, which at worst costs a needless hop.
type distrust struct {
	all   atomic.Int64
	slots [1024]atomic.Int64
}

func (c *Cluster) distrustCopy() { c.distrust.all.Store(int64(c.uptime() + journalLag)) }

func (c *Cluster) distrustCounter(hash uint64) {
	c.distrust.slot(hash).Store(int64(c.uptime() + journalLag))
}

func (d *distrust) slot(hash uint64) *atomic.Int64 { return &d.slots[hash%uint64(len(d.slots))] }

func (c *Cluster) trustsCopy(key string) bool {
	return int64(c.uptime()) > max(c.distrust.all.Load(), c.distrust.slot(xxhash.Sum64String(key)).Load())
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
		case spent < 0 && (r.Mode == meter.Enforce || len(call.Requests) == 1):
			var denied bool
			if call.Decisions[i], denied = table.DenySpent(r, now); denied && c.trustsCopy(r.Key) {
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
