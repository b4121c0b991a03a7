package meter

import (
	"hash/maphash"
	"math"
	"sync/atomic"
)

// MaxAccountBytes is the longest id that a table takes.
const MaxAccountBytes = 256

const shardCount = 256

// Table holds a counter for every account that has usage. It is safe for
// concurrent use, and keeps its own copy of each id.
type Table struct {
	seed     maphash.Seed
	size     atomic.Int64
	capacity atomic.Int64
	shards   [shardCount]shard
}

// NewTable returns an empty table with no cap on its size.
func NewTable() *Table {
	t := &Table{seed: maphash.MakeSeed()}
	t.capacity.Store(math.MaxInt64)
	return t
}

// Len is the number of counters.
func (t *Table) Len() int { return int(t.size.Load()) }

// SetCapacity sets the size from which Decide makes no counter for an unregistered account.
func (t *Table) SetCapacity(counters int) { t.capacity.Store(int64(counters)) }

// lock returns the account's shard, locked, and its counter if it has one.
func (t *Table) lock(account string) (*shard, *counter, uint32) {
	hash := maphash.String(t.seed, account)
	s := &t.shards[hash>>32%shardCount]
	s.mu.Lock()
	return s, s.find(account, uint32(hash)), uint32(hash)
}

// Decide answers a request, and keeps any change for Drain. It reports false,
// and changes nothing, when the account needs a counter and the table is full.
func (t *Table) Decide(r *Request, now int64) (Decision, bool) {
	s, c, hash := t.lock(r.Account)
	defer s.mu.Unlock()
	if c == nil {
		if !r.Registered && t.size.Load() >= t.capacity.Load() {
			return Decision{}, false
		}
		if r.Kind != Charge {
			c = &counter{}
		} else {
			c = s.insert(r.Account, counter{hash: hash})
			t.size.Add(1)
		}
	}
	u := s.usage(c, now)

	var waits [Windows]int64
	cost := min(r.Cost, MaxCost)
	switch r.Kind {
	case Charge, Look:
		waits = u.waits(r.Limits, cost, now)
		if r.Kind == Charge && waits == [Windows]int64{} {
			s.change(c, c.latest, cost)
		}
	case Refund:
		for _, refund := range u.refunds(r.Cost) {
			s.change(c, refund.Second, refund.Amount)
		}
	case Undo:
		if !c.idle() {
			s.change(c, min(r.Second, c.latest), -cost)
		}
	}
	u = s.usage(c, now)
	decision := u.describe(r.Limits, waits, now)
	if r.Kind == Charge {
		c.note(r.Limits, decision)
	}
	return decision, true
}

// DenySpent denies a Charge if some window has nothing left, and otherwise
// does nothing. A stale copy of a counter may answer this way: the original
// cannot have admitted anything since it too was that full.
func (t *Table) DenySpent(r *Request, now int64) (Decision, bool) {
	s, c, _ := t.lock(r.Account)
	defer s.mu.Unlock()
	if c == nil {
		return Decision{}, false
	}
	u := s.usage(c, now)
	if !r.Limits.spent(&u) {
		return Decision{}, false
	}
	decision := u.describe(r.Limits, u.waits(r.Limits, min(r.Cost, MaxCost), now), now)
	c.note(r.Limits, decision)
	return decision, true
}

func (c *counter) note(limits Limits, decision Decision) {
	c.near = limits.near(decision)
	if !decision.Allowed && c.denied < math.MaxUint32 {
		c.denied++
	}
}

// Add applies a change that was decided elsewhere. Drain does not return it.
func (t *Table) Add(delta Delta) {
	s, c, hash := t.lock(delta.Account)
	defer s.mu.Unlock()
	if c == nil {
		c = s.insert(delta.Account, counter{hash: hash})
		t.size.Add(1)
	}
	s.add(c, delta.Second, delta.Amount)
}

// Drain appends the changes that Decide has made since the last Drain.
func (t *Table) Drain(into []Delta) []Delta {
	t.eachShard(func(s *shard) {
		into = append(into, s.pending...)
		clear(s.pending)
		s.pending = s.pending[:0]
	})
	return into
}

// Export passes on the fewest deltas that add up to the table as of now, a few
// thousand at a time. The slice is reused, and no lock is held during visit.
func (t *Table) Export(now int64, visit func([]Delta)) {
	var deltas []Delta
	for i := range t.shards {
		s := &t.shards[i]
		s.mu.Lock()
		for j := range s.counters {
			c := &s.counters[j]
			u := s.usage(c, now)
			deltas = u.parts(deltas, s.id(c))
		}
		s.mu.Unlock()
		visit(deltas)
		deltas = deltas[:0]
	}
}

// Sweep frees what has expired. It counts the recently active accounts that
// were near a limit when last decided here, and that include accepts.
func (t *Table) Sweep(now int64, include func(account string) bool) (near int) {
	t.eachShard(func(s *shard) {
		var idle, buckets int
		for i := range s.counters {
			c := &s.counters[i]
			if c.near && include(s.id(c)) {
				near++
			}
			if len(s.usage(c, now).buckets) == 0 {
				c.near = false
			}
			if buckets += c.neededRoom(); c.idle() {
				idle++
			}
		}
		if idle > 0 {
			s.dropIdle()
			t.size.Add(int64(-idle))
		}
		if cap(s.buckets) > buckets*3/2 {
			s.packBuckets(buckets)
		}
	})
	return near
}

func (t *Table) eachShard(visit func(*shard)) {
	for i := range t.shards {
		s := &t.shards[i]
		s.mu.Lock()
		visit(s)
		s.mu.Unlock()
	}
}
