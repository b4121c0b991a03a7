package tiers

import (
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
)

// MaxTopUps is how many top-ups an account holds. The oldest ended one then makes way for a new one.
const MaxTopUps = 500

// AddTopUp adds amounts to the account's present period.
func (e *Edit) AddTopUp(limits quota.Limits, note string) (*tiersv1.TopUp, error) {
	topUp := &tiersv1.TopUp{Id: e.NewID(TopUpID), Limits: StoredLimits(limits), From: e.Now, Note: note}
	e.Check.TopUp(topUp)
	if e.Check.Failed() {
		return nil, e.Check.Err()
	}
	if first := Find(e.Account.TopUps, topUp.Id); first != nil {
		if !slices.Equal(LimitsOf(first.Limits), limits) || first.Note != note {
			return nil, Fail(ErrExists, "this request id already added the top-up %s, which has other amounts or another note; use a new request id", first.Id)
		}
		return first, ErrResent
	}
	if len(e.Account.TopUps) >= MaxTopUps {
		e.dropOldestEndedTopUp()
	}
	e.Account.TopUps = append(e.Account.TopUps, topUp)
	KeepAfterPass(e.Account)
	return topUp, e.finish()
}

// dropOldestEndedTopUp makes way for a new top-up. It spares the top-ups of the last period, because its invoice
// may still be worked out from them.
func (e *Edit) dropOldestEndedTopUp() {
	calendar := e.Calendar()
	oldest := slices.IndexFunc(e.Account.TopUps, func(topUp *tiersv1.TopUp) bool {
		return TopUpStatus(topUp, calendar, e.Horizon-quota.Month.Seconds()).State == Ended
	})
	if oldest >= 0 {
		e.Account.TopUps = slices.Delete(e.Account.TopUps, oldest, oldest+1)
	}
}

// EndTopUp takes a top-up away for the rest of its period.
func (e *Edit) EndTopUp(topUp *tiersv1.TopUp) {
	if TopUpStatus(topUp, e.Calendar(), e.Now).State != Ended {
		topUp.Until = max(e.Now, topUp.From)
	}
}

// TopUp checks a top-up.
func (c *Checker) TopUp(topUp *tiersv1.TopUp) {
	limits := LimitsOf(topUp.Limits)
	c.Text("note", topUp.Note)
	c.LimitsWithoutOverage("top-up", limits)
	if len(limits) == 0 {
		c.Fault("limits", "a top-up needs an amount to add, such as 1000/month")
	}
	for _, limit := range limits {
		switch {
		case !limit.Window.FollowsCalendar():
			c.Fault("limits", "%s cannot be topped up: give a day, a month or a year, or use a boost", limit)
		case limit.Window != limits[0].Window:
			c.Fault("limits", "%s and %s end at different times: make a top-up for each window", limits[0], limit)
		case limit.Amount == 0 || isUnlimited(limit):
			c.Fault("limits", "%s is no amount to add: give a whole number above 0", limit)
		}
	}
}

// TopUpStatus says where a top-up stands at a second, and when it ends.
func TopUpStatus(topUp *tiersv1.TopUp, calendar *quota.Calendar, second int64) TermStatus {
	status := TermStatus{State: Applies, Until: min(calendar.Period(topUpWindow(topUp), topUp.From).End, latestEnd(topUp))}
	if second < topUp.From {
		status.State = Scheduled
	} else if second >= status.Until {
		status.State = Ended
	}
	return status
}

func topUpWindow(topUp *tiersv1.TopUp) quota.Window {
	for _, limit := range LimitsOf(topUp.Limits) {
		return limit.Window
	}
	return quota.Day
}

// latestEnd lets a decision pass over old top-ups without working out their periods.
// Each change of date or zone can stretch a period by up to its own length, so this allows for several.
func latestEnd(topUp *tiersv1.TopUp) int64 {
	const periods = 6
	return min(EndOf(topUp.Until), topUp.From+periods*topUpWindow(topUp).Seconds())
}
