package counters

import "example.com/rlsd/internal/quota"

// A counter keeps one total for each of its windows, and a lane is the place of one
// total. A meter's counter has a lane for each of quota.AccountWindows, packed
// together so that a decision finds them all at once. Every other counter has one.
const (
	accountLanes = int(quota.Year-quota.Second) + 1
	noLane       = -1
	// maxTicks is how many buckets a rolling window is divided into.
	maxTicks = quota.MinuteSeconds
)

func laneOf(window quota.Window) int { return int(window - quota.Second) }

// lanesOf is how many lanes the counter with this key has.
func lanesOf(key string) int {
	if windowOf(key) == 0 {
		return accountLanes
	}
	return 1
}

// frame places a counter's windows as of one second. Most counters have the same
// frame in the same second, so a shard keeps the last one that it worked out.
type frame struct {
	second  int64
	window  quota.Window // as in the counter's key
	periods *quota.Periods

	lanes  int
	bounds [accountLanes]quota.Period
	// rolling is the lane whose window rolls, or noLane. That window is ticks
	// buckets long, and each bucket covers tick seconds.
	rolling     int
	tick, ticks int64
}

// set places the windows. utc are UTC's periods at that second, which are slow to work out.
func (f *frame) set(window quota.Window, second int64, periods, utc *quota.Periods) {
	*f = frame{second: second, window: window, periods: periods, lanes: 1, rolling: noLane, tick: 1, ticks: maxTicks}
	if window == 0 {
		f.lanes = accountLanes
	}
	if periods == nil {
		periods = utc
	}
	for lane := range f.lanes {
		if f.windowIn(lane).Rolls() {
			f.rolling = lane
		}
		f.bounds[lane] = periods.Of(f.windowIn(lane), second)
	}
	if window.Unit() == quota.Concurrent {
		// A slot may be taken in the last second of its bucket, and must still live its whole time.
		lifetime := window.Seconds()
		f.tick = (lifetime + maxTicks - 1) / maxTicks
		f.ticks = (lifetime + 2*(f.tick-1)) / f.tick
		f.bounds[0].Start = (second/f.tick - f.ticks + 1) * f.tick
	}
}

func (f *frame) windowIn(lane int) quota.Window {
	if f.window != 0 {
		return f.window
	}
	return quota.Second + quota.Window(lane)
}

func (f *frame) laneFor(limit *quota.Limit) int {
	if f.window != 0 {
		return 0
	}
	return laneOf(limit.Window)
}

// covers reports whether a lane's window still holds a second that is not after the frame's.
func (f *frame) covers(lane int, second int64) bool { return second >= f.bounds[lane].Start }

// only is the set of one lane's window.
func (f *frame) only(lane int) WindowSet {
	if f.window != 0 {
		return 0
	}
	return 1 << lane
}

// bucketEnd is when the bucket that holds a second leaves the rolling window.
func (f *frame) bucketEnd(second int64) int64 { return (second/f.tick + f.ticks) * f.tick }
