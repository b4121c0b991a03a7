package counters

import "example.com/rlsd/internal/quota"

// Overage is counted as it happens, by the limit that is in force at that moment. So no
// later change of limit can turn earlier use into overage. An account that has any
// gets a second counter for the meter, which keeps a refund from giving back more
// overage than there was.
//
// A late cost can take usage past the whole overage. That part is excess, and is never billed. A third
// counter holds it, because a cost that turns out lower than its estimate must give the excess back first.
//
// A reset starts a billed month or year again from 0, so a period can use up what it includes more than once.
// Each such run is an epoch, and they are numbered from 1.
//
// A reset also gives back the estimates of requests in flight. If one of those turns out too high, the overage
// to correct is that from before the reset. So a reset keeps the usage of the epoch that it ends, and a
// receipt says which epoch its charge was in.

// overageState is the usage in the two windows that can have overage, the month and the year.
type overageState [2]int64

// overageState is that of the periods in which a request counts. For an Undo or a Settle, they may have ended.
func (s *shard) overageState(t *tally, r *Request) overageState {
	return overageState{s.usedAt(r.Key, t, quota.Month, r.second(t)), s.usedAt(r.Key, t, quota.Year, r.second(t))}
}

func (r *Request) mayChangeOverage() bool {
	if r.Kind.Charges() && !hasOverage(r.Limits) || r.Kind == Look {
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
	for i, period := range s.billedPeriods(r, r.second(t), t.periods) {
		limit, _ := r.Limits.Find(MeterOf(r.Key), period.window)
		switch {
		case r.Kind == Reset:
			// A reset gives quota back, and leaves what is to be billed as it is.
			if r.Windows.Has(period.window) {
				period.endEpoch(before[i])
			}
		case r.Kind == Refund:
			period.addOverage(after[i] - before[i])
		case r.lowersCharge():
			period.giveBack(limit, before[i], r.Receipt.Amount-r.Cost, *r.Receipt.billing(period.window))
		default:
			if billing := period.bill(limit, before[i], after[i]); d.Charged {
				*d.Receipt.billing(period.window) = billing
			}
		}
	}
}

func (r *Request) lowersCharge() bool {
	return r.Kind == Undo || r.Kind == Settle && r.Cost < r.Receipt.Amount
}

// billedPeriod is the month or the year of a meter's counter that holds a second.
type billedPeriod struct {
	shard   *shard
	key     string
	window  quota.Window
	second  int64
	periods *quota.Periods
}

// billedPeriods are those in which a request counts, in the order of an overageState.
func (s *shard) billedPeriods(r *Request, second int64, periods *quota.Periods) [2]billedPeriod {
	return [...]billedPeriod{{s, r.Key, quota.Month, second, periods}, {s, r.Key, quota.Year, second, periods}}
}

// bill records a rise in usage.
func (p billedPeriod) bill(limit quota.Limit, before, after int64) Billing {
	billing := p.presentBilling(limit)
	if limit.Overage == 0 || after <= limit.Amount {
		return billing
	}
	excess := epochKey(p.key, excessPart, billing.Epoch)
	if billing.Overage = limit.OverageOf(after) - limit.OverageOf(before); billing.Overage > 0 {
		p.addOverage(billing.Overage)
		// The overage had room, so the limit has risen or usage has fallen. Earlier excess no longer lies past it.
		p.add(excess, -p.total(excess), CounterOnly)
	}
	p.add(excess, max(after, before, limit.Enforced())-max(before, limit.Enforced()), CounterOnly)
	return billing
}

// giveBack records that an earlier charge has become smaller by amount. used is the usage before this change.
func (p billedPeriod) giveBack(limit quota.Limit, used, amount int64, charge Billing) {
	if limit.Overage == 0 && charge.Overage == 0 {
		return
	}
	epoch := p.presentEpoch()
	if charge.endedBefore(epoch) {
		// A new limit often comes with a reset, and says nothing of the usage before it.
		epoch, used, limit.Amount = charge.Epoch, p.lowerEndedUsage(charge.Epoch, amount), charge.Included
	}

	// The part of the charge that was billed goes back, even if the limit has changed. If it has not, then
	// other lower costs may have moved the charge under the limit, and given that part back already.
	ownOverage := charge.Overage
	if limit.Amount == charge.Included && limit.Overage > 0 {
		ownOverage = min(ownOverage, max(used-limit.Amount, 0))
	}

	// Excess moves into the room that the charge leaves in the overage, and is billed in its place. If the
	// limit has been lowered, other usage may lie past the overage too, and there is room only once that has gone.
	excessKey := epochKey(p.key, excessPart, epoch)
	excess := p.total(excessKey)
	otherPastOverage := max(used-excess, limit.Enforced()) - limit.Enforced()
	replaced := min(excess, max(amount-otherPastOverage, 0))
	p.add(excessKey, -replaced, CounterOnly)

	// A charge that was included may have pushed later ones into the overage, so their overage goes back too.
	// They may have been billed under a larger overage than the present one.
	if limit.Overage > 0 {
		limit.Overage = max(limit.Overage, p.total(overageKey(p.key)))
	}
	pushed := limit.OverageOf(used-replaced) - limit.OverageOf(used-amount)
	p.addOverage(-min(amount-replaced, max(ownOverage, pushed)))
}

// presentEpoch reads a counter, and not the mark that counts resets for thresholds. A counter
// can be found by a second alone, even after its period has ended.
func (p billedPeriod) presentEpoch() int64 { return p.total(billingKey(p.key, resetsPart)) + 1 }

// presentBilling describes a charge that is made now, apart from its overage.
func (p billedPeriod) presentBilling(limit quota.Limit) Billing {
	if limit.Overage == 0 {
		return Billing{}
	}
	return Billing{Included: limit.Amount, Epoch: p.presentEpoch()}
}

// endedBefore reports whether the charge is known to be from an earlier epoch.
func (b Billing) endedBefore(epoch int64) bool { return b.Epoch != 0 && b.Epoch < epoch }

// endEpoch records a reset. used is the usage that it gave back, which is needed only if there is overage to correct.
func (p billedPeriod) endEpoch(used int64) {
	if p.total(overageKey(p.key)) > 0 {
		p.add(epochKey(p.key, usagePart, p.presentEpoch()), used, CounterOnly)
	}
	p.add(billingKey(p.key, resetsPart), 1, CounterOnly)
}

// lowerEndedUsage takes an amount from the usage of an epoch that has ended, and returns that usage as it was.
func (p billedPeriod) lowerEndedUsage(epoch, amount int64) (before int64) {
	key := epochKey(p.key, usagePart, epoch)
	before = p.total(key)
	p.add(key, -amount, CounterOnly)
	return before
}

// noteEpochs completes the receipt of a repeated charge. Its mark has no epoch, so the present one stands for it.
func (s *shard) noteEpochs(r *Request, receipt *Receipt) {
	if !r.Kind.Charges() || !r.mayChangeOverage() {
		return
	}
	for _, period := range s.billedPeriods(r, receipt.Second, r.Periods) {
		limit, _ := r.Limits.Find(MeterOf(r.Key), period.window)
		*receipt.billing(period.window) = period.presentBilling(limit)
	}
}

func (p billedPeriod) addOverage(amount int64) {
	if amount != 0 {
		p.add(overageKey(p.key), amount, Overage)
	}
}

// total reads a counter whose key comes from billingKey.
func (p billedPeriod) total(key string) int64 {
	s := p.shard
	_, hash := s.table.place(key)
	c := s.counters.Find(key, hash)
	if c == nil {
		return 0
	}
	t := s.present(c, p.periods)
	return s.usedAt(key, &t, p.window, min(p.second, t.second))
}

// add changes a counter whose key comes from billingKey, to no less than 0.
func (p billedPeriod) add(key string, amount int64, effect Effect) {
	if amount < 0 {
		amount = max(amount, -p.total(key))
	}
	if amount == 0 {
		return
	}
	s := p.shard
	_, hash := s.table.place(key)
	c := s.findOrInsert(key, hash, s.time.now)
	t := s.present(c, p.periods)
	second := min(p.second, t.second)
	delta := Delta{Key: key, Second: second, Amount: amount, Periods: s.periodsAt(key, second, t.periods, false), Effect: effect, Windows: WindowsOf(p.window)}
	if effect == Overage {
		// History files it under the meter's key. The request's own copy of that key may be reused.
		delta.Key = MeterKey(AccountOf(key), "", MeterOf(key))
	}
	s.add(c, &t, second, amount, delta.Windows)
	s.shelveLate(c, &t, &delta)
	s.record(c, &delta)
}

func hasOverage(limits quota.Limits) bool {
	for i := range limits {
		if limits[i].Overage > 0 {
			return true
		}
	}
	return false
}

func (r *Receipt) billing(window quota.Window) *Billing {
	if window == quota.Month {
		return &r.Month
	}
	return &r.Year
}
