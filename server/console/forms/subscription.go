package forms

import (
	"cmp"
	"context"
	"fmt"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/console/view"
)

func subscribeForm() *Form {
	return &Form{
		Name: "subscription/set", Title: "Set a subscription", Save: "Save subscription", Done: "The subscription is saved.",
		Intro: "From its start it follows the product’s earlier subscription, while a trial only lies over it. " +
			"The highest plan among an account’s products applies to all its traffic, unless a contract is in force.",
		About: AboutAccount,
		NewFields: func(s Subject) []Field {
			product := Field{Name: "product", Label: "Product", Hint: "Such as listings or social.", Kind: "text", Required: true, Value: cmp.Or(s.ID, s.DefaultProduct)}
			return []Field{product, planField(s, ""), trialField(false), fromField(nil, "Now"), untilField(nil), noteField("")}
		},
		Prepare: func(in *Input) Call {
			request := &adminv1.SubscribeRequest{
				Account: in.account, Product: in.text("product"), Plan: in.text("plan"), Trial: in.text("trial") != "",
				From: in.from(), Until: in.until(), Note: in.text("note"), Reason: in.reason, DryRun: in.dryRun, ExpectedVersion: in.version,
			}
			return func(ctx context.Context, client API) (Outcome, error) { return changed(client.Subscribe(ctx, request)) }
		},
	}
}

func editSubscriptionForm() *Form {
	return &Form{
		Name: "subscription/edit", Title: "Edit a subscription", Save: "Save changes", Done: "The subscription is changed.",
		Intro: "Only this one changes, for all of its dates. To move to another plan and keep the past, use Change plan.",
		About: AboutTerm,
		NewFields: func(s Subject) []Field {
			t := s.Term().Subscription
			return []Field{planField(s, t.GetPlan()), trialField(t.GetTrial()), fromField(t.GetFrom(), "Unchanged"), untilField(t.GetUntil()), noteField(t.GetNote())}
		},
		Prepare: func(in *Input) Call {
			request := &adminv1.EditSubscriptionRequest{
				Account: in.account, Id: in.id, Plan: ifTouched(in, "plan", new(in.text("plan"))),
				Trial: ifTouched(in, "trial", new(in.text("trial") != "")), Note: ifTouched(in, "note", new(in.text("note"))),
				From: ifTouched(in, "from", in.from()), Until: ifTouched(in, "until", in.until()), ClearUntil: in.touched("until") && in.text("until") == "",
				Reason: in.reason, DryRun: in.dryRun, ExpectedVersion: in.version,
			}
			return func(ctx context.Context, client API) (Outcome, error) {
				return changed(client.EditSubscription(ctx, request))
			}
		},
	}
}

func endSubscriptionForm() *Form {
	return &Form{
		Name: "subscription/end", Title: "Remove a subscription", Save: "Remove subscription", Done: "The subscription is removed.", Drastic: true,
		Intro: "Only this one goes. If it has started, it ends now and stays on the timeline.",
		About: AboutTerm,
		Prepare: func(in *Input) Call {
			request := &adminv1.EndSubscriptionRequest{Account: in.account, Id: in.id, Reason: in.reason, DryRun: in.dryRun, ExpectedVersion: in.version}
			return func(ctx context.Context, client API) (Outcome, error) {
				return changed(client.EndSubscription(ctx, request))
			}
		},
	}
}

func unsubscribeForm() *Form {
	return &Form{
		Name: "subscription/unsubscribe", Title: "Unsubscribe from a product", Save: "Unsubscribe", Done: "The product has ended.", Drastic: true,
		Intro: "The product ends now, with its trial and whatever is scheduled for it. Its past stays on the timeline.",
		About: AboutTerm,
		Prepare: func(in *Input) Call {
			request := &adminv1.UnsubscribeRequest{
				Account: in.account, Product: in.edited.Subscription.GetProduct(), Reason: in.reason, DryRun: in.dryRun, ExpectedVersion: in.version,
			}
			return func(ctx context.Context, client API) (Outcome, error) {
				return changed(client.Unsubscribe(ctx, request))
			}
		},
	}
}

func planField(s Subject, chosen string) Field {
	f := Field{Name: "plan", Label: "Plan", Kind: "select", Required: true, Value: chosen, Options: []Option{{"", "Choose a plan"}}}
	exists := chosen == ""
	for _, p := range s.Plans {
		f.Options = append(f.Options, Option{p.Name, fmt.Sprintf("%s (%s a minute)", p.Name, view.LimitText(p.Limits.PerMinute))})
		exists = exists || p.Name == chosen
	}
	if !exists {
		f.Options = append(f.Options, Option{chosen, chosen + " (deleted)"})
	}
	return f
}

func trialField(trial bool) Field {
	f := Field{Name: "trial", Label: "This is a free trial", Kind: "checkbox"}
	if trial {
		f.Value = "on"
	}
	return f
}
