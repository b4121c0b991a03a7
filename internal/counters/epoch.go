package counters

import "strconv"

// A reset starts a billed month or year again from 0, so a period can use up what it includes more than once.
// Each such run is an epoch, and they are numbered from 1.
//
// A cost that is settled after a reset must be billed by the usage that its estimate was part of. So a
// reset keeps the usage of the epoch that it ends, and a receipt says which epoch its charge was in.

func (p billedPeriod) presentEpoch() int64 { return p.total(billingKey(p.key, resetsPart)) + 1 }

// endEpoch records a reset. used is the usage that it gave back.
func (p billedPeriod) endEpoch(used int64) {
	p.add(epochKey(p.key, usagePart, p.presentEpoch()), used, CounterOnly)
	p.add(billingKey(p.key, resetsPart), 1, CounterOnly)
}

// wasResetSince reports whether the epoch of a charge has ended.
func (p billedPeriod) wasResetSince(charge Billing) bool {
	return charge.Epoch != 0 && charge.Epoch < p.presentEpoch()
}

// changeEndedUsage adds an amount to the usage of an epoch that has ended.
func (p billedPeriod) changeEndedUsage(epoch, amount int64) (before, after int64) {
	key := epochKey(p.key, usagePart, epoch)
	before = p.total(key)
	p.add(key, amount, CounterOnly)
	return before, p.total(key)
}

// windowsHolding returns the windows that an Undo or a Settle changes. Those are all of them, except a month
// or a year whose epoch has ended since the charge. t is c's tally.
func (s *shard) windowsHolding(c *counter, t *tally, r *Request) WindowSet {
	if r.Receipt.Month.Epoch == 0 && r.Receipt.Year.Epoch == 0 {
		return 0
	}
	var windows WindowSet
	for _, period := range s.billedPeriods(t, r) {
		if period.wasResetSince(*r.Receipt.billing(period.window)) {
			windows = windows.without(period.window)
		}
	}
	// Reading another counter has made the tally invalid.
	*t = s.stored(c)
	return windows
}

func epochKey(key, part string, epoch int64) string {
	return billingKey(key, part+strconv.FormatInt(epoch, 10))
}
