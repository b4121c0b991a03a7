package meter

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

const (
	// OrdinaryCounterBytes is about what an account with a short id and light traffic takes.
	OrdinaryCounterBytes = 160
	// DefaultRuleBytes is room for a million addresses under one rule.
	DefaultRuleBytes = 128 << 20

	// minShardBytes keeps a small room useful although it is split among the shards.
	minShardBytes = 16 * OrdinaryCounterBytes
	cellBytes     = 8
)

// Room bounds a table's memory. When a room is full, the counters in it that have
// used the least of their limits are forgotten, the oldest first. So a newcomer
// always gets a counter of its own, and a flood of one-off keys frees nobody who
// is spent. The price is that a light user may get back the little that it had used.
//
// The sizes are in bytes, and 0 means no bound.
type Room struct {
	// Unregistered is for all the accounts that are not registered. Those that are
	// take no room, and are never forgotten.
	Unregistered int64
	// EachRule is for the counters of one rule.
	EachRule int64
	// AllRules is for all rules together. The largest of them give way first.
	AllRules int64
	// Account looks up an account by its key. It is called under a lock of the table.
	// If it is nil, every account is unregistered, with the same limit in each window.
	Account func(key string) (limits Limits, registered bool)
}

func (r *Room) account(key string) (Limits, bool) {
	if r.Account == nil {
		return LimitsOf(MaxLimit, MaxLimit, MaxLimit), false
	}
	return r.Account(key)
}

// Registered reports whether an account is registered.
func (r *Room) Registered(account string) bool {
	_, registered := r.account(account)
	return registered
}

// Part is the room of a table that holds one in n of the keys.
func (r *Room) Part(n int64) Room {
	part := func(bytes int64) int64 { return (bytes + n - 1) / n }
	return Room{part(r.Unregistered), part(r.EachRule), part(r.AllRules), r.Account}
}

// fate is what the current tidy does with a counter.
type fate uint8

const (
	kept fate = iota
	protected
	dropped
)

// shares is this shard's part of each room and of all its rooms. It is a ninth
// short, which is what the shard may grow by before it is tidied again.
func (s *shard) shares() (each, all int) {
	share := func(bytes int64) int {
		if bytes == 0 {
			return math.MaxInt / 2
		}
		return max(int(bytes/shardsOfAKind/9*8), minShardBytes)
	}
	if s.forRules {
		all = share(s.room.AllRules)
		return min(share(s.room.EachRule), all), all
	}
	return share(s.room.Unregistered), share(s.room.Unregistered)
}

func (s *shard) bytes() int { return s.counters.Bytes() + cellBytes*len(s.cells) }

func (s *shard) cellsInUse(c *counter) int { return s.windows() + int(c.Value.bucketCount) }

func (s *shard) counterBytes(c *counter) int {
	return s.counters.EntryBytes() + len(s.counters.Key(c)) + cellBytes*s.cellsInUse(c)
}

// tidy drops the counters that are empty or do not fit, and frees unused cells.
func (s *shard) tidy(now int64) {
	each, all := s.shares()
	mayBeFull := s.bytes() > each
	var empty, forgettableBytes int
	for _, c := range s.counters.All() {
		if u := s.usage(c, now); u.empty() {
			c.Value.fate = dropped
			empty++
		} else if mayBeFull && !s.forRules && s.room.Registered(s.counters.Key(c)) {
			c.Value.fate = protected
		} else {
			c.Value.fate = kept
			forgettableBytes += s.counterBytes(c)
		}
	}
	if forgettableBytes > each {
		s.chooseForgotten(each, all, now)
	}
	if empty > 0 || forgettableBytes > each {
		s.counters.Retain(func(c *counter) bool { return c.Value.fate != dropped })
	}
	s.packCells()
	// Each tidy reads the whole shard, so the next waits for growth in proportion.
	s.tidyAt = s.bytes() + max(each-forgettableBytes, each/8, s.bytes()/8)
}

// contender is a counter that may be forgotten.
type contender struct {
	*counter
	room     string
	position int
	share    float64 // of its limits, used
	depth    int     // the bytes of its room, down to and including it
}

func moreDeserving(a, b contender) int {
	return cmp.Or(cmp.Compare(b.share, a.share), cmp.Compare(b.position, a.position))
}

// chooseForgotten marks what does not fit in its own room, or in all rooms together.
func (s *shard) chooseForgotten(each, all int, now int64) {
	contenders := s.contenders(now)
	slices.SortFunc(contenders, func(a, b contender) int {
		return cmp.Or(strings.Compare(a.room, b.room), moreDeserving(a, b))
	})
	total := 0
	for i := range contenders {
		c := &contenders[i]
		bytes := s.counterBytes(c.counter)
		if c.depth = bytes; i > 0 && contenders[i-1].room == c.room {
			c.depth += contenders[i-1].depth
		}
		if c.depth > each {
			c.Value.fate = dropped
		} else {
			total += bytes
		}
	}
	if total > all {
		slices.SortFunc(contenders, func(a, b contender) int { return cmp.Or(cmp.Compare(a.depth, b.depth), moreDeserving(a, b)) })
		for _, c := range contenders {
			if all -= s.counterBytes(c.counter); all < 0 {
				c.Value.fate = dropped
			}
		}
	}
	for _, c := range contenders {
		if c.Value.fate == dropped && c.share > 0 {
			s.forgotten++
		}
	}
}

func (s *shard) contenders(now int64) []contender {
	// A copy of a rule's counter has not been told its limit, and is taken to have its neighbours'.
	knownLimits := map[string]uint32{}
	for _, c := range s.counters.All() {
		if c.Value.limit > 0 {
			knownLimits[s.counters.Key(c)[:accountLengthAt]] = c.Value.limit
		}
	}
	contenders := make([]contender, 0, s.counters.Len())
	for position, c := range s.counters.All() {
		if c.Value.fate != kept {
			continue
		}
		key, u := s.counters.Key(c), s.usage(c, now)
		var limits Limits
		if s.forRules {
			limits = RuleLimit(int64(cmp.Or(c.Value.limit, knownLimits[key[:accountLengthAt]])))
		} else {
			limits, _ = s.room.account(key)
		}
		_, share := limits.Fullest(u.allUsed())
		contenders = append(contenders, contender{counter: c, room: roomOf(key), position: position, share: share})
	}
	return contenders
}

// packCells frees the cells that counters have outgrown or no longer use, if that is worth a copy.
func (s *shard) packCells() {
	// A counter that is in use keeps a spare bucket, or its next second would move it again.
	bucketRoom := func(c *counter) int {
		return int(min(c.Value.bucketCount+min(c.Value.bucketCount, 1), c.Value.bucketRoom))
	}
	needed := 0
	for _, c := range s.counters.All() {
		needed += s.windows() + bucketRoom(c)
	}
	if cap(s.cells) <= needed*3/2 {
		return
	}
	old := s.cells
	s.cells = make([]int64, 0, needed)
	for _, c := range s.counters.All() {
		s.placeCells(c, old[c.Value.cells:][:s.cellsInUse(c)], bucketRoom(c))
	}
}
