package meter

import (
	"sync"
	"sync/atomic"

	"example.com/rlsd/internal/flatmap"
)

// MaxClockLead is how far usage may be dated ahead of the clock, as replicas'
// clocks differ. Anything later came from a clock that was wrong, and is moved
// back, so that such a clock holds a counter up for this long at most.
const MaxClockLead = 60

// counter is a key's entry in a shard.
type counter = flatmap.Entry[counterState]

type counterState struct {
	// latest is the last second seen. The windows stay there while the clock is behind it.
	latest int64
	// rewoundBy is how far latest was moved back for a clock that stepped back, in case it returns.
	rewoundBy int64
	// cells is where the counter's totals, and then its buckets, are in the shard's cells.
	cells uint32
	// pending is where its last undrained delta may be.
	pending uint32
	// limit is a rule's limit when last decided here, or 0 in a mere copy.
	limit       uint32
	bucketCount uint8
	bucketRoom  uint8
	reported    thresholdLevels
	fate        fate
}

// shard is a part of a table, under one lock. It holds either accounts or rules.
// Space is freed only by tidy.
type shard struct {
	mu       sync.Mutex
	forRules bool
	counters flatmap.Map[counterState]
	cells    []int64
	frame    frame
	pending  []Delta

	rewound    *atomic.Bool // the table's
	room       *Room
	tidyAt     int // the size in bytes from which an insert tidies first
	forgotten  int64
	thresholds []Threshold
}

// windows is how many totals each counter has.
func (s *shard) windows() int {
	if s.forRules {
		return 1
	}
	return int(Windows)
}

// frameAt is valid until its next call.
func (s *shard) frameAt(key string, second int64) *frame {
	var span Span
	if s.forRules {
		span = spanOf(key)
	}
	if f := &s.frame; f.second != second || f.span != span || f.count == 0 {
		s.frame = newFrame(span, second)
	}
	return &s.frame
}

// usage brings a counter up to now, and returns it. The result is valid until the next call.
func (s *shard) usage(c *counter, now int64) usage {
	state := &c.Value
	var u usage
	s.pointAtCells(c, &u)
	if state.rewoundBy > 0 && now > state.latest+MaxClockLead && now >= state.latest+state.rewoundBy-MaxClockLead {
		u.redate(state.latest, state.latest+state.rewoundBy)
		state.latest, state.rewoundBy = state.latest+state.rewoundBy, 0
	}
	latest := state.latest
	if now < latest && latest-now <= MaxClockLead {
		now = latest
	}
	switch u.frame = s.frameAt(s.counters.Key(c), now); {
	case now == latest:
		return u
	case now > latest:
		u.advance(latest)
		state.reported.expire(u.frame, latest)
	default:
		u.redate(latest, now)
		state.rewoundBy = latest - now
		s.rewound.Store(true)
	}
	state.latest, state.bucketCount = now, uint8(len(u.buckets))
	return u
}

func (s *shard) pointAtCells(c *counter, u *usage) {
	cells, windows := s.cells[c.Value.cells:], s.windows()
	u.total, u.buckets = cells[:windows], cells[windows:][:c.Value.bucketCount:c.Value.bucketRoom]
}

// readCells brings a counter's first and last cell into the processor's cache.
func (s *shard) readCells(state *counterState) int64 {
	return s.cells[state.cells] + s.cells[int(state.cells)+s.windows()+int(state.bucketCount)-1]
}

func (s *shard) findOrInsert(key string, hash uint32, now int64) *counter {
	if c := s.counters.Find(key, hash); c != nil {
		return c
	}
	return s.insert(key, hash, now)
}

func (s *shard) insert(key string, hash uint32, now int64) *counter {
	if s.bytes() >= s.tidyAt {
		s.tidy(now)
	}
	c := s.counters.Insert(key, hash, counterState{latest: now})
	s.placeCells(c, nil, 0)
	return c
}

// placeCells gives a counter fresh cells at the end of the array, with a copy of its old ones.
func (s *shard) placeCells(c *counter, old []int64, bucketRoom int) {
	c.Value.cells, c.Value.bucketRoom = uint32(len(s.cells)), uint8(bucketRoom)
	s.cells = append(s.cells, make([]int64, s.windows()+bucketRoom)...)
	copy(s.cells[c.Value.cells:], old)
}

// add counts an amount in u, which is c's usage.
func (s *shard) add(c *counter, u *usage, second, amount int64) {
	if n := len(u.buckets); n == cap(u.buckets) && u.rolling != Windows && second >= u.start[u.rolling] {
		s.growBuckets(c, n)
		s.pointAtCells(c, u)
	}
	u.add(second, amount)
	c.Value.bucketCount = uint8(len(u.buckets))
}

func (s *shard) growBuckets(c *counter, n int) {
	end := int(c.Value.cells) + s.windows() + n
	if end == len(s.cells) {
		// The last counter grows in place, so one that is used once takes one bucket.
		s.cells = append(s.cells, 0)
		c.Value.bucketRoom++
		return
	}
	// Doubling would leave a Launch account, which needs 11, with 16.
	s.placeCells(c, s.cells[c.Value.cells:end], n+max(3, n/4))
}

// change counts an amount, and keeps it for the next drain.
func (s *shard) change(c *counter, u *usage, second, amount int64, effect Effect) {
	if amount != 0 {
		s.add(c, u, second, amount)
		s.record(c, second, amount, effect)
	}
}

// record keeps a delta for the next drain, merged with the counter's previous one if it can be.
func (s *shard) record(c *counter, second, amount int64, effect Effect) {
	key := s.counters.Key(c)
	if int(c.Value.pending) < len(s.pending) {
		if last := &s.pending[c.Value.pending]; last.Second == second && last.Effect == effect && last.Key == key {
			last.Amount = clamp(last.Amount + amount)
			return
		}
	}
	c.Value.pending = uint32(len(s.pending))
	s.pending = append(s.pending, Delta{key, second, amount, effect})
}
