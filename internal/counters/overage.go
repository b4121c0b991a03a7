package counters

import "example.com/rlsd/internal/quota"

// Overage is counted as it happens, by the limit that is in force at that moment. So no
// later change of limit can turn earlier use into overage. An account that has any
// gets a second counter for the meter, which keeps a refund from giving back more
// overage than there was.

// overageState is the usage in the two windows that can have overage, the month and the year.
type overageState [2]int64

func (t *tally) overageState() overageState {
	if t.window != 0 {
		return overageState{}
	}
	return overageState{t.used(laneOf(quota.Month)), t.used(laneOf(quota.Year))}
}

// billOverage is called after a request has been applied to t. It compares t with its state before the
// request, records the change in overage, and notes that change in the decision's receipt.
func (s *shard) billOverage(t *tally, r *Request, before overageState, d *Decision) {
	after := t.overageState()
	addsNone := r.Kind.Charges() && (after == before || !hasOverage(r.Limits))
	// A reset gives quota back, and leaves what is to be billed as it is.
	if addsNone || r.Kind == Look || r.Kind == Reset || !isBilled(r.Key) {
		return
	}
	second, periods := t.second, t.periods
	if r.Kind == Undo || r.Kind == Settle {
		second = max(min(r.Receipt.Second, second), 0)
	}
	for i, window := range [...]quota.Window{quota.Month, quota.Year} {
		limit, _ := r.Limits.Find(MeterOf(r.Key), window)
		amount := limit.OverageOf(after[i]) - limit.OverageOf(before[i])
		switch r.Kind {
		case Refund:
			amount = after[i] - before[i]
		case Undo, Settle:
			// The charge's own overage goes back even if the limit has changed since, or the period has ended.
			if returned := r.Receipt.Amount - r.Cost; returned > 0 {
				amount = min(amount, -min(returned, *r.Receipt.overage(window)))
			}
		}
		if amount != 0 {
			s.changeOverage(r.Key, window, second, amount, periods)
		}
		if d.Charged {
			*d.Receipt.overage(window) = amount
		}
	}
}

func hasOverage(limits quota.Limits) bool {
	for i := range limits {
		if limits[i].Overage > 0 {
			return true
		}
	}
	return false
}

func (r *Receipt) overage(window quota.Window) *int64 {
	if window == quota.Month {
		return &r.MonthOverage
	}
	return &r.YearOverage
}

func (s *shard) changeOverage(key string, window quota.Window, second, amount int64, periods *quota.Periods) {
	ownKey := overageKey(key)
	_, hash := s.table.place(ownKey)
	c := s.counters.Find(ownKey, hash)
	if c == nil && amount < 0 && second >= periods.Of(window, s.time.now).Start {
		return
	}
	c = s.findOrInsert(ownKey, hash, s.time.now)
	t := s.present(c, periods)
	second = min(second, t.second)
	if lane := laneOf(window); t.covers(lane, second) {
		amount = max(amount, -t.used(lane))
	}
	if amount != 0 {
		s.add(c, &t, second, amount, WindowsOf(window))
		s.record(c, &Delta{Key: MeterKey(AccountOf(ownKey), "", MeterOf(ownKey)), Second: second, Amount: amount, Periods: s.periodsAt(key, second, t.periods, false), Effect: Overage, Windows: WindowsOf(window)})
	}
}
