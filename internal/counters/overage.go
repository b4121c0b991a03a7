package counters

import (
	"math"

	"example.com/rlsd/internal/quota"
)

// Overage is counted as it happens, by the limit that is in force at that moment. So no
// later change of limit can turn earlier use into overage. An account that has any
// gets a second counter for the meter, which keeps a refund from giving back more
// overage than there was.
//
// A late cost can take usage past the whole overage. That part is excess, and is never billed. A third
// counter holds it, because a cost that turns out lower than its estimate must give the excess back first.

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
		period := billedPeriod{s, r.Key, window, second, periods}
		limit, _ := r.Limits.Find(MeterOf(r.Key), window)
		switch {
		case r.Kind == Refund:
			period.addOverage(after[i] - before[i])
		case r.Kind == Undo, r.Kind == Settle && r.Cost < r.Receipt.Amount:
			period.giveBack(limit, before[i], r.Receipt.Amount-r.Cost, *r.Receipt.overage(window))
		default:
			if overage := period.bill(limit, before[i], after[i]); d.Charged {
				*d.Receipt.overage(window) = overage
			}
		}
	}
}

// billedPeriod is the month or the year of a meter's counter that holds a second.
type billedPeriod struct {
	shard   *shard
	key     string
	window  quota.Window
	second  int64
	periods *quota.Periods
}

// bill records a rise in usage, and returns the part of it that is overage.
func (p billedPeriod) bill(limit quota.Limit, before, after int64) (overage int64) {
	if limit.Overage == 0 {
		return 0
	}
	if overage = limit.OverageOf(after) - limit.OverageOf(before); overage > 0 {
		p.addOverage(overage)
		// There was room in the overage, so a higher limit or a reset has absorbed any earlier excess.
		p.addExcess(-math.MaxInt64)
	}
	p.addExcess(max(after-max(before, limit.Enforced()), 0))
	return overage
}

// giveBack records that an earlier charge has become smaller. used is the usage before that, and
// ownOverage is what the charge was billed. That goes back even if the limit has changed since.
func (p billedPeriod) giveBack(limit quota.Limit, used, amount, ownOverage int64) {
	if limit.Overage == 0 && ownOverage == 0 {
		return
	}
	excess := -p.addExcess(-amount)
	overage := ownOverage
	if limit.Overage > 0 {
		// Later charges were billed because this one had taken what was included.
		overage = max(overage, used-excess-limit.Amount)
	}
	p.addOverage(-min(amount-excess, overage))
}

func (p billedPeriod) addOverage(amount int64) {
	if amount != 0 {
		p.add(overageKey(p.key), amount, Overage)
	}
}

// addExcess returns the change that it made. Excess never falls below 0.
func (p billedPeriod) addExcess(amount int64) int64 {
	if amount == 0 {
		return 0
	}
	return p.add(excessKey(p.key), amount, CounterOnly)
}

// add changes one of the counters that accompany the meter's, to no less than 0. It returns the change.
func (p billedPeriod) add(key string, amount int64, effect Effect) int64 {
	s := p.shard
	_, hash := s.table.place(key)
	if amount < 0 && s.counters.Find(key, hash) == nil {
		return 0
	}
	c := s.findOrInsert(key, hash, s.time.now)
	t := s.present(c, p.periods)
	second := min(p.second, t.second)
	amount = max(amount, -s.usedAt(key, &t, p.window, second))
	if amount == 0 {
		return 0
	}
	delta := Delta{Key: key, Second: second, Amount: amount, Periods: s.periodsAt(key, second, t.periods, false), Effect: effect, Windows: WindowsOf(p.window)}
	if effect == Overage {
		// History files it under the meter's key. The request's own copy of that key may be reused.
		delta.Key = MeterKey(AccountOf(key), "", MeterOf(key))
	}
	s.add(c, &t, second, amount, delta.Windows)
	s.shelveLate(c, &t, &delta)
	s.record(c, &delta)
	return amount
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
