package counters

import (
	"math/bits"
	"sync"

	"github.com/cespare/xxhash/v2"

	"example.com/rlsd/internal/quota"
)

// A mark records that something has happened, until a stated time. Marks travel as
// deltas do, so every replica has them and they outlive a restart. They make a
// request apply once, and they hold the day on which a credential was last used.

const (
	markShards = 64
	// lastUseKept is how long a day of last use is remembered.
	lastUseKept = 400 * quota.DaySeconds
)

type mark struct {
	second, amount, until int64
	// count is the Marked deltas less the Unmarked ones, which may arrive in any order.
	count int32
}

// markSet has locks of its own, which may be taken while a shard's is held.
type markSet [markShards]struct {
	mu    sync.Mutex
	marks map[uint64]mark
}

func (set *markSet) find(id uint64, now int64) (mark, bool) {
	part := &set[id%markShards]
	part.mu.Lock()
	defer part.mu.Unlock()
	m := part.marks[id]
	return m, m.count > 0 && now < m.until
}

func (set *markSet) apply(delta *Delta) {
	part := &set[delta.Once.ID%markShards]
	part.mu.Lock()
	defer part.mu.Unlock()
	m, found := part.marks[delta.Once.ID]
	// An id can be used again once its mark has ended. The ended one must then no longer
	// count, or undoing the new request would leave its id marked.
	if found && delta.Effect == Marked && delta.Second >= m.until {
		m = mark{}
	}
	if delta.Effect == Unmarked {
		m.count--
	} else {
		m.count++
		if delta.Second >= m.second {
			m.second, m.amount = delta.Second, delta.Amount
		}
	}
	m.until = max(m.until, delta.Once.Until)
	if m.count == 0 {
		delete(part.marks, delta.Once.ID)
	} else {
		put(&part.marks, delta.Once.ID, m)
	}
}

// sweep drops the marks that have surely ended, and visits the others with no lock held.
func (set *markSet) sweep(time shardTime, visit func([]Delta)) {
	var deltas []Delta
	for i := range set {
		part := &set[i]
		part.mu.Lock()
		for id, m := range part.marks {
			if m.until <= time.now && !time.mayReturn(quota.Period{Start: m.second, End: m.until}) {
				delete(part.marks, id)
			} else if visit != nil {
				deltas = append(deltas, m.delta(id))
			}
		}
		part.mu.Unlock()
		if len(deltas) > 0 {
			visit(deltas)
			deltas = deltas[:0]
		}
	}
}

func (m mark) delta(id uint64) Delta {
	delta := Delta{Key: MarksKey, Second: m.second, Amount: m.amount, Once: Once{id, m.until}, Effect: Marked}
	if m.count < 0 {
		delta.Effect = Unmarked
	}
	return delta
}

// markID keeps a call's requests apart, since they may share one Once.
func markID(r *Request) uint64 { return r.Once.ID ^ xxhash.Sum64String(r.Key) }

// mark writes a Marked or Unmarked delta. The pending deltas from the index joinedFrom on are the
// request's effect. They are joined to the mark, so that the journal stores both or neither.
func (s *shard) mark(delta Delta, joinedFrom int) {
	for i := joinedFrom; i < len(s.pending); i++ {
		s.pending[i].Joined = true
	}
	s.table.marks.apply(&delta)
	s.pending = append(s.pending, delta)
}

// NoteUse records that a credential, such as an API key, is in use. That takes one
// delta a day. id must be unique among the account's credentials, and must not be the secret.
func (t *Table) NoteUse(account, id string, now int64) {
	markID := useMarkID(account, id)
	if m, found := t.marks.find(markID, now); found && m.second/quota.DaySeconds >= now/quota.DaySeconds {
		return
	}
	s := &t.shards[markID%shardsOfAKind]
	s.lock(now)
	defer s.mu.Unlock()
	s.mark(mark{second: s.time.now, until: s.time.now + lastUseKept}.delta(markID), len(s.pending))
}

// LastUse returns a second on the last UTC day on which NoteUse was called for a
// credential, on any replica, within the last 400 days.
func (t *Table) LastUse(account, id string, now int64) (second int64, used bool) {
	m, found := t.marks.find(useMarkID(account, id), now)
	return min(m.second, now), found
}

// useMarkID rotates one hash, so that an account and an id with the same text do not cancel out.
func useMarkID(account, id string) uint64 {
	return bits.RotateLeft64(xxhash.Sum64String(account), 1) ^ xxhash.Sum64String(id)
}
