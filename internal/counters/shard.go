package counters

import (
	"math"
	"sync"

	"example.com/rlsd/internal/flatmap"
	"example.com/rlsd/internal/quota"
)

// counter is a key's entry in a shard.
type counter = flatmap.Entry[counterState]

// counterState is small and has no pointer, since there may be millions of them.
type counterState struct {
	// latest is the last second at which the counter was used. Its totals are as of then.
	latest uint32
	// periods is the place of that second's periods in the shard's list.
	periods uint32
	// cells is where the counter's totals, and then its buckets, are in the shard's cells.
	cells uint32
	// pending is the index in shard.pending of the counter's last delta. It is only a hint, since a
	// drain empties that list.
	pending uint32
	// limit is a rule's limit when last decided here, or 0 in a mere copy.
	limit       uint32
	bucketCount uint8
	bucketSpace uint8
	fate        fate
}

// lastSecond is the latest time that a counter can hold, in the year 2106.
const lastSecond = math.MaxUint32

// shard is a part of a table, under one lock. It holds either what belongs to
// accounts or what belongs to rules. Memory is freed only by tidy.
type shard struct {
	mu       sync.Mutex
	table    *Table
	counters flatmap.Map[counterState]
	cells    []int64
	time     shardTime
	frame    frame

	// pending holds the deltas for the next drain. Those before unmergedFrom take no further amounts.
	pending      []Delta
	unmergedFrom int

	// These are by key, and hold only the few counters that have any.
	undecided map[string]int64
	shelf     map[string][]shelved
	reported  map[string]reports
	// briefShelved is at least the number of the shelf's entries that last a minute or less.
	briefShelved int

	// periods lists those that counters are in, and periodPlaces finds them. The first is nil, for UTC.
	periods      []*quota.Periods
	periodPlaces map[quota.Periods]uint32
	utc          quota.Periods

	budget     shardBudget
	tidyAt     int // the size in bytes from which an insert tidies first
	forgotten  int64
	thresholds []Threshold
}

// frameAt is valid until its next call.
func (s *shard) frameAt(key string, second int64, periods *quota.Periods) *frame {
	window := windowOf(key)
	if f := &s.frame; f.second != second || f.window != window || f.periods != periods || f.lanes == 0 {
		if !s.utc.Day.Contains(second) {
			s.utc = quota.UTCPeriods(second)
		}
		f.set(window, second, periods, &s.utc)
	}
	return &s.frame
}

// stored is a counter's tally as of its last use. Like every tally, it is valid until the next is made.
func (s *shard) stored(c *counter) tally {
	return s.tallyIn(c, s.frameAt(s.counters.Key(c), int64(c.Value.latest), s.periods[c.Value.periods]))
}

func (s *shard) tallyIn(c *counter, f *frame) tally {
	cells := s.cells[c.Value.cells:]
	return tally{f, cells[:f.lanes], cells[f.lanes:][:c.Value.bucketCount:c.Value.bucketSpace]}
}

// present brings a counter up to the present for a request, whose periods are a hint.
func (s *shard) present(c *counter, hint *quota.Periods) tally {
	second := s.secondFor(c)
	return s.moveTo(c, second, s.periodsAt(s.counters.Key(c), second, hint, c.Value.periods != 0))
}

// secondFor is the present for one counter. Replicas' clocks differ a little, so
// another may have dated it slightly ahead. Its windows then wait there for this clock.
func (s *shard) secondFor(c *counter) int64 {
	if latest := int64(c.Value.latest); latest > s.time.now && latest <= s.time.now+MaxClockLead {
		return latest
	}
	return s.time.now
}

// periodsAt returns a counter's periods at a second. It uses the hint from the request if it can,
// since looking up the account's calendar is slower. The hint can be out of date, because midnight can
// pass while a call is on its way to the owner.
func (s *shard) periodsAt(key string, second int64, hint *quota.Periods, hadCalendar bool) *quota.Periods {
	if windowOf(key) != 0 {
		return nil
	}
	if hint == nil && !hadCalendar || hint != nil && hint.Day.Contains(second) {
		return hint
	}
	return s.table.config.periods(key, second)
}

// moveTo makes a second, with its periods, the counter's latest.
func (s *shard) moveTo(c *counter, second int64, periods *quota.Periods) tally {
	key, latest, formerPeriods := s.counters.Key(c), int64(c.Value.latest), c.Value.periods
	c.Value.latest = uint32(second)
	if !samePeriods(periods, s.periods[c.Value.periods]) {
		c.Value.periods = s.placeOfPeriods(periods)
	}
	t := s.tallyIn(c, s.frameAt(key, second, s.periods[c.Value.periods]))
	if second > latest {
		if s.mayShelve(&t, latest) {
			s.shelveEnding(c, *t.frame, latest, s.periods[formerPeriods])
			t = s.stored(c)
		}
		t.advance(latest)
		c.Value.bucketCount = uint8(len(t.buckets))
	} else if second < latest {
		t.redate(latest)
		s.unshelve(c, &t)
	}
	return t
}

