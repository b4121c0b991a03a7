package counters

import (
	"iter"
	"slices"

	"example.com/rlsd/internal/quota"
)

// maxSum caps every sum, above any limit, so that none can wrap around.
const maxSum = 1 << 54

func clamp(amount int64) int64 { return max(-maxSum, min(amount, maxSum)) }

// A bucket is the usage in one tick of a rolling window. Its high 56 bits hold the amount, and its low
// byte holds the low byte of the tick's number. A window has fewer than 256 ticks, so that byte is
// enough to tell which tick is meant.
type bucket = int64

func newBucket(tick, amount int64) bucket { return amount<<8 | tick&0xff }
func amountOf(b bucket) int64             { return b >> 8 }

// tally is what one counter has used, as of its frame's second. It is the same
// whatever the order in which amounts are added, which is what lets replicas merge
// their journals.
type tally struct {
	*frame
	total   []int64  // one for each lane
	buckets []bucket // the rolling window's ticks that saw traffic, oldest first
}

// secondOf is the first second of a bucket of a counter that was last used at latest.
func (f *frame) secondOf(b bucket, latest int64) int64 {
	if f.tick == 1 {
		return latest - int64(uint8(latest)-uint8(b)) // the usual case, without a division
	}
	last := latest / f.tick
	return (last - int64(uint8(last)-uint8(b))) * f.tick
}

// advance forgets what has left the windows since the counter was last used.
func (t *tally) advance(latest int64) {
	for lane := range t.total {
		if !t.covers(lane, latest) {
			t.total[lane] = 0
		}
	}
	if len(t.buckets) == 0 {
		return
	}
	expired := 0
	for expired < len(t.buckets) && !t.covers(t.rolling, t.secondOf(t.buckets[expired], latest)) {
		t.total[t.rolling] -= amountOf(t.buckets[expired])
		expired++
	}
	t.buckets = slices.Delete(t.buckets, 0, expired)
	if len(t.buckets) == 0 {
		t.total[t.rolling] = 0
	}
}

// redate is for a clock that has gone back. The counter was last used at latest, and redate shifts its
// usage back to the frame's second. That frees no quota: each window keeps its total, and each bucket
// keeps its age.
func (t *tally) redate(latest int64) {
	for i, b := range t.buckets {
		t.buckets[i] = newBucket(t.secondOf(b, latest)/t.tick-latest/t.tick+t.second/t.tick, amountOf(b))
	}
}

// add counts a signed amount in each of the windows that still covers its second,
// which is not after the frame's. There must be space for one more bucket.
func (t *tally) add(second, amount int64, windows WindowSet) {
	amount = clamp(amount)
	for lane, total := range t.total {
		if t.covers(lane, second) && windows.hasLane(lane) {
			t.total[lane] = clamp(total + amount)
		}
	}
	if !t.needsBucket(second, windows) {
		return
	}
	tick := second
	if t.tick > 1 {
		tick /= t.tick
	}
	i := len(t.buckets)
	for i > 0 && t.secondOf(t.buckets[i-1], t.second) > second {
		i--
	}
	if i > 0 && uint8(t.buckets[i-1]) == uint8(tick) {
		t.buckets[i-1] = newBucket(tick, clamp(amountOf(t.buckets[i-1])+amount))
		return
	}
	t.buckets = slices.Insert(t.buckets, i, newBucket(tick, amount))
}

func (t *tally) needsBucket(second int64, windows WindowSet) bool {
	return t.rolling != noLane && t.covers(t.rolling, second) && windows.hasLane(t.rolling)
}

// used is a window's usage. A total is below 0 only while a refund has arrived
// ahead of the hits that it refunds.
func (t *tally) used(lane int) int64 { return max(t.total[lane], 0) }

func (t *tally) empty() bool {
	return len(t.buckets) == 0 && !slices.ContainsFunc(t.total, func(total int64) bool { return total != 0 })
}

// remaining is the largest cost that fits every limit. leftOut is an amount of usage to disregard,
// such as other calls' undecided charges.
func (t *tally) remaining(limits quota.Limits, leftOut int64) int64 {
	remaining := int64(quota.Unlimited)
	for i := range limits {
		remaining = min(remaining, limits[i].Remaining(max(t.total[t.laneFor(&limits[i])]-leftOut, 0)))
	}
	return remaining
}

// frees is the second by which amount will have left a window.
func (t *tally) frees(lane int, amount int64) int64 {
	if lane != t.rolling {
		return t.bounds[lane].End
	}
	for _, b := range t.buckets {
		amount -= amountOf(b)
		if amount <= 0 {
			return t.secondOf(b, t.second) + t.ticks*t.tick
		}
	}
	return t.bucketEnd(t.second)
}

// portion is the usage in one window, or in one bucket of a rolling window.
type portion struct {
	lane           int
	second, amount int64
	// life is the time during which the usage counts.
	life quota.Period
}

// delta is the change that gives an empty counter this portion.
func (f *frame) delta(key string, part portion) Delta {
	return Delta{Key: key, Second: part.second, Amount: part.amount, Periods: f.periods, Effect: CounterOnly, Windows: f.only(part.lane)}
}

// portions yields those parts of the tally that are not 0. The buckets come last.
func (t *tally) portions() iter.Seq[portion] {
	return func(yield func(portion) bool) {
		for lane, total := range t.total {
			if lane != t.rolling && total != 0 && !yield(portion{lane, t.second, total, t.bounds[lane]}) {
				return
			}
		}
		for _, b := range t.buckets {
			second := t.secondOf(b, t.second)
			if amountOf(b) != 0 && !yield(portion{t.rolling, second, amountOf(b), quota.Period{Start: second, End: t.bucketEnd(second)}}) {
				return
			}
		}
	}
}

// Totals is a counter's usage in each of its windows.
type Totals [accountLanes]int64

// In is the usage in a window. A counter with one window gives that usage for any.
func (t Totals) In(window quota.Window) int64 { return t[laneOf(min(window, quota.Year))] }

// Fullest is the limit whose amount is used by the largest share, and that share.
// Of two that are as full, it is the later.
func (t Totals) Fullest(limits quota.Limits) (fullest quota.Limit, share float64) {
	for _, limit := range limits {
		if s := limit.Share(t.In(limit.Window)); s >= share {
			fullest, share = limit, s
		}
	}
	return fullest, share
}

func (t *tally) totals() (totals Totals) {
	for lane := range totals {
		totals[lane] = t.used(min(lane, t.lanes-1))
	}
	return totals
}
