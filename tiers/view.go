package tiers

import (
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

// view explains an account, nil if unregistered, at a second.
func (c *catalog) view(id string, version int64, account *tiersv1.Account, second int64) *adminv1.AccountView {
	terms := timeline(appendTimeline(nil, account))
	view := &adminv1.AccountView{Account: accountMessage(id, account), Registered: account != nil}
	view.Account.Version = version
	view.InForce = c.inForce(view.Account, terms, second)
	if next, ok := terms.nextChange(c, second); ok {
		view.NextChange = c.inForce(view.Account, terms, next)
	}
	return view
}

func (c *catalog) inForce(account *adminv1.Account, terms timeline, second int64) *adminv1.InForce {
	chosen := terms.choose(c, second)
	inForce := &adminv1.InForce{
		Limits: LimitsMessage(chosen.limits), Plan: chosen.plan, At: timestamp(second), Shadow: c.shadowsAll() || account.GetShadow(),
	}
	switch contracts := len(account.Contracts); {
	case chosen.term == noTerm:
		inForce.Source = adminv1.Source_SOURCE_DEFAULT
	case chosen.term < contracts:
		inForce.Source = adminv1.Source_SOURCE_CONTRACT
		inForce.Contract = account.Contracts[chosen.term]
	default:
		inForce.Source = adminv1.Source_SOURCE_SUBSCRIPTION
		inForce.Subscription = account.Subscriptions[chosen.term-contracts]
		inForce.EnterpriseWithoutContract = chosen.plan == enterprisePlan
	}
	return inForce
}
