package adminmsg

import (
	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/tiers"
)

// maxSteps bounds a timeline, since each step repeats its terms with their notes.
const maxSteps = 100

// Summary explains an account, nil if unregistered, at a second, as a listing does.
func Summary(catalog *tiers.Catalog, id string, account *tiersv1.Account, second int64) *adminv1.AccountView {
	view := viewOf(catalog, id, account, second, 2)
	view.Timeline = nil
	return view
}

// View is Summary with the timeline, and the status of each term.
func View(catalog *tiers.Catalog, id string, account *tiersv1.Account, second int64) *adminv1.AccountView {
	view := viewOf(catalog, id, account, second, maxSteps)
	view.Terms = map[string]*adminv1.TermStatus{}
	for id, status := range tiers.Statuses(account, second) {
		view.Terms[id] = &adminv1.TermStatus{State: adminv1.ContractState(status.State), Until: Timestamp(status.Until), Renewed: status.Renewed}
	}
	return view
}

func viewOf(catalog *tiers.Catalog, id string, account *tiersv1.Account, second int64, steps int) *adminv1.AccountView {
	view := &adminv1.AccountView{Account: Account(id, account), Registered: account != nil}
	for step := range catalog.Steps(account, second) {
		count := len(view.Timeline)
		if count > 0 {
			view.Timeline[count-1].Until = Timestamp(step.At)
		}
		if count == steps {
			break
		}
		view.Timeline = append(view.Timeline, inForce(catalog, account, step))
	}
	view.InForce = proto.CloneOf(view.Timeline[0])
	if len(view.Timeline) > 1 {
		view.NextChange = proto.CloneOf(view.Timeline[1])
	}
	return view
}

func inForce(catalog *tiers.Catalog, account *tiersv1.Account, step tiers.Step) *adminv1.InForce {
	message := &adminv1.InForce{
		At: Timestamp(step.At), Limits: Limits(step.Limits), Plan: step.Plan, Source: adminv1.Source_SOURCE_DEFAULT,
		Subscription: Subscription(step.Subscription), Contract: Contract(step.Contract), Boosts: Each(step.Boosts, Contract),
		Shadow: catalog.ShadowsAll() || account.GetShadow(), Suspended: account.GetSuspended(),
	}
	switch {
	case step.Contract != nil:
		message.Source = adminv1.Source_SOURCE_CONTRACT
	case step.Subscription != nil:
		message.Source, message.EnterpriseWithoutContract = adminv1.Source_SOURCE_SUBSCRIPTION, step.Plan == tiers.EnterprisePlan
	}
	return message
}
