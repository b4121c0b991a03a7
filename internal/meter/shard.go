package meter

import (
	"strings"
	"sync"
)

// counter is one account's place in a shard.
type counter struct {
	usage
	hash     uint32
	idStart  uint32
	idLength uint16
	near     bool   // as of the last charge or denial here
	denied   uint32 // by this table, on the day of usage.latest
	pending  uint32 // where its last undrained delta may be
}

// shard is a hash table laid out in a few flat arrays. Unlike a map of strings
// it gives the garbage collector next to nothing to trace, and a scan of a
// million counters reads memory in order. Counters leave only by a rebuild.
type shard struct {
	mu       sync.Mutex
	index    []uint32 // open addressing: a position in counters, plus one
	counters []counter
	ids      strings.Builder
	pending  []Delta
}

func (s *shard) id(c *counter) string {
	return s.ids.String()[c.idStart:][:c.idLength]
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

// change applies an amount and keeps it for the next drain, merged with the
// account's previous one if that was for the same second.
func (s *shard) change(c *counter, second, amount int64) {
	c.add(second, amount)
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

func (c *counter) advance(now int64) {
	if now/daySeconds > c.latest/daySeconds {
		c.denied = 0
	}
	c.usage.advance(now)
}

func (c *counter) idle() bool { return c.empty() && c.denied == 0 }
