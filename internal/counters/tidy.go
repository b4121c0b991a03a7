package counters

import "example.com/rlsd/internal/quota"

const cellBytes = 8

// fate is what the current tidy does with a counter.
type fate uint8

const (
	kept fate = iota
	protected
	dropped
)

// Sweep frees the counters whose windows have ended.
//
// It also compares the usage of this replica's own accounts with their limits, because a limit can
// change while an account makes no request. It queues the thresholds that it finds, and returns how
// many accounts are near a limit in any window. owns says which accounts are this replica's. If it is
// nil, none are compared.
func (t *Table) Sweep(now int64, owns func(account string) bool) (near int) {
	t.marks.sweep(t.config.timeAt(now), nil)
	scan(t.shards[:], now, func(s *shard) {
		s.tidy()
		if owns != nil {
			near += s.checkLimits(owns)
		}
	}, func() {})
	return near
}

// checkLimits returns how many of the shard's accounts are near a limit.
func (s *shard) checkLimits(owns func(account string) bool) int {
	var cells peekCells
	var near map[string]bool
	for _, c := range s.counters.All() {
		key := s.counters.Key(c)
		if !isBilled(key) || !owns(AccountOf(key)) {
			continue
		}
		account := s.table.config.account(AccountOf(key))
		limits, t := account.Limits.Of(MeterOf(key)), s.peek(c, account.Calendar, &cells)
		s.noteThresholds(&t, &Request{Key: key, Limits: limits, Kind: ChargeLate}, step{others: s.undecided[key]}, &Decision{Allowed: true})
		if _, share := t.totals().Fullest(limits); share >= NearPercent/100.0 {
			put(&near, AccountOf(key), true)
		}
	}
	return len(near)
}

func (s *shard) bytes() int { return s.counters.Bytes() + cellBytes*len(s.cells) }

func (s *shard) cellsInUse(c *counter) int {
	return lanesOf(s.counters.Key(c)) + int(c.Value.bucketCount)
}

func (s *shard) counterBytes(c *counter) int {
	return s.counters.EntryBytes() + len(s.counters.Key(c)) + cellBytes*s.cellsInUse(c)
}

// tidy drops the counters that are empty or do not fit the budget, and frees unused memory.
func (s *shard) tidy() {
	s.tidyShelf()
	mayBeFull := s.bytes() > s.budget.each
	var empty, forgettableBytes int
	for _, c := range s.counters.All() {
		key, t := s.counters.Key(c), s.dropEnded(c)
		switch {
		case t.empty() && s.shelf[key] == nil:
			c.Value.fate = dropped
			empty++
		case mayBeFull && !isRule(key) && s.table.config.Registered(AccountOf(key)):
			c.Value.fate = protected
		default:
			c.Value.fate = kept
			forgettableBytes += s.counterBytes(c)
		}
	}
	if forgettableBytes > s.budget.each {
		s.chooseForgotten()
	}
	if empty > 0 || forgettableBytes > s.budget.each {
		s.counters.Retain(func(c *counter) bool {
			if c.Value.fate == dropped {
				delete(s.shelf, s.counters.Key(c))
			}
			return c.Value.fate != dropped
		})
		s.tidyReports()
	}
	s.packCells()
	s.packPeriods()
	// Each tidy reads the whole shard, so the next waits for growth in proportion.
	s.tidyAt = s.bytes() + max(s.budget.each-forgettableBytes, s.budget.each/8, s.bytes()/8)
}

// dropEnded clears the usage that can never count again, and returns what is left. It
// does not move the counter to the present, for which it would need the account's calendar.
func (s *shard) dropEnded(c *counter) tally {
	t := s.stored(c)
	for lane, total := range t.total {
		if lane != t.rolling && total != 0 && s.surelyEnded(keptFor(s.counters.Key(c), lane, t.bounds[lane])) && !s.wasExtended(c, &t, lane) {
			t.total[lane] = 0
		}
	}
	live := t.buckets[:0]
	for _, b := range t.buckets {
		second := t.secondOf(b, t.second)
		if amountOf(b) == 0 || s.surelyEnded(quota.Period{Start: second, End: t.bucketEnd(second)}) {
			t.total[t.rolling] -= amountOf(b)
		} else {
			live = append(live, b)
		}
	}
	t.buckets, c.Value.bucketCount = live, uint8(len(live))
	if len(live) == 0 && t.rolling != noLane {
		t.total[t.rolling] = 0
	}
	return t
}

func (s *shard) surelyEnded(life quota.Period) bool {
	// A change of calendar can extend a period at its last moment, and takes a little while to reach every replica.
	if life.End-life.Start > quota.HourSeconds {
		life.End += MaxClockLead
	}
	return life.End <= s.time.now && !s.time.mayReturn(life)
}

// wasExtended reports whether a change of calendar, since the counter was last used, has moved the end of a lane's period.
func (s *shard) wasExtended(c *counter, t *tally, lane int) bool {
	key := s.counters.Key(c)
	period := s.calendarPeriod(key, t.frame, lane, t.second)
	return period != quota.Period{} && !s.surelyEnded(keptFor(key, lane, period))
}

// calendarPeriod is a lane's period at a second, by the calendar that the account has now. It is
// empty if the lane follows no calendar of the account's own.
func (s *shard) calendarPeriod(key string, f *frame, lane int, second int64) quota.Period {
	window := f.windowIn(lane)
	if f.window != 0 || !window.FollowsCalendar() {
		return quota.Period{}
	}
	calendar := s.table.config.account(AccountOf(key)).Calendar
	if calendar == nil {
		return quota.Period{}
	}
	return calendar.Period(window, second)
}

// packCells frees the cells that counters have outgrown or no longer use, if that is worth a copy.
func (s *shard) packCells() {
	// A counter that is in use keeps a spare bucket, or its next second would move it again.
	bucketSpace := func(c *counter) int {
		return int(min(c.Value.bucketCount+min(c.Value.bucketCount, 1), c.Value.bucketSpace))
	}
	needed := 0
	for _, c := range s.counters.All() {
		needed += lanesOf(s.counters.Key(c)) + bucketSpace(c)
	}
	if cap(s.cells) <= needed*3/2 {
		return
	}
	old := s.cells
	s.cells = make([]int64, 0, needed)
	for _, c := range s.counters.All() {
		s.placeCells(c, old[c.Value.cells:][:s.cellsInUse(c)], bucketSpace(c))
	}
}

// packPeriods frees the periods that no counter is in any more.
func (s *shard) packPeriods() {
	old := s.periods
	if len(old) == 1 {
		return
	}
	s.periods, s.periodPlaces = []*quota.Periods{nil}, nil
	for _, c := range s.counters.All() {
		c.Value.periods = s.placeOfPeriods(old[c.Value.periods])
	}
}
