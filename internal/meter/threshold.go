package meter

import "slices"

// NearPercent is the part of a limit from which an account counts as near it.
const NearPercent = 80

// maxWaitingThresholds bounds what a shard holds for DrainThresholds. A sweep finds the rest later.
const maxWaitingThresholds = 256

// Threshold says that an account has reached NearPercent, or all, of its day or month.
type Threshold struct {
	Account     string
	Window      Window
	Percent     int
	Used, Limit int64
	// Start is the first second of that day or month.
	Start int64
}

// level is how many thresholds a window has reached.
type level uint8

const (
	belowThresholds level = iota
	nearLimit
	atLimit
)

func (l level) percent() int { return [...]int{0, NearPercent, 100}[l] }

func levelOf(used, limit int64) level {
	switch {
	case limit == Unlimited || used == 0 || 100*used < NearPercent*limit:
		return belowThresholds
	case used < limit:
		return nearLimit
	}
	return atLimit
}

// thresholdLevels packs the levels of the day and the month in one byte.
type thresholdLevels uint8

func (t thresholdLevels) of(w Window) level { return level(t >> (2 * (w - Day)) & 3) }

func (t *thresholdLevels) set(w Window, l level) {
	shift := 2 * (w - Day)
	*t = *t&^(3<<shift) | thresholdLevels(l)<<shift
}

// expire forgets the levels of the windows that have ended since a second.
func (t *thresholdLevels) expire(f *frame, since int64) {
	for w := Day; *t != 0 && w <= Month; w++ {
		if since < f.start[w] {
			t.set(w, belowThresholds)
		}
	}
}

// noteThresholds keeps each threshold that an account has newly reached for DrainThresholds.
func (s *shard) noteThresholds(c *counter, u *usage, limits *Limits) {
	for w := Day; w <= Month; w++ {
		reported, reached := c.Value.reported.of(w), levelOf(u.used(w), limits[w])
		if reached == reported || len(s.thresholds) >= maxWaitingThresholds {
			continue
		}
		for l := reported + 1; l <= reached; l++ {
			s.thresholds = append(s.thresholds, Threshold{s.counters.Key(c), w, l.percent(), u.used(w), limits[w], u.start[w]})
		}
		c.Value.reported.set(w, reached)
	}
}

// withdrawThresholds drops what an account reached only by a charge that was undone.
func (s *shard) withdrawThresholds(account string, u *usage) {
	s.thresholds = slices.DeleteFunc(s.thresholds, func(t Threshold) bool {
		return t.Account == account && t.Start == u.start[t.Window] && levelOf(u.used(t.Window), t.Limit).percent() < t.Percent
	})
}

// DrainThresholds appends the thresholds that Decide and Sweep have found since its
// last call. Another table, as after a restart, reports the same ones again.
func (t *Table) DrainThresholds(into []Threshold) []Threshold {
	eachLocked(t.accountShards(), func(s *shard) {
		into, s.thresholds = append(into, s.thresholds...), nil
	})
	return into
}
