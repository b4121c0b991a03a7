package counters

import (
	"strconv"

	"example.com/rlsd/internal/quota"
)

// A reset starts a billed month or year again from 0, so a period can use up what it includes more than once.
// Each such run is an epoch, and they are numbered from 1.
//
// A reset also gives back the estimates of requests in flight. If one of those turns out too high, the overage
// to correct is that from before the reset. So a reset keeps the usage of the epoch that it ends, and a
// receipt says which epoch its charge was in.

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

func epochKey(key, part string, epoch int64) string {
	return billingKey(key, part+strconv.FormatInt(epoch, 10))
}
