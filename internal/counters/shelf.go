package counters

import (
	"slices"
	"time"

	"example.com/rlsd/internal/clock"
	"example.com/rlsd/internal/quota"
)

// This file keeps a wrong clock from destroying usage. While the wall clock is far
// ahead of the steady one, either may be right. A window that ends in that time
// puts its usage on the shard's shelf, and gets it back if the wall clock returns.

// MaxClockLead is how far usage may be dated ahead of the clock, as replicas'
// clocks differ. Anything later came from a clock that was wrong, and is moved
// back, so that such a clock holds a counter up for this long at most.
const MaxClockLead = int64(clock.Tolerance / time.Second)

// shelved is the usage of one window, or of one bucket, and the second when it stops counting.
type shelved struct {
	Delta
	end int64
}

// shardTime is the time of a shard's present visit.
type shardTime struct {
	wall int64
	// now is the time that decides: the wall clock's, unless that has stepped far back.
	now int64
	// earliest is the earliest time that it may really be.
	earliest int64
}

func (c *Config) timeAt(wall int64) shardTime {
	t := shardTime{wall: wall, now: wall, earliest: wall}
	if c.Clock != nil {
		earliest, latest := c.Clock.Range()
		if latest.Unix() > wall+MaxClockLead {
			t.now = latest.Unix()
		}
		t.earliest = min(earliest.Unix(), wall)
	}
	t.now = max(0, min(t.now, lastSecond))
	return t
}

// doubts reports whether a second is so far ahead of the steady clock that it may not have come yet.
func (t *shardTime) doubts(second int64) bool { return second > t.earliest+MaxClockLead }

// mayReturn takes the life of some usage that has ended by the wall clock. It reports whether the
// usage could count again if that clock turned out to be wrong and was put back.
//
// Usage in a window of an hour or less qualifies only if it lies near the steady time. After a long
// stop the steady clock is behind for a day, and a replica would otherwise keep the usage of every
// second of that day.
func (t *shardTime) mayReturn(life quota.Period) bool {
	if life.End-life.Start > quota.HourSeconds {
		return life.End > t.earliest
	}
	return life.End > t.earliest && !t.doubts(life.Start)
}

// shelveEnding shelves the usage that a counter is about to lose by moving on to a second.
func (s *shard) shelveEnding(c *counter, second int64, periods *quota.Periods) {
	key := s.counters.Key(c)
	next := *s.frameAt(key, second, periods)
	t := s.stored(c)
	for part := range t.portions() {
		if !next.covers(part.lane, part.second) {
			s.shelve(key, t.frame, part)
		}
	}
}

// shelveLate is for a delta that arrives after its counter has moved past some of its windows.
func (s *shard) shelveLate(key string, present frame, delta *Delta) {
	f := s.frameAt(key, delta.Second, delta.Periods)
	for lane := range f.lanes {
		if present.covers(lane, delta.Second) || !delta.Windows.hasLane(lane) {
			continue
		}
		life := f.bounds[lane]
		if lane == f.rolling {
			life = quota.Period{Start: delta.Second, End: f.bucketEnd(delta.Second)}
		}
		s.shelve(key, f, portion{lane, delta.Second, delta.Amount, life})
	}
}

func (s *shard) shelve(key string, f *frame, part portion) {
	if !s.time.mayReturn(part.life) {
		return
	}
	next, all := shelved{f.delta(key, part), part.life.End}, s.shelf[key]
	at := slices.IndexFunc(all, func(other shelved) bool { return other.Windows == next.Windows && other.end == next.end })
	if at >= 0 {
		all[at].Amount = clamp(all[at].Amount + next.Amount)
		return
	}
	put(&s.shelf, key, append(all, next))
}

// unshelve gives a counter whose clock has come back the usage that counts again.
func (s *shard) unshelve(c *counter, t *tally) {
	key := s.counters.Key(c)
	s.keepShelved(key, func(delta *shelved) bool {
		if delta.end <= t.second {
			return true
		}
		s.add(c, t, min(delta.Second, t.second), delta.Amount, delta.Windows)
		return false
	})
}

// tidyShelf drops what has ended by every clock.
func (s *shard) tidyShelf() {
	for key := range s.shelf {
		s.keepShelved(key, func(delta *shelved) bool { return delta.end > s.time.earliest })
	}
}

func (s *shard) keepShelved(key string, keep func(*shelved) bool) {
	kept := slices.DeleteFunc(s.shelf[key], func(delta shelved) bool { return !keep(&delta) })
	if len(kept) == 0 {
		delete(s.shelf, key)
	} else {
		s.shelf[key] = kept
	}
}
