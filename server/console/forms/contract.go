package forms

import (
	"context"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/console/view"
)

func contractForms() []*Form {
	return []*Form{
		addContractForm(), editContractForm(), renewContractForm(), endForm(AboutContract),
		addBoostForm(), editBoostForm(), endForm(AboutBoost), topUpForm(), endForm(AboutTopUp),
	}
}

// termLimits are those of the contract or the boost that the form is about, if any.
func termLimits(s Subject) quota.Limits {
	if contract := s.Term().Contract; contract != nil {
		return adminmsg.LimitsOfContract(contract)
	}
	return nil
}

func contractFields(s Subject) []Field {
	return limitsForm{named: termLimits(s), offered: usualAnd(s.inForce()), ifEmpty: "Not in this contract", withOverage: true, hint: nowHint(s)}.fields(s)
}

func boostFields(s Subject) []Field {
	return limitsForm{named: termLimits(s), offered: usualAnd(s.inForce()), ifEmpty: "Not raised", hint: nowHint(s)}.fields(s)
}

func boostEndField(value string) Field {
	return Field{Name: "until", Label: "Until", Hint: "As 90m, 48h, 3 days or 31 Mar 2030.", Kind: "time", Required: true, takesMinutes: true, Value: value}
}

func addContractForm() *Form {
	return &Form{
		Name: "contract/add", Title: "Add a contract", Save: "Save contract", Done: "The contract is saved.",
		Intro: "Give the limits that were agreed, each as a number or “unlimited”. The others still come from the plan, or from an earlier contract.",
		About: AboutAccount,
		NewFields: func(s Subject) []Field {
			return append(contractFields(s), fromField(s, nil, "Now"), untilField(s, nil), noteField(""))
		},
		Prepare: func(in *Input) Send { return addContract(in, false) },
	}
}

func addBoostForm() *Form {
	return &Form{
		Name: "contract/boost", Title: "Boost the limits", Save: "Start boost", Done: "The boost is saved.",
		Intro: "A boost raises any of the limits for a while, above whatever plan or contract is in force. It never lowers one.",
		About: AboutAccount,
		NewFields: func(s Subject) []Field {
			return append(boostFields(s), fromField(s, nil, "Now"), boostEndField("24h"), noteField(""))
		},
		Prepare: func(in *Input) Send { return addContract(in, true) },
	}
}

func addContract(in *Input, boost bool) Send {
	request := &adminv1.AddContractRequest{
		Account: in.Account(), Limits: in.newLimits(), From: in.from(), FromDate: in.fromDate(), Note: in.text("note"), Boost: boost,
		RequestId: in.RequestID, Reason: in.reason(), DryRun: in.DryRun, ExpectedVersion: in.Version,
	}
	request.Until, request.UntilDate, request.UntilSpan = in.termEnd()
	return changeAccount(API.AddContract, request)
}

func editContractForm() *Form {
	return &Form{
		Name: "contract/edit", Title: "Edit a contract", Save: "Save changes", Done: "The contract is changed.",
		Intro: "Only this one changes. What the account has used so far is kept.",
		About: AboutContract,
		NewFields: func(s Subject) []Field {
			c := s.Term().Contract
			return append(contractFields(s), fromField(s, c.GetFrom(), "Unchanged"), untilField(s, c.GetUntil()), noteField(c.GetNote()))
		},
		Prepare: editContract,
	}
}

func editBoostForm() *Form {
	return &Form{
		Name: "boost/edit", Title: "Edit a boost", Save: "Save changes", Done: "The boost is changed.",
		Intro: "Only this one changes. What the account has used so far is kept.",
		About: AboutBoost,
		NewFields: func(s Subject) []Field {
			c := s.Term().Contract
			return append(boostFields(s), fromField(s, c.GetFrom(), "Unchanged"), boostEndField(view.TypedEnd(s.Zone(), c.GetUntil())), noteField(c.GetNote()))
		},
		Prepare: editContract,
	}
}