// peekCells is space for a copy of any counter.
type peekCells [accountLanes + maxTicks + 2]int64

// peek is a counter's usage at present, for a reader that has no request. It leaves the counter as it is.
func (s *shard) peek(c *counter, calendar *quota.Calendar, cells *peekCells) tally {
	key, latest, second := s.counters.Key(c), int64(c.Value.latest), s.secondFor(c)
	if second < latest {
		return s.moveTo(c, second, s.periodsAt(key, second, calendar.Periods(second), false))
	}
	own := s.tallyIn(c, s.frameAt(key, second, s.periodsAt(key, second, calendar.Periods(second), false)))
	t := tally{own.frame, append(cells[:0:own.lanes], own.total...), append(cells[own.lanes:own.lanes], own.buckets...)}
	t.advance(latest)
	return t
}

func samePeriods(a, b *quota.Periods) bool { return a == b || a != nil && b != nil && *a == *b }

func (s *shard) placeOfPeriods(periods *quota.Periods) uint32 {
	if periods == nil {
		return 0
	}
	place, known := s.periodPlaces[*periods]
	if !known {
		place = uint32(len(s.periods))
		s.periods = append(s.periods, new(*periods))
		put(&s.periodPlaces, *periods, place)
	}
	return place
}

// put makes a map when it is first needed, since most shards need few of theirs.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// findOrInsert dates a new counter as of second. A pointer to any other counter is no longer valid.
func (s *shard) findOrInsert(key string, hash uint32, second int64) *counter {
	if c := s.counters.Find(key, hash); c != nil {
		return c
	}
	if s.bytes() >= s.tidyAt {
		s.tidy()
	}
	c := s.counters.Insert(key, hash, counterState{latest: uint32(second)})
	s.placeCells(c, nil, 0)
	return c
}

// placeCells gives a counter fresh cells at the end of the array, with a copy of its old ones.
func (s *shard) placeCells(c *counter, old []int64, bucketSpace int) {
	c.Value.cells, c.Value.bucketSpace = uint32(len(s.cells)), uint8(bucketSpace)
	s.cells = append(s.cells, make([]int64, lanesOf(s.counters.Key(c))+bucketSpace)...)
	copy(s.cells[c.Value.cells:], old)
}

// add counts an amount in t, which is c's tally.
func (s *shard) add(c *counter, t *tally, second, amount int64, windows WindowSet) {
	if n := len(t.buckets); n == cap(t.buckets) && t.needsBucket(second, windows) {
		s.growBuckets(c, t.lanes, n)
		*t = s.tallyIn(c, t.frame)
	}
	t.add(second, amount, windows)
	c.Value.bucketCount = uint8(len(t.buckets))
}

func (s *shard) growBuckets(c *counter, lanes, n int) {
	end := int(c.Value.cells) + lanes + n
	if end == len(s.cells) {
		// The last counter grows in place, so one that is used once takes one bucket.
		s.cells = append(s.cells, 0)
		c.Value.bucketSpace++
		return
	}
	// The space grows by a quarter and does not double. An account with a limit of 10 requests a
	// minute needs 11 buckets, and doubling would give it 16.
	s.placeCells(c, s.cells[c.Value.cells:end], n+max(3, n/4))
}

// change counts an amount, and keeps it for the next drain.
func (s *shard) change(c *counter, t *tally, second, amount int64, effect Effect, windows WindowSet) {
	if amount == 0 {
		return
	}
	s.add(c, t, second, amount, windows)
	key := s.counters.Key(c)
	delta := Delta{Key: key, Second: second, Amount: amount, Periods: s.periodsAt(key, second, t.periods, false), Effect: effect, Windows: windows}
	if second < t.second {
		s.shelveLate(c, t, &delta)
	}
	s.record(c, &delta)
}

// record keeps a delta for the next drain, merged with the counter's previous one if it can be.
func (s *shard) record(c *counter, delta *Delta) {
	if at := int(c.Value.pending); at >= s.unmergedFrom && at < len(s.pending) {
		last := &s.pending[at]
		if last.Second == delta.Second && last.Effect == delta.Effect && last.Windows == delta.Windows && last.Key == delta.Key &&
			samePeriods(last.Periods, delta.Periods) {
			last.Amount = clamp(last.Amount + delta.Amount)
			return
		}
	}
	c.Value.pending = uint32(len(s.pending))
	s.pending = append(s.pending, *delta)
}
