package counters

import "example.com/rlsd/internal/quota"

// Len is the number of counters.
func (t *Table) Len() (counters int) {
	glance(t.shards[:], func(s *shard) { counters += s.counters.Len() })
	return counters
}

// Forgotten is how many counters have been dropped to keep within the Budget while their usage still counted against a limit.
func (t *Table) Forgotten() (accounts, rules int64) {
	glance(t.accountShards(), func(s *shard) { accounts += s.forgotten })
	glance(t.ruleShards(), func(s *shard) { rules += s.forgotten })
	return accounts, rules
}

// Used is what a counter has used of each window.
func (t *Table) Used(key string, now int64) (used Totals) {
	t.read(key, now, func(tally *tally) { used = tally.totals() })
	return used
}

// LastMinute is a meter's usage in each of the last 60 seconds, oldest first.
func (t *Table) LastMinute(key string, now int64) (seconds [quota.MinuteSeconds]int64) {
	t.read(key, now, func(tally *tally) {
		for part := range tally.portions() {
			if tally.windowIn(part.lane) == quota.Minute {
				seconds[part.second-tally.bounds[part.lane].Start] = max(part.amount, 0)
			}
		}
	})
	return seconds
}

// read visits a counter's present usage, if the counter exists.
func (t *Table) read(key string, now int64, visit func(*tally)) {
	s, hash := t.lock(key, now)
	defer s.mu.Unlock()
	if c := s.counters.Find(key, hash); c != nil {
		tally := s.peek(c, s.calendarOf(key), new(peekCells))
		visit(&tally)
	}
}

func (s *shard) calendarOf(key string) *quota.Calendar {
	if windowOf(key) != 0 {
		return nil
	}
	return s.table.config.account(AccountOf(key)).Calendar
}

// Summary is a counter's usage.
type Summary struct {
	Key  string
	Used Totals
}

// EachMeter visits the accounts' own usage of each meter, where there is any. It does
// so in no order, and with no lock held. AccountOf and MeterOf read a summary's key.
func (t *Table) EachMeter(now int64, visit func(Summary)) {
	each(t.accountShards(), now, quota.Year, isBilled, visit)
}

// EachInWindow visits what accounts have used of one meter in one window, as EachMeter does, but much
// faster. It reads only the accounts that are wanted, which it asks while it holds a lock.
func (t *Table) EachInWindow(meter string, window quota.Window, now int64, wanted func(account string) bool, visit func(account string, used int64)) {
	chosen := func(key string) bool { return isBilled(key) && MeterOf(key) == meter && wanted(AccountOf(key)) }
	each(t.accountShards(), now, window, chosen, func(s Summary) { visit(AccountOf(s.Key), s.Used.In(window)) })
}

// MetersOf lists the meters for which an account has a counter of its own, in no order.
func (t *Table) MetersOf(account string, now int64) (meters []string) {
	s, _ := t.lock(account, now)
	defer s.mu.Unlock()
	for _, c := range s.counters.All() {
		if key := s.counters.Key(c); AccountOf(key) == account && isBilled(key) {
			meters = append(meters, MeterOf(key))
		}
	}
	return meters
}

// EachOfRule visits a rule's counters that have usage, one for each window, as EachMeter does.
func (t *Table) EachOfRule(rule RuleID, now int64, visit func(Summary)) {
	each(t.ruleShards(), now, quota.Year, func(key string) bool { return ruleOf(key) == string(rule[:]) }, visit)
}

// each gives totals that are right for the windows up to the longest. Finding an account's
// calendar takes longer than all the rest, and the second, the minute and the hour need none.
func each(shards []shard, now int64, longest quota.Window, chosen func(key string) bool, visit func(Summary)) {
	var summaries []Summary
	var cells peekCells
	scan(shards, now, func(s *shard) {
		summaries = summaries[:0]
		for _, c := range s.counters.All() {
			if key := s.counters.Key(c); chosen(key) {
				var calendar *quota.Calendar
				// Peeking also moves a counter that a wrong clock left in the future, and that needs the true periods.
				if longest.FollowsCalendar() || s.secondFor(c) < int64(c.Value.latest) {
					calendar = s.calendarOf(key)
				}
				t := s.peek(c, calendar, &cells)
				summaries = append(summaries, Summary{key, t.totals()})
			}
		}
	}, func() {
		for _, summary := range summaries {
			if summary.Used != (Totals{}) {
				visit(summary)
			}
		}
	})
}