func editContract(in *Input) Send {
	request := &adminv1.EditContractRequest{
		Account: in.Account(), Id: in.ID, Note: in.editedText("note"),
		From: ifTouched(in, "from", in.from()), FromDate: ifTouched(in, "from", in.fromDate()), ClearUntil: in.emptied("until"),
		Reason: in.reason(), DryRun: in.DryRun, ExpectedVersion: in.Version,
	}
	request.Limits, request.RemoveLimits = in.limits()
	if in.touched("until") {
		request.Until, request.UntilDate, request.UntilSpan = in.termEnd()
	}
	return changeAccount(API.EditContract, request)
}

func renewContractForm() *Form {
	return &Form{
		Name: "contract/renew", Title: "Renew a contract", Save: "Save renewal", Done: "The contract is renewed.",
		Intro: "The next term starts the moment that this one ends.",
		About: AboutContract,
		NewFields: func(s Subject) []Field {
			var yearLater *timestamppb.Timestamp
			if end := s.Term().Contract.GetUntil(); end != nil {
				yearLater = view.YearAfter(s.Zone(), end)
			}
			until := untilField(s, yearLater)
			until.Required, until.IfEmpty = true, ""
			return append(contractFields(s), until, noteField(""))
		},
		Prepare: func(in *Input) Send {
			request := &adminv1.RenewContractRequest{
				Account: in.Account(), Id: in.ID, Note: in.text("note"),
				RequestId: in.RequestID, Reason: in.reason(), DryRun: in.DryRun, ExpectedVersion: in.Version,
			}
			request.Limits, request.RemoveLimits = in.limits()
			request.Until, request.UntilDate, request.UntilSpan = in.termEnd()
			return changeAccount(API.RenewContract, request)
		},
	}
}

func topUpForm() *Form {
	return &Form{
		Name: "top-up/add", Title: "Top up the quota", Save: "Add top-up", Done: "The top-up is added.",
		Intro: "A top-up adds to what is included in the present day, month or year, and ends with it. Give the amounts to add, all for one of those.",
		About: AboutAccount,
		NewFields: func(s Subject) []Field {
			offered := slices.DeleteFunc(s.inForce(), func(limit quota.Limit) bool {
				return !limit.Window.FollowsCalendar() || limit.Amount == quota.Unlimited
			})
			fields := limitsForm{offered: offered, ifEmpty: "Nothing", hint: nowHint(s)}.fields(s)
			FieldNamed(fields, furtherLimits).Hint = "One on each line, as “1,000,000 tokens a month”."
			return append(fields, noteField(""))
		},
		Prepare: func(in *Input) Send {
			return changeAccount(API.TopUp, &adminv1.TopUpRequest{
				Account: in.Account(), Limits: in.newLimits(), Note: in.text("note"),
				RequestId: in.RequestID, Reason: in.reason(), DryRun: in.DryRun, ExpectedVersion: in.Version,
			})
		},
	}
}

// endForm ends a contract, a boost or a top-up.
func endForm(topic Topic) *Form {
	kind := string(topic)
	return &Form{
		Name: kind + "/end", Title: "End a " + kind, Save: "End " + kind, Done: "The " + kind + " has ended.", Drastic: true,
		Intro: "It ends now and stays on the timeline. One that has not started is removed.",
		About: topic,
		Prepare: func(in *Input) Send {
			return changeAccount(API.EndContract, &adminv1.EndContractRequest{
				Account: in.Account(), Id: in.ID, Reason: in.reason(), DryRun: in.DryRun, ExpectedVersion: in.Version,
			})
		},
	}
}

// changeAccount sends a request to a method that answers with the account before and after.
func changeAccount[Request any, Response interface{ GetChange() *adminv1.AccountChange }](
	method func(API, context.Context, Request) (Response, error), request Request,
) Send {
	return func(ctx context.Context, api API) (Result, error) {
		response, err := method(api, ctx, request)
		return resultOf(response.GetChange()), err
	}
}
