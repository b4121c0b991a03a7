package forms

import (
	"cmp"
	"fmt"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
)

func subscriptionForms() []*Form {
	return []*Form{subscribeForm(), editSubscriptionForm(), endSubscriptionForm(), unsubscribeForm()}
}

func subscribeForm() *Form {
	return &Form{
		Name: "subscription/set", Title: "Set a subscription", Save: "Save subscription", Done: "The subscription is saved.",
		Intro: "A paid subscription replaces the product’s earlier one for good. After a trial, the earlier one returns. " +
			"The highest plan among an account’s products applies to all its traffic.",
		About: AboutAccount,
		NewFields: func(s Subject) []Field {
			product := Field{Name: "product", Label: "Product", Hint: "Such as listings or social.", Kind: "text", Required: true, Value: cmp.Or(s.ID, s.Settings.GetDefaultProduct())}
			return []Field{product, planField(s, ""), trialField(false), fromField(s, nil, "Now"), untilField(s, nil), noteField("")}
		},
		Prepare: func(in *Input) Send {
			request := &adminv1.SubscribeRequest{
				Account: in.Account(), Product: in.text("product"), Plan: in.text("plan"), Trial: in.ticked("trial"), From: in.from(), FromDate: in.fromDate(), Note: in.text("note"),
				RequestId: in.RequestID, Reason: in.reason(), DryRun: in.DryRun, ExpectedVersion: in.Version,
			}
			request.Until, request.UntilDate, request.UntilSpan = in.termEnd()
			return changeAccount(API.Subscribe, request)
		},
	}
}

func editSubscriptionForm() *Form {
	return &Form{
		Name: "subscription/edit", Title: "Edit a subscription", Save: "Save changes", Done: "The subscription is changed.",
		Intro: "Only this one changes, for all of its dates. To move to another plan and keep the past, use Change plan.",
		About: AboutSubscription,
		NewFields: func(s Subject) []Field {
			t := s.Term().Subscription
			return []Field{planField(s, t.GetPlan()), trialField(t.GetTrial()), fromField(s, t.GetFrom(), "Unchanged"), untilField(s, t.GetUntil()), noteField(t.GetNote())}
		},
		Prepare: func(in *Input) Send {
			request := &adminv1.EditSubscriptionRequest{
				Account: in.Account(), Id: in.ID, Plan: in.editedText("plan"), Trial: ifTouched(in, "trial", new(in.ticked("trial"))),
				Note: in.editedText("note"),
				From: ifTouched(in, "from", in.from()), FromDate: ifTouched(in, "from", in.fromDate()), ClearUntil: in.emptied("until"),
				Reason: in.reason(), DryRun: in.DryRun, ExpectedVersion: in.Version,
			}
			if in.touched("until") {
				request.Until, request.UntilDate, request.UntilSpan = in.termEnd()
			}
			return changeAccount(API.EditSubscription, request)
		},
	}
}

func endSubscriptionForm() *Form {
	return &Form{
		Name: "subscription/end", Title: "Remove a subscription", Save: "Remove subscription", Done: "The subscription is removed.", Drastic: true,
		Intro: "Only this one goes. If it has started, it ends now and stays on the timeline.",
		About: AboutSubscription,
		Prepare: func(in *Input) Send {
			return changeAccount(API.EndSubscription, &adminv1.EndSubscriptionRequest{
				Account: in.Account(), Id: in.ID, Reason: in.reason(), DryRun: in.DryRun, ExpectedVersion: in.Version,
			})
		},
	}
}

func unsubscribeForm() *Form {
	return &Form{
		Name: "subscription/unsubscribe", Title: "Unsubscribe from a product", Save: "Unsubscribe", Done: "The product has ended.", Drastic: true,
		Intro: "The product ends now, with its trial and whatever is scheduled for it. Its past stays on the timeline.",
		About: AboutSubscription,
		Prepare: func(in *Input) Send {
			return changeAccount(API.Unsubscribe, &adminv1.UnsubscribeRequest{
				Account: in.Account(), Product: in.Term().Subscription.GetProduct(), Reason: in.reason(), DryRun: in.DryRun, ExpectedVersion: in.Version,
			})
		},
	}
}

func planField(s Subject, chosen string) Field {
	f := Field{Name: "plan", Label: "Plan", Kind: "select", Required: true, Value: chosen, Options: []Option{{"", "Choose a plan"}}}
	exists := chosen == ""
	for _, p := range s.Plans {
		f.Options = append(f.Options, Option{p.Name, fmt.Sprintf("%s (%s)", p.Name, adminmsg.LimitsOf(p.Limits).Words())})
		exists = exists || p.Name == chosen
	}
	if !exists {
		f.Options = append(f.Options, Option{chosen, chosen + " (deleted)"})
	}
	return f
}

func trialField(trial bool) Field { return checkbox("trial", "This is a free trial", trial) }
