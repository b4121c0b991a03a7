package admin

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

func (m *methods) Subscribe(ctx context.Context, request *adminv1.SubscribeRequest) (*adminv1.SubscribeResponse, error) {
	var subscription *tiersv1.Subscription
	var moves []tiers.Notice
	write := accountWrite{Intent: intent("account.subscribe", request), id: request.Account, expected: request.ExpectedVersion, creates: true}
	change, err := m.changeAccount(ctx, write, func(edit *tiers.Edit, _ *store.State) (err error) {
		subscription, err = edit.Subscribe(adminmsg.ReadSubscription(&edit.Check, &adminv1.Subscription{
			Product: request.Product, Plan: request.Plan, Trial: &request.Trial, From: request.From, Until: request.Until, Note: request.Note,
		}))
		if err == nil {
			moves = tiers.ScheduledMoves(edit.Account, subscription, edit.Now)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	change.Notices = append(change.Notices, adminmsg.Notices(moves)...)
	return &adminv1.SubscribeResponse{Change: change, Subscription: adminmsg.Subscription(subscription)}, nil
}

func (m *methods) EditSubscription(ctx context.Context, request *adminv1.EditSubscriptionRequest) (*adminv1.EditSubscriptionResponse, error) {
	var subscription *tiersv1.Subscription
	write := accountWrite{Intent: intent("subscription.edit", request), id: request.Account, expected: request.ExpectedVersion}
	change, err := m.changeAccount(ctx, write, func(edit *tiers.Edit, _ *store.State) (err error) {
		subscription, err = edit.EditSubscription(request.Id, func(s *tiersv1.Subscription) {
			s.Plan, s.Trial, s.Note = *cmp.Or(request.Plan, &s.Plan), *cmp.Or(request.Trial, &s.Trial), *cmp.Or(request.Note, &s.Note)
			s.From, s.Until = editedDates(&edit.Check, request, s.From, s.Until)
		})
		return err
	})
	return &adminv1.EditSubscriptionResponse{Change: change, Subscription: adminmsg.Subscription(subscription)}, err
}

// dateEdit is a request that may move a term's dates.
type dateEdit interface {
	GetFrom() *timestamppb.Timestamp
	GetUntil() *timestamppb.Timestamp
	GetClearUntil() bool
}

func editedDates(check *tiers.Checker, request dateEdit, from, until int64) (int64, int64) {
	if request.GetClearUntil() {
		if until = 0; request.GetUntil() != nil {
			check.Fault("until", "give an end or clear it, not both")
		}
	}
	return cmp.Or(adminmsg.ReadSecond(check, "from", request.GetFrom()), from), cmp.Or(adminmsg.ReadSecond(check, "until", request.GetUntil()), until)
}

func (m *methods) EndSubscription(ctx context.Context, request *adminv1.EndSubscriptionRequest) (*adminv1.EndSubscriptionResponse, error) {
	var subscription *tiersv1.Subscription
	write := accountWrite{Intent: intent("subscription.end", request), id: request.Account, expected: request.ExpectedVersion}
	change, err := m.changeAccount(ctx, write, func(edit *tiers.Edit, _ *store.State) (err error) {
		subscription, err = edit.EndSubscription(request.Id)
		return err
	})
	return &adminv1.EndSubscriptionResponse{Change: change, Subscription: adminmsg.Subscription(subscription)}, err
}

func (m *methods) Unsubscribe(ctx context.Context, request *adminv1.UnsubscribeRequest) (*adminv1.UnsubscribeResponse, error) {
	write := accountWrite{Intent: intent("account.unsubscribe", request), id: request.Account, expected: request.ExpectedVersion}
	change, err := m.changeAccount(ctx, write, func(edit *tiers.Edit, _ *store.State) error { return edit.Unsubscribe(request.Product) })
	return &adminv1.UnsubscribeResponse{Change: change}, err
}

func (m *methods) AddContract(ctx context.Context, request *adminv1.AddContractRequest) (*adminv1.AddContractResponse, error) {
	var contract *tiersv1.Contract
	write := accountWrite{Intent: intent("contract.add", request), id: request.Account, requestID: request.RequestId, expected: request.ExpectedVersion, creates: true}
	if request.Boost {
		write.Action = "contract.boost"
	}
	change, err := m.changeAccount(ctx, write, func(edit *tiers.Edit, _ *store.State) (err error) {
		contract, err = edit.AddContract(adminmsg.ReadContract(&edit.Check, &adminv1.Contract{
			Limits: request.Limits, From: request.From, Until: request.Until, Note: request.Note, Boost: &request.Boost,
		}))
		return err
	})
	return &adminv1.AddContractResponse{Change: change, Contract: adminmsg.Contract(contract)}, err
}

func (m *methods) EditContract(ctx context.Context, request *adminv1.EditContractRequest) (*adminv1.EditContractResponse, error) {
	var contract *tiersv1.Contract
	write := accountWrite{Intent: intent("contract.edit", request), id: request.Account, expected: request.ExpectedVersion}
	change, err := m.changeAccount(ctx, write, func(edit *tiers.Edit, _ *store.State) (err error) {
		contract, err = edit.EditContract(request.Id, func(c *tiersv1.Contract) {
			tiers.SetContractLimits(c, adminmsg.ReadLimitsOver(&edit.Check, request.Limits, tiers.ContractLimits(c)))
			c.From, c.Until = editedDates(&edit.Check, request, c.From, c.Until)
			c.Note = *cmp.Or(request.Note, &c.Note)
		})
		return err
	})
	return &adminv1.EditContractResponse{Change: change, Contract: adminmsg.Contract(contract)}, err
}

func (m *methods) RenewContract(ctx context.Context, request *adminv1.RenewContractRequest) (*adminv1.RenewContractResponse, error) {
	var contract *tiersv1.Contract
	write := accountWrite{Intent: intent("contract.renew", request), id: request.Account, expected: request.ExpectedVersion}
	change, err := m.changeAccount(ctx, write, func(edit *tiers.Edit, _ *store.State) (err error) {
		contract, err = edit.RenewContract(request.Id, request.Reason != "", func(c *tiersv1.Contract) {
			tiers.SetContractLimits(c, adminmsg.ReadLimitsOver(&edit.Check, request.Limits, tiers.ContractLimits(c)))
			c.Until, c.Note = adminmsg.ReadSecond(&edit.Check, "until", request.Until), request.Note
		})
		return err
	})
	return &adminv1.RenewContractResponse{Change: change, Contract: adminmsg.Contract(contract)}, err
}

func (m *methods) EndContract(ctx context.Context, request *adminv1.EndContractRequest) (*adminv1.EndContractResponse, error) {
	var contract *tiersv1.Contract
	write := accountWrite{Intent: intent("contract.end", request), id: request.Account, expected: request.ExpectedVersion}
	change, err := m.changeAccount(ctx, write, func(edit *tiers.Edit, _ *store.State) (err error) {
		contract, err = edit.EndContract(request.Id)
		return err
	})
	return &adminv1.EndContractResponse{Change: change, Contract: adminmsg.Contract(contract)}, err
}

func (m *methods) ListContracts(_ context.Context, request *adminv1.ListContractsRequest) (*adminv1.ListContractsResponse, error) {
	page, err := adminmsg.NewPage(request.PageSize, request.PageToken)
	if err != nil {
		return nil, err
	}
	state, now := m.store.State(), m.now().Unix()
	filter := store.ContractFilter{Account: request.Account, From: store.After(now), Through: tiers.Never}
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
	for next := range state.Contracts(filter) {
		if !adminmsg.Matches(request.Search, next.Account, next.Contract.Id, next.Contract.Note) {
			continue
		}
		if page.Full() {
			response.NextPageToken = adminmsg.Cursor{Name: next.Account, Second: next.Second, Index: next.Index}.Token()
			break
		}
		status := tiers.Statuses(next.Holder, now)[next.Contract.Id]
		adminmsg.AddToPage(page, &response.Contracts, &adminv1.ListedContract{
			Account: next.Account, Contract: adminmsg.Contract(next.Contract), State: adminv1.ContractState(status.State), Renewed: status.Renewed,
		})
	}
	return response, nil
}
