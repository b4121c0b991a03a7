package adminmsg

import (
	"cmp"
	"time"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
)

// maxSteps bounds a timeline, since each step repeats its terms with their notes.
const maxSteps = 100

// Summary explains an account, nil if unregistered, at a second, as a listing does.
func Summary(catalog *tiers.Catalog, id string, account *tiersv1.Account, second int64) *adminv1.AccountView {
	view := &adminv1.AccountView{Account: Account(id, account), Registered: account != nil, TimeZone: catalog.ZoneOf(account)}
	var present tiers.Step
	// A step may change only where the limits come from, which is no news to the customer.
	for step := range catalog.Steps(account, second) {
		switch {
		case view.InForce == nil:
			present, view.InForce = step, inForce(catalog, account, step)
		case view.NextChange != nil:
			view.NextChange.Until = Timestamp(step.At)
			return view
		case !step.SameEffect(present):
			view.InForce.Until, view.NextChange = Timestamp(step.At), inForce(catalog, account, step)
		}
	}
	return view
}

// View is Summary with the timeline, the periods, and the status of each term and top-up.
func View(catalog *tiers.Catalog, id string, account *tiersv1.Account, second int64) *adminv1.AccountView {
	view, calendar := Summary(catalog, id, account, second), catalog.CalendarOf(account)
	view.Timeline = timeline(catalog, account, second)
	for _, window := range []quota.Window{quota.Day, quota.Month, quota.Year} {
		period := calendar.Period(window, second)
		view.Periods = append(view.Periods, &adminv1.QuotaPeriod{Window: window.String(), From: Timestamp(period.Start), Until: Timestamp(min(period.End, tiers.MaxSecond))})
	}
	today := cmp.Or(calendar.Periods(second), new(quota.UTCPeriods(second)))
	view.Date = new(time.Unix(today.Date*quota.DaySeconds, 0).UTC().Format(time.DateOnly))
	statuses := tiers.TermStatuses(account, second)
	for _, topUp := range account.GetTopUps() {
		statuses[topUp.Id] = tiers.TopUpStatus(topUp, calendar, second)
	}
	view.Terms = map[string]*adminv1.TermStatus{}
	for id, status := range statuses {
		view.Terms[id] = &adminv1.TermStatus{State: adminv1.ContractState(status.State), Until: Timestamp(status.Until), Renewed: status.Renewed}
	}
	return view
}

// ZoneOf names an account's time zone, and is nil for UTC.
func ZoneOf(catalog *tiers.Catalog, account *tiersv1.Account) *string {
	if zone := catalog.ZoneOf(account); zone != time.UTC.String() {
		return &zone
	}
	return nil
}

func timeline(catalog *tiers.Catalog, account *tiersv1.Account, second int64) (steps []*adminv1.InForce) {
	for step := range catalog.Steps(account, second) {
		if len(steps) > 0 {
			steps[len(steps)-1].Until = Timestamp(step.At)
		}
		if len(steps) == maxSteps {
			break
		}
		steps = append(steps, inForce(catalog, account, step))
	}
	return steps
}

func limitInForce(source tiers.Source) *adminv1.LimitInForce {
	message := &adminv1.LimitInForce{Limit: Limit(source.Limit), Contract: source.Contract, Boost: source.Boost}
	if source.ToppedUp != 0 {
		message.ToppedUp = AmountValue(source.ToppedUp)
	}
	return message
}

func inForce(catalog *tiers.Catalog, account *tiersv1.Account, step tiers.Step) *adminv1.InForce {
	message := &adminv1.InForce{
		At: Timestamp(step.At), Limits: Limits(step.Limits), Plan: step.Plan, Source: adminv1.Source_SOURCE_DEFAULT,
		Subscription: Subscription(step.Subscription), Contract: Contract(step.Contract), Boosts: Each(step.Boosts, Contract),
		Shadow: catalog.ShadowsAll() || account.GetShadow(), Suspended: step.Suspended, Sources: Each(step.Sources, limitInForce),
	}
	switch {
	case step.Contract != nil:
		message.Source = adminv1.Source_SOURCE_CONTRACT
	case step.Subscription != nil:
		message.Source, message.EnterpriseWithoutContract = adminv1.Source_SOURCE_SUBSCRIPTION, step.Plan == tiers.EnterprisePlan
	}
	return message
}
