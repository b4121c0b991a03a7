package counters

import (
	"slices"

	"example.com/rlsd/internal/quota"
)

// second is the one in which the request changes t.
func (r *Request) second(t *tally) int64 {
	if r.Kind == Undo || r.Kind == Settle {
		return max(min(r.Receipt.Second, t.second), 0)
	}
	return t.second
}

// replace changes an earlier charge to another amount, in the second in which it was made.
// Undoing a charge, settling a reserved cost and freeing a slot are all this.
func (s *shard) replace(c *counter, t *tally, r *Request, amount int64) {
	windows := s.windowsToChange(c, t, r)
	s.change(c, t, r.second(t), amount-min(r.Receipt.Amount, MaxCost), Used, windows)
	s.raiseToZero(c, t)
}

// windowsToChange returns the windows that an Undo or a Settle changes. A lower cost leaves out a month or a
// year whose epoch has ended since the charge. t is c's tally, which is read again after the other counters.
func (s *shard) windowsToChange(c *counter, t *tally, r *Request) (windows WindowSet) {
	if !r.lowersCharge() || r.Receipt.Month.Epoch == 0 && r.Receipt.Year.Epoch == 0 {
		return windows
	}
	for _, period := range s.billedPeriods(r, r.second(t), t.periods) {
		if r.Receipt.billing(period.window).endedBefore(period.presentEpoch()) {
			windows = windows.without(period.window)
		}
	}
	*t = s.stored(c)
	return windows
}

// raiseToZero is called after usage has been given back. If the counter was reset between a charge and
// its undoing, a total is now below 0. Left there, it would let the account use more than its limit.
func (s *shard) raiseToZero(c *counter, t *tally) {
	s.cancel(c, t, func(part portion) bool { return part.amount < 0 })
}

func (s *shard) reset(c *counter, t *tally, windows WindowSet) {
	s.cancel(c, t, func(part portion) bool { return t.window != 0 || windows.hasLane(part.lane) })
}

// cancel brings the chosen parts of a counter to 0, and leaves history alone.
func (s *shard) cancel(c *counter, t *tally, chosen func(portion) bool) {
	var parts []portion
	for part := range t.portions() {
		if chosen(part) {
			parts = append(parts, part)
		}
	}
	for _, part := range parts {
		s.change(c, t, part.second, -part.amount, CounterOnly, t.only(part.lane))
	}
}

// refund gives back the latest hits. An account's earlier days are final, and stay.
func (s *shard) refund(c *counter, t *tally, amount int64) {
	take := func(second, available int64) {
		taken := max(min(amount, available), 0)
		s.change(c, t, second, -taken, Used, 0)
		amount -= taken
	}
	for _, b := range slices.Backward(slices.Clone(t.buckets)) {
		take(t.secondOf(b, t.second), amountOf(b))
	}
	// What is left is older than the rolling minute. Its seconds are not known, so it is
	// dated at the start of the shortest window that has it.
	takeOlder := func(lane int) { take(t.bounds[lane].Start, t.total[lane]) }
	switch hour, day := laneOf(quota.Hour), laneOf(quota.Day); {
	case t.window == 0:
		// In some zones the day starts in the middle of an hour, which then holds yesterday's hits too.
		if t.covers(day, t.bounds[hour].Start) {
			takeOlder(hour)
		}
		takeOlder(day)
	case t.rolling == noLane:
		takeOlder(0)
	}
	s.raiseToZero(c, t)
}
