package meter

import (
	"hash/maphash"
	"sync/atomic"

	"example.com/rlsd/internal/flatmap"
)

const shardsOfAKind = 256

// Table holds a counter for every key that has usage, within its Room. It is safe
// for concurrent use. Accounts and rules have separate shards, so that a flood on
// a rule does not even make an account wait for a lock.
type Table struct {
	seed    maphash.Seed
	room    Room
	rewound atomic.Bool
	shards  [2 * shardsOfAKind]shard
}

// NewTable returns an empty table.
func NewTable(room Room) *Table {
	t := &Table{seed: maphash.MakeSeed(), room: room}
	for i := range t.shards {
		s := &t.shards[i]
		s.forRules, s.room, s.rewound = i >= shardsOfAKind, &t.room, &t.rewound
	}
	return t
}

func (t *Table) accountShards() []shard { return t.shards[:shardsOfAKind] }
func (t *Table) ruleShards() []shard    { return t.shards[shardsOfAKind:] }

// place returns the index of a key's shard, and its hash there.
func (t *Table) place(key string) (int, uint32) {
	hash := maphash.String(t.seed, key)
	index := int(hash >> 32 % shardsOfAKind)
	if IsRuleKey(key) {
		index += shardsOfAKind
	}
	return index, uint32(hash)
}

// lock returns a key's shard, locked, and its hash there.
func (t *Table) lock(key string) (*shard, uint32) {
	index, hash := t.place(key)
	s := &t.shards[index]
	s.mu.Lock()
	return s, hash
}

func (s *shard) locked(visit func(*shard)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	visit(s)
}

// eachLocked is for short visits. It goes backward, and scans of every counter go
// forward, so it passes one of those where it would otherwise trail it to the end.
func eachLocked(shards []shard, visit func(*shard)) {
	for i := len(shards) - 1; i >= 0; i-- {
		shards[i].locked(visit)
	}
}

// Add applies changes that were decided elsewhere, but not those that concern
// history alone. Drain does not return them. Many at once cost far less each.
func (t *Table) Add(now int64, deltas ...Delta) {
	place := func(i int) (int, uint32) {
		if !deltas[i].changesCounter() {
			return -1, 0
		}
		return t.place(deltas[i].Key)
	}
	for index, run := range flatmap.ByShard(len(deltas), len(t.shards), place) {
		s := &t.shards[index]
		s.mu.Lock()
		s.counters.Prefetch(run, s.readCells)
		for _, lookup := range run {
			delta := deltas[lookup.Position].NoLaterThan(now)
			c := s.findOrInsert(delta.Key, lookup.Hash, now)
			u := s.usage(c, max(now, delta.Second))
			s.add(c, &u, delta.Second, delta.Amount)
		}
		s.mu.Unlock()
	}
}

// TakeRewound reports whether a counter has been found dated far ahead of the clock since the last call.
func (t *Table) TakeRewound() bool { return t.rewound.Swap(false) }

// Drain appends the changes that this table has decided since the last Drain.
func (t *Table) Drain(into []Delta) []Delta {
	eachLocked(t.shards[:], func(s *shard) {
		into = append(into, s.pending...)
		clear(s.pending)
		s.pending = s.pending[:0]
	})
	return into
}

// Export passes on the fewest deltas that add up to the table as of now, less what
// has yet to be drained. The slice is reused, and no lock is held during visit.
func (t *Table) Export(now int64, visit func([]Delta)) {
	var deltas []Delta
	for i := range t.shards {
		t.shards[i].locked(func(s *shard) {
			for _, c := range s.counters.All() {
				u := s.usage(c, now)
				deltas = u.parts(deltas, s.counters.Key(c))
			}
			for _, undrained := range s.pending {
				if undrained.changesCounter() {
					deltas = append(deltas, Delta{undrained.Key, undrained.Second, -undrained.Amount, QuotaOnly})
				}
			}
		})
		visit(deltas)
		deltas = deltas[:0]
	}
}

// Sweep frees the counters whose windows have ended. It then holds each account
// that owns accepts against the limits in force, which may have changed with no
// request: it finds their thresholds, and counts those near a limit in any window.
// owns may be nil, for none.
func (t *Table) Sweep(now int64, owns func(account string) bool) (near int) {
	sweep := func(s *shard) {
		s.tidy(now)
		if s.forRules || owns == nil {
			return
		}
		for _, c := range s.counters.All() {
			if account := s.counters.Key(c); owns(account) {
				limits, _ := t.room.account(account)
				u := s.usage(c, now)
				s.noteThresholds(c, &u, &limits)
				if _, share := limits.Fullest(u.allUsed()); share >= NearPercent/100.0 {
					near++
				}
			}
		}
	}
	for i := range t.shards {
		t.shards[i].locked(sweep)
	}
	return near
}
