package tiers

import (
	"cmp"
	"context"
	"slices"
	"strings"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

// DefaultProduct is that of a day pass, and of an imported row that names none.
const DefaultProduct = "listings"

// Subscribe puts a product on a plan.
func (s *Store) Subscribe(ctx context.Context, request *adminv1.SubscribeRequest) (*adminv1.SubscribeResponse, error) {
	change, err := s.changeAccount(ctx, accountWrite{
		action: "account.subscribe", id: request.Account, intent: intentOf(request), expected: request.ExpectedVersion, creates: true,
		apply: func(tx *transaction, account *tiersv1.Account) error {
			var check checker
			subscription := check.subscription(&adminv1.Subscription{
				Product: request.Product, Plan: request.Plan, Trial: &request.Trial, From: request.From, Until: request.Until, Note: request.Note,
			}, tx.plans)
			if subscription.From == 0 {
				check.span(tx.now, subscription.Until)
			}
			subscribe(account, subscription)
			keepAfterPass(account)
			return check.err()
		},
	})
	return &adminv1.SubscribeResponse{Change: change}, err
}

// subscribe gives the product to a subscription from its start on. What ran
// before then is kept, so that a change can be scheduled.
func subscribe(account *tiersv1.Account, next *tiersv1.Subscription) {
	account.Subscriptions = slices.DeleteFunc(account.Subscriptions, func(s *tiersv1.Subscription) bool {
		return s.Product == next.Product && s.From >= next.From
	})
	for _, earlier := range account.Subscriptions {
		if earlier.Product == next.Product {
			earlier.Until = min(endOf(earlier.Until), next.From)
		}
	}
	account.Subscriptions = append(account.Subscriptions, next)
	slices.SortFunc(account.Subscriptions, compareSubscriptions)
}

func compareSubscriptions(a, b *tiersv1.Subscription) int {
	return cmp.Or(strings.Compare(a.Product, b.Product), cmp.Compare(a.From, b.From))
}

// Unsubscribe removes a product's subscriptions.
func (s *Store) Unsubscribe(ctx context.Context, request *adminv1.UnsubscribeRequest) (*adminv1.UnsubscribeResponse, error) {
	matches := func(s *tiersv1.Subscription) bool { return s.Product == normalName(request.Product) }
	change, err := s.changeAccount(ctx, accountWrite{
		action: "account.unsubscribe", id: request.Account, intent: intentOf(request), expected: request.ExpectedVersion,
		apply: func(_ *transaction, account *tiersv1.Account) error {
			if !slices.ContainsFunc(account.Subscriptions, matches) {
				return fail(ErrNotFound, "account %q has no subscription to %.70q; show the account to see its products", request.Account, request.Product)
			}
			account.Subscriptions = slices.DeleteFunc(account.Subscriptions, matches)
			return nil
		},
	})
	return &adminv1.UnsubscribeResponse{Change: change}, err
}
