package counters

import "example.com/rlsd/internal/quota"

// Overage is counted as it happens, by the limit that is in force at that moment. So no
// later change of limit can turn earlier use into overage. An account that has any
// gets a second counter for the meter, which keeps a refund from giving back more
// overage than there was.

// overageState is the usage in the two windows that can have overage, the month and the year.
type overageState [2]int64

// overageState is that of the periods in which a request counts. For an Undo or a Settle, they may have ended.
func (s *shard) overageState(t *tally, r *Request) overageState {
	return overageState{s.usedAt(r.Key, t, quota.Month, r.second(t)), s.usedAt(r.Key, t, quota.Year, r.second(t))}
}

func (r *Request) mayChangeOverage() bool {
	// A reset gives quota back, and leaves what is to be billed as it is.
	if r.Kind.Charges() && !hasOverage(r.Limits) || r.Kind == Look || r.Kind == Reset {
		return false
	}
	return isBilled(r.Key)
}

// billOverage is called after a request has been applied to t. It compares t with its state before the
// request, records the change in overage, and notes that change in the decision's receipt.
func (s *shard) billOverage(t *tally, r *Request, before overageState, d *Decision) {
	after := s.overageState(t, r)
	if r.Kind.Charges() && after == before {
		return
	}
	second, periods := r.second(t), t.periods
	for i, window := range [...]quota.Window{quota.Month, quota.Year} {
		limit, _ := r.Limits.Find(MeterOf(r.Key), window)
		amount := limit.OverageOf(after[i]) - limit.OverageOf(before[i])
		switch r.Kind {
		case Refund:
			amount = after[i] - before[i]
		case Undo, Settle:
			// The charge's own overage goes back even if the limit has changed since. But late costs can take
			// usage past the whole overage, where it is not billed, and that part must go back first.
			hasUnbilled := limit.Overage > 0 && before[i] > limit.Enforced()
			if returned := r.Receipt.Amount - r.Cost; returned > 0 && !hasUnbilled {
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
	if c == nil && amount < 0 {
		return
	}
	c = s.findOrInsert(ownKey, hash, s.time.now)
	t := s.present(c, periods)
	second = min(second, t.second)
	amount = max(amount, -s.usedAt(ownKey, &t, window, second))
	if amount == 0 {
		return
	}
	delta := Delta{Key: MeterKey(AccountOf(ownKey), "", MeterOf(ownKey)), Second: second, Amount: amount, Periods: s.periodsAt(key, second, t.periods, false), Effect: Overage, Windows: WindowsOf(window)}
	s.add(c, &t, second, amount, delta.Windows)
	s.shelveLate(c, &t, &delta)
	s.record(c, &delta)
}
