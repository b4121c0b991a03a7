package admin

import (
	"cmp"
	"context"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

func (m *methods) Subscribe(ctx context.Context, request *adminv1.SubscribeRequest) (*adminv1.SubscribeResponse, error) {
	var subscription *tiersv1.Subscription
	var notices []tiers.Notice
	before := m.store.State()
	change, err := m.changeAccount(ctx, creating("account.subscribe", request), func(edit *tiers.Edit) (err error) {
		next := &tiersv1.Subscription{Product: request.Product, Plan: request.Plan, Trial: request.Trial, Note: request.Note}
		next.From, next.Until = adminmsg.EditedDates(edit, request, 0, 0)
		subscription, err = edit.Subscribe(next)
		if err == nil {
			notices = tiers.ScheduledMoves(edit.Account, subscription, edit.Now)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	// This may read every account, so it runs after the write, when no other writer waits for it.
	if product := subscription.Product; change.Changed && product != before.Settings.DefaultProduct && !before.HasProduct(product) {
		notices = append(notices, tiers.NewNameNotice("product", product))
	}
	change.Notices = append(change.Notices, adminmsg.Notices(notices)...)
	return &adminv1.SubscribeResponse{Change: change, Subscription: adminmsg.Subscription(subscription)}, nil
}

func (m *methods) EditSubscription(ctx context.Context, request *adminv1.EditSubscriptionRequest) (*adminv1.EditSubscriptionResponse, error) {
	var subscription *tiersv1.Subscription
	change, err := m.changeAccount(ctx, changing("subscription.edit", request), func(edit *tiers.Edit) (err error) {
		subscription, err = edit.EditSubscription(request.Id, func(s *tiersv1.Subscription) {
			s.Plan, s.Trial, s.Note = *cmp.Or(request.Plan, &s.Plan), *cmp.Or(request.Trial, &s.Trial), *cmp.Or(request.Note, &s.Note)
			s.From, s.Until = adminmsg.EditedDates(edit, request, s.From, s.Until)
		})
		return err
	})
	return &adminv1.EditSubscriptionResponse{Change: change, Subscription: adminmsg.Subscription(subscription)}, err
}

func (m *methods) EndSubscription(ctx context.Context, request *adminv1.EndSubscriptionRequest) (*adminv1.EndSubscriptionResponse, error) {
	var subscription *tiersv1.Subscription
	change, err := m.changeAccount(ctx, changing("subscription.end", request), func(edit *tiers.Edit) (err error) {
		subscription, err = edit.EndSubscription(request.Id)
		return err
	})
	return &adminv1.EndSubscriptionResponse{Change: change, Subscription: adminmsg.Subscription(subscription)}, err
}

func (m *methods) Unsubscribe(ctx context.Context, request *adminv1.UnsubscribeRequest) (*adminv1.UnsubscribeResponse, error) {
	change, err := m.changeAccount(ctx, changing("account.unsubscribe", request), func(edit *tiers.Edit) error { return edit.Unsubscribe(request.Product) })
	return &adminv1.UnsubscribeResponse{Change: change}, err
}

func (m *methods) AddContract(ctx context.Context, request *adminv1.AddContractRequest) (*adminv1.AddContractResponse, error) {
	var contract *tiersv1.Contract
	write := creating("contract.add", request)
	if request.Boost {
		write.Action = "contract.boost"
	}
	change, err := m.changeAccount(ctx, write, func(edit *tiers.Edit) (err error) {
		next := adminmsg.ReadContract(&edit.Check, &adminv1.Contract{Limits: request.Limits, Note: request.Note, Boost: &request.Boost})
		next.From, next.Until = adminmsg.EditedDates(edit, request, 0, 0)
		contract, err = edit.AddContract(next)
		return err
	})
	return &adminv1.AddContractResponse{Change: change, Contract: adminmsg.Contract(contract)}, err
}

func (m *methods) EditContract(ctx context.Context, request *adminv1.EditContractRequest) (*adminv1.EditContractResponse, error) {
	var contract *tiersv1.Contract
	change, err := m.changeAccount(ctx, changing("contract.edit", request), func(edit *tiers.Edit) (err error) {
		contract, err = edit.EditContract(request.Id, func(c *tiersv1.Contract) {
			adminmsg.EditContractLimits(&edit.Check, request, c)
			c.From, c.Until = adminmsg.EditedDates(edit, request, c.From, c.Until)
			c.Note = *cmp.Or(request.Note, &c.Note)
		})
		return err
	})
	return &adminv1.EditContractResponse{Change: change, Contract: adminmsg.Contract(contract)}, err
}

func (m *methods) RenewContract(ctx context.Context, request *adminv1.RenewContractRequest) (*adminv1.RenewContractResponse, error) {
	var contract *tiersv1.Contract
	change, err := m.changeAccount(ctx, changing("contract.renew", request), func(edit *tiers.Edit) (err error) {
		contract, err = edit.RenewContract(request.Id, request.Reason != "", func(c *tiersv1.Contract) {
			adminmsg.EditContractLimits(&edit.Check, request, c)
			c.Until, c.Note = adminmsg.EditedEnd(edit, request, c.From, 0), request.Note
		})
		return err
	})
	return &adminv1.RenewContractResponse{Change: change, Contract: adminmsg.Contract(contract)}, err
}

func (m *methods) TopUp(ctx context.Context, request *adminv1.TopUpRequest) (*adminv1.TopUpResponse, error) {
	var topUp *tiersv1.TopUp
	change, err := m.changeAccount(ctx, creating("contract.top-up", request), func(edit *tiers.Edit) (err error) {
		topUp, err = edit.AddTopUp(adminmsg.ReadLimitsOver(&edit.Check, request.Limits, nil), request.Note)
		return err
	})
	return &adminv1.TopUpResponse{Change: change, TopUp: adminmsg.TopUp(topUp)}, err
}

func (m *methods) EndContract(ctx context.Context, request *adminv1.EndContractRequest) (*adminv1.EndContractResponse, error) {
	var contract *tiersv1.Contract
	var topUp *tiersv1.TopUp
	change, err := m.changeAccount(ctx, changing("contract.end", request), func(edit *tiers.Edit) (err error) {
		topUp = tiers.Find(edit.Account.TopUps, request.Id)
		if topUp != nil {
			edit.EndTopUp(topUp)
			return nil
		}
		contract, err = edit.EndContract(request.Id)
		return err
	})
	return &adminv1.EndContractResponse{Change: change, Contract: adminmsg.Contract(contract), TopUp: adminmsg.TopUp(topUp)}, err
}

func (m *methods) ListContracts(_ context.Context, request *adminv1.ListContractsRequest) (*adminv1.ListContractsResponse, error) {
	page, err := adminmsg.NewPage(request.PageSize, request.PageToken)
	if err != nil {
		return nil, err
	}
	state, now := m.store.State(), m.now().Unix()
	filter := store.ContractFilter{Account: request.Account, From: store.After(now), Through: tiers.Never, Search: request.Search}
	switch within := request.EndingWithinSeconds; {
	case within < 0 || within > tiers.MaxSecond:
		return nil, tiers.Invalid("ending_within_seconds", "give a positive span")
	case within > 0:
		filter.Through, filter.FinalOnly = now+within, true
	case request.IncludeEnded || request.Account != "":
		filter.From = store.Position{}
	}
	if request.PageToken != "" {
		filter.From = store.Position{Second: page.Start.Second, Account: page.Start.Name, Index: page.Start.Index}
	}
	if request.Account != "" {
		if _, err := registered(state, request.Account); err != nil {
			return nil, err
		}
	}
	response := &adminv1.ListContractsResponse{}
	// Working out the statuses compares each of an account's contracts with every other, so it is done once.
	statuses := map[string]map[string]tiers.TermStatus{}
	for next := range state.Contracts(filter) {
		if page.Full() {
			response.NextPageToken = adminmsg.Cursor{Name: next.Account, Second: next.Second, Index: next.Index}.Token()
			break
		}
		if statuses[next.Account] == nil {
			statuses[next.Account] = tiers.TermStatuses(next.Holder, now)
		}
		status := statuses[next.Account][next.Contract.Id]
		adminmsg.AddToPage(page, &response.Contracts, &adminv1.ListedContract{
			Account: next.Account, Contract: adminmsg.Contract(next.Contract), State: adminv1.ContractState(status.State), Renewed: status.Renewed,
			TimeZone: adminmsg.ZoneOf(state.Catalog, next.Holder),
		})
	}
	return response, nil
}
