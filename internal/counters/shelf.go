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
//
// A billed month or year goes on the shelf when it ends by any clock. A cost can still be
// settled in it, and the period's total says how much of that cost is overage.

// SettlingSeconds is how long after its charge a cost can be settled. No ticket may live longer.
const SettlingSeconds = quota.HourSeconds

// MaxClockLead is how far usage may be dated ahead of the clock, as replicas'
// clocks differ. Anything later came from a clock that was wrong, and is moved
// back, so that such a clock holds a counter up for this long at most.
const MaxClockLead = int64(clock.Tolerance / time.Second)

// maxBriefShelved bounds a shard's shelved usage of seconds and minutes. That takes ten times the memory
// that it did in its counter, and every restart after more than a minute looks like a jump of the clock.
// What does not fit stays as the jump left it, so a client gains at most the minute that the jump gave it.
const maxBriefShelved = 1024

func isBrief(life quota.Period) bool { return life.End-life.Start <= quota.MinuteSeconds }

// shelved is the usage of one window, or of one bucket.
type shelved struct {
	Delta
	// life is the time during which the usage counts, and keptUntil is when nothing needs it any more.
	life      quota.Period
	keptUntil int64
}

// keptFor is the time for which a lane's usage is needed. That is its life, and for a billed
// month or year also the time in which its costs can be settled.
func keptFor(key string, lane int, life quota.Period) quota.Period {
	if lane >= laneOf(quota.Month) && (isBilled(key) || key[0] == overageTag) {
		life.End += SettlingSeconds + MaxClockLead
	}
	return life
}

// mayShelve reports whether any usage of an earlier second can belong on the shelf. A year ends only with a month.
func (s *shard) mayShelve(t *tally, second int64) bool {
	return s.time.doubts(t.second) || t.window == 0 && !t.covers(laneOf(quota.Month), second)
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

// shelveEnding shelves the usage that a counter is about to lose by advancing from its latest second to the next frame.
func (s *shard) shelveEnding(c *counter, next frame, latest int64, periods *quota.Periods) {
	key := s.counters.Key(c)
	t := s.tallyIn(c, s.frameAt(key, latest, periods))
	for part := range t.portions() {
		if !next.covers(part.lane, part.second) {
			s.shelve(key, t.frame, part)
		}
	}
}

// shelveLate is for a delta that is earlier than t, which is c's tally and may have moved past some of the delta's windows.
func (s *shard) shelveLate(c *counter, t *tally, delta *Delta) {
	if !s.mayShelve(t, delta.Second) {
		return
	}
	key, present := s.counters.Key(c), *t.frame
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
	*t = s.stored(c)
}

func (s *shard) shelve(key string, f *frame, part portion) {
	if part.lane >= laneOf(quota.Month) {
		// The billing date may have moved since the counter was last used, and made this period longer.
		part.life.End = max(part.life.End, s.calendarPeriod(key, f, part.lane, part.second).End)
	}
	needed := keptFor(key, part.lane, part.life)
	if !s.time.mayReturn(needed) {
		return
	}
	next, all := shelved{f.delta(key, part), part.life, needed.End}, s.shelf[key]
	at := slices.IndexFunc(all, func(other shelved) bool { return other.Windows == next.Windows && other.life.End == next.life.End })
	if at >= 0 {
		all[at].Amount = clamp(all[at].Amount + next.Amount)
		return
	}
	if isBrief(part.life) {
		if s.briefShelved >= maxBriefShelved {
			return
		}
		s.briefShelved++
	}
	put(&s.shelf, key, append(all, next))
}

// usedAt is the usage in the month or the year that holds a second, even if t has moved past that period.
func (s *shard) usedAt(key string, t *tally, window quota.Window, second int64) (used int64) {
	if lane := laneOf(window); t.covers(lane, second) {
		return t.used(lane)
	}
	for _, part := range s.shelf[key] {
		if part.Windows.Has(window) && part.life.Contains(second) {
			used += part.Amount
		}
	}
	return max(used, 0)
}

// unshelve gives a counter whose clock has come back the usage that counts again.
func (s *shard) unshelve(c *counter, t *tally) {
	key := s.counters.Key(c)
	s.keepShelved(key, func(delta *shelved) bool {
		if delta.life.End <= t.second {
			return true
		}
		s.add(c, t, min(delta.Second, t.second), delta.Amount, delta.Windows)
		return false
	})
}

// tidyShelf drops what is no longer needed by any clock.
func (s *shard) tidyShelf() {
	s.briefShelved = 0
	for key := range s.shelf {
		s.keepShelved(key, func(delta *shelved) bool { return delta.keptUntil > s.time.earliest })
		for _, kept := range s.shelf[key] {
			if isBrief(kept.life) {
				s.briefShelved++
			}
		}
	}
	if len(s.shelf) == 0 {
		// A map keeps its memory when it is emptied, and after a long stop this one has held every counter.
		s.shelf = nil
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
