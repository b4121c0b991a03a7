package console

import (
	"cmp"
	"context"
	"fmt"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/tiers"
)

func subscribeForm() *form {
	return &form{
		Name: "subscription/set", Title: "Set a subscription", Save: "Save subscription", done: "The subscription is saved.",
		Intro: "From its start on, it replaces this product’s other subscriptions, scheduled ones too. " +
			"The highest plan among an account’s products applies to all its traffic, unless a contract is in force.",
		about:  aboutAnyProduct,
		fields: subscriptionFields,
		prepare: func(in *input) call {
			request := &adminv1.SubscribeRequest{
				Account: in.account, Product: in.text("product"), Plan: in.text("plan"), Trial: in.text("trial") != "",
				From: in.from(), Until: in.until(), Note: in.text("note"), Reason: in.reason, DryRun: in.dryRun, ExpectedVersion: in.version,
			}
			return func(ctx context.Context, api api) (outcome, error) { return changed(api.Subscribe(ctx, request)) }
		},
	}
}

func subscriptionFields(s subject) []field {
	chosen := s.Term()
	present := chosen.Subscription
	// Left as they are, the dates must neither start a scheduled subscription now nor end a new one in the past.
	from, until := fromField(nil, "Now, in place of the present one"), untilField(chosen.Until)
	switch chosen.State {
	case "scheduled":
		from.Value = typedStart(chosen.From)
	case "ended":
		until.Value = ""
	}
	plan := field{Name: "plan", Label: "Plan", Kind: "select", Required: true, Value: present.GetPlan(), Options: []option{{"", "Choose a plan"}}}
	for _, p := range s.plans {
		plan.Options = append(plan.Options, option{p.Name, fmt.Sprintf("%s (%s a minute)", p.Name, limitText(p.Limits.PerMinute))})
	}
	trial := field{Name: "trial", Label: "This is a free trial", Kind: "checkbox"}
	if present.GetTrial() {
		trial.Value = "on"
	}
	return []field{
		{Name: "product", Label: "Product", Hint: "Such as listings or social.", Kind: "text", Required: true, Value: cmp.Or(s.ID, tiers.DefaultProduct)},
		plan, trial, from, until, noteField(present.GetNote()),
	}
}

func unsubscribeForm() *form {
	return &form{
		Name: "subscription/remove", Title: "Remove a subscription", Save: "Remove subscription", done: "The subscription is removed.", Drastic: true,
		Intro: "All of this product’s subscriptions go, scheduled ones too.",
		about: aboutProduct,
		prepare: func(in *input) call {
			request := &adminv1.UnsubscribeRequest{Account: in.account, Product: in.id, Reason: in.reason, DryRun: in.dryRun, ExpectedVersion: in.version}
			return func(ctx context.Context, api api) (outcome, error) { return changed(api.Unsubscribe(ctx, request)) }
		},
	}
}

func resetForm() *form {
	return &form{
		Name: "usage/reset", Title: "Reset usage", Save: "Reset usage", done: "Usage is reset.", Drastic: true,
		Intro: "The account gets its whole minute, hour and day back. Its limits stay as they are.",
		about: aboutAccount,
		prepare: func(in *input) call {
			return func(ctx context.Context, api api) (outcome, error) {
				response, err := api.ResetUsage(ctx, &adminv1.ResetUsageRequest{Account: in.account, Reason: in.reason, DryRun: in.dryRun})
				return outcome{Cleared: newUsage(response.GetBefore())}, err
			}
		},
	}
}
