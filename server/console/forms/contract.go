package forms

import (
	"context"

	"google.golang.org/protobuf/types/known/structpb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/console/view"
)

func addContractForm() *Form {
	return &Form{
		Name: "contract/add", Title: "Add a contract", Save: "Save contract", Done: "The contract is saved.",
		Intro: "A contract gives the account limits of its own. Of those in force, the one that started last applies.",
		About: AboutAccount,
		NewFields: func(s Subject) []Field {
			return append(limitFields(s.unboostedLimits()), fromField(nil, "Now"), untilField(nil), noteField(""))
		},
		Prepare: func(in *Input) Call { return addContract(in, false) },
	}
}

func boostForm() *Form {
	return &Form{
		Name: "contract/boost", Title: "Boost the limits", Save: "Start boost", Done: "The boost is saved.",
		Intro: "A boost raises any of the limits for a while, above whatever plan or contract is in force. It never lowers one.",
		About: AboutAccount,
		NewFields: func(s Subject) []Field {
			return append(boostFields(nil, s.View.InForce.Limits), fromField(nil, "Now"), boostEndField("24h"), noteField(""))
		},
		Prepare: func(in *Input) Call { return addContract(in, true) },
	}
}

func boostEndField(value string) Field {
	return Field{Name: "until", Label: "Until", Hint: "As 90m, 48h, 14d or 31 Mar 2030.", Kind: "time", Required: true, takesMinutes: true, Value: value}
}

func addContract(in *Input, boost bool) Call {
	request := &adminv1.AddContractRequest{
		Account: in.account, Limits: in.limits(), From: in.from(), Until: in.until(), Note: in.text("note"), Boost: boost,
		RequestId: in.requestID, Reason: in.reason, DryRun: in.dryRun, ExpectedVersion: in.version,
	}
	return func(ctx context.Context, client API) (Outcome, error) {
		return changed(client.AddContract(ctx, request))
	}
}

func editContractForm() *Form {
	return &Form{
		Name: "contract/edit", Title: "Edit a contract", Save: "Save changes", Done: "The contract is changed.",
		Intro: "Only this one changes. What the account has used so far is kept.",
		About: AboutTerm,
		NewFields: func(s Subject) []Field {
			c := s.Term().Contract
			if c.GetBoost() {
				return append(boostFields(c.Limits, s.View.InForce.Limits), fromField(c.From, "Unchanged"), boostEndField(view.TypedEnd(c.Until)), noteField(c.Note))
			}
			return append(limitFields(c.GetLimits()), fromField(c.GetFrom(), "Unchanged"), untilField(c.GetUntil()), noteField(c.GetNote()))
		},
		Prepare: func(in *Input) Call {
			emptied := structpb.NewStringValue("unlimited")
			if in.edited.Contract.GetBoost() {
				emptied = structpb.NewNumberValue(0) // raises nothing
			}
			request := &adminv1.EditContractRequest{
				Account: in.account, Id: in.id, Limits: in.editedLimits(emptied), Note: ifTouched(in, "note", new(in.text("note"))),
				From: ifTouched(in, "from", in.from()), Until: ifTouched(in, "until", in.until()), ClearUntil: in.touched("until") && in.text("until") == "",
				Reason: in.reason, DryRun: in.dryRun, ExpectedVersion: in.version,
			}
			return func(ctx context.Context, client API) (Outcome, error) {
				return changed(client.EditContract(ctx, request))
			}
		},
	}
}

func renewContractForm() *Form {
	return &Form{
		Name: "contract/renew", Title: "Renew a contract", Save: "Save renewal", Done: "The contract is renewed.",
		Intro: "The next term starts the moment that this one ends.",
		About: AboutTerm,
		NewFields: func(s Subject) []Field {
			c := s.Term().Contract
			until := Field{Name: "until", Label: "Until", Hint: "As 31 Mar 2030. A date includes that whole day.", Kind: "time", Required: true}
			if c.GetUntil() != nil {
				until.Value = view.TypedEnd(view.YearAfter(c.Until))
			}
			return append(limitFields(c.GetLimits()), until, noteField(""))
		},
		Prepare: func(in *Input) Call {
			request := &adminv1.RenewContractRequest{
				Account: in.account, Id: in.id, Limits: in.editedLimits(structpb.NewStringValue("unlimited")), Until: in.until(), Note: in.text("note"),
				Reason: in.reason, DryRun: in.dryRun, ExpectedVersion: in.version,
			}
			return func(ctx context.Context, client API) (Outcome, error) {
				return changed(client.RenewContract(ctx, request))
			}
		},
	}
}

func endContractForm() *Form {
	return &Form{
		Name: "contract/end", Title: "End a contract", Save: "End contract", Done: "The contract has ended.", Drastic: true,
		Intro: "It ends now and stays on the timeline. One that has not started is removed.",
		About: AboutTerm,
		Prepare: func(in *Input) Call {
			request := &adminv1.EndContractRequest{Account: in.account, Id: in.id, Reason: in.reason, DryRun: in.dryRun, ExpectedVersion: in.version}
			return func(ctx context.Context, client API) (Outcome, error) {
				return changed(client.EndContract(ctx, request))
			}
		},
	}
}
