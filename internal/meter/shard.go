package meter

import (
	"strings"
	"sync"
)

// counter is one account's place in a shard. It fills one cache line.
type counter struct {
	latest int64
	total  [Windows]int64

	hash        uint32
	idStart     uint32
	bucketStart uint32
	denied      uint32 // by this table, on the day of latest
	pending     uint32 // where its last undrained delta may be
	idLength    uint16
	bucketCount uint8
	bucketRoom  uint8
	near        bool // as of the last charge or denial here
}

func (c *counter) idle() bool {
	return c.bucketCount == 0 && c.total == [Windows]int64{} && c.denied == 0
}

// shard is a hash table laid out in a few flat arrays. With no pointer in a
// counter, a million of them cost the garbage collector nothing, and a scan
// reads memory in order. Space is freed only by a rebuild.
type shard struct {
	mu       sync.Mutex
	index    []uint32 // open addressing: a position in counters, plus one
	counters []counter
	ids      strings.Builder
	buckets  []bucket
	pending  []Delta
}

func (s *shard) id(c *counter) string {
	return s.ids.String()[c.idStart:][:c.idLength]
}

// usage brings a counter up to now, and returns it for reading.
func (s *shard) usage(c *counter, now int64) usage {
	u := usage{c.latest, c.total, s.buckets[c.bucketStart:][:c.bucketCount:c.bucketRoom]}
	if now > c.latest {
		if now/daySeconds > c.latest/daySeconds {
			c.denied = 0
		}
		u.advance(now)
		c.store(&u)
	}
	return u
}

func (c *counter) store(u *usage) {
	c.latest, c.total, c.bucketCount = u.latest, u.total, uint8(len(u.buckets))
}

func (s *shard) add(c *counter, second, amount int64) {
	u := s.usage(c, second)
	if n := len(u.buckets); n == cap(u.buckets) {
		// Doubling would leave a Launch account, which needs 11, with 16.
		s.placeBuckets(c, u.buckets, n+max(3, n/4))
		u = s.usage(c, second)
	}
	u.add(second, amount)
	c.store(&u)
}

// placeBuckets moves a counter's buckets to fresh room at the end of the array.
func (s *shard) placeBuckets(c *counter, buckets []bucket, room int) {
	c.bucketStart, c.bucketRoom = uint32(len(s.buckets)), uint8(room)
	s.buckets = append(s.buckets, make([]bucket, room)...)
	copy(s.buckets[c.bucketStart:], buckets)
}

// change adds an amount and keeps it for the next drain, merged with the
// account's previous one if that was for the same second.
func (s *shard) change(c *counter, second, amount int64) {
	s.add(c, second, amount)
	account := s.id(c)
	if int(c.pending) < len(s.pending) {
		if last := &s.pending[c.pending]; last.Second == second && last.Account == account {
			last.Amount = clamp(last.Amount + amount)
			return
		}
	}
	c.pending = uint32(len(s.pending))
	s.pending = append(s.pending, Delta{account, second, amount})
}

func (s *shard) find(account string, hash uint32) *counter {
	if len(s.index) == 0 {
		return nil
	}
	mask := uint32(len(s.index) - 1)
	for i := hash & mask; s.index[i] != 0; i = (i + 1) & mask {
		if c := &s.counters[s.index[i]-1]; c.hash == hash && s.id(c) == account {
			return c
		}
	}
	return nil
}

// insert adds a counter for an account that has none.
func (s *shard) insert(account string, c counter) *counter {
	c.idStart, c.idLength = uint32(s.ids.Len()), uint16(len(account))
	s.ids.WriteString(account)
	s.counters = append(s.counters, c)
	if 2*len(s.counters) > len(s.index) {
		s.index = make([]uint32, max(16, 2*len(s.index)))
		for position := range len(s.counters) - 1 {
			s.link(position)
		}
	}
	s.link(len(s.counters) - 1)
	return &s.counters[len(s.counters)-1]
}

func (s *shard) link(position int) {
	mask := uint32(len(s.index) - 1)
	i := s.counters[position].hash & mask
	for s.index[i] != 0 {
		i = (i + 1) & mask
	}
	s.index[i] = uint32(position + 1)
}

// dropIdle rebuilds the shard without the counters that hold nothing.
func (s *shard) dropIdle() {
	counters, ids := s.counters, s.ids.String()
	s.index, s.counters = nil, nil
	s.ids.Reset()
	for _, c := range counters {
		if !c.idle() {
			s.insert(ids[c.idStart:][:c.idLength], c)
		}
	}
}

// neededRoom is what a counter keeps when the buckets are packed.
func (c *counter) neededRoom() int {
	return int(c.bucketCount + min(c.bucketCount, 1))
}

// packBuckets frees the room that counters have outgrown or no longer use.
func (s *shard) packBuckets(needed int) {
	old := s.buckets
	s.buckets = make([]bucket, 0, needed)
	for i := range s.counters {
		c := &s.counters[i]
		s.placeBuckets(c, old[c.bucketStart:][:c.bucketCount], c.neededRoom())
	}
}
