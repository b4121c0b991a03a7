package console

import (
	"context"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func addContractForm() *form {
	return &form{
		Name: "contract/add", Title: "Add a contract", Save: "Save contract", done: "The contract is saved.",
		Intro: "A contract gives the account limits of its own. Of those in force, the one that started last applies.",
		about: aboutAccount,
		fields: func(s subject) []field {
			return append(limitFields(s.View.InForce.Limits), fromField(nil, "Now"), untilField(nil), noteField(""))
		},
		prepare: addContract,
	}
}

func boostForm() *form {
	return &form{
		Name: "contract/boost", Title: "Boost the limits", Save: "Start boost", done: "The boost has started.",
		Intro: "A boost is a short contract that starts now. When it ends, the account goes back to what lies beneath.",
		about: aboutAccount,
		fields: func(s subject) []field {
			length := field{Name: "until", Label: "Ends after", Hint: "As 90m, 48h, 14d or 2030-03-31.", Kind: "time", Required: true, Value: "24h"}
			return append(limitFields(s.View.InForce.Limits), length, noteField("Boost"))
		},
		prepare: addContract,
	}
}

func addContract(in *input) call {
	request := &adminv1.AddContractRequest{
		Account: in.account, Limits: in.limits(), From: in.from(), Until: in.until(), Note: in.text("note"),
		RequestId: in.requestID, Reason: in.reason, DryRun: in.dryRun, ExpectedVersion: in.version,
	}
	return func(ctx context.Context, api api) (outcome, error) { return changed(api.AddContract(ctx, request)) }
}

func editContractForm() *form {
	return &form{
		Name: "contract/edit", Title: "Edit a contract", Save: "Save changes", done: "The contract is changed.",
		Intro: "To renew it, move its end. What the account has used so far is kept.",
		about: aboutContract,
		fields: func(s subject) []field {
			c := s.Term().Contract
			return append(limitFields(c.GetLimits()), fromField(c.GetFrom(), "Unchanged"), untilField(c.GetUntil()), noteField(c.GetNote()))
		},
		prepare: func(in *input) call {
			request := &adminv1.EditContractRequest{
				Account: in.account, Id: in.id, Limits: in.limits(), From: in.from(), Until: in.until(), ClearUntil: in.text("until") == "",
				Reason: in.reason, DryRun: in.dryRun, ExpectedVersion: in.version,
			}
			// A browser respells line ends, so an untouched note is left alone.
			if in.touched("note") {
				request.Note = new(in.text("note"))
			}
			return func(ctx context.Context, api api) (outcome, error) { return changed(api.EditContract(ctx, request)) }
		},
	}
}

func endContractForm() *form {
	return &form{
		Name: "contract/end", Title: "End a contract", Save: "End contract", done: "The contract has ended.", Drastic: true,
		Intro: "It ends now and stays on the timeline. One that has not started is removed.",
		about: aboutContract,
		prepare: func(in *input) call {
			request := &adminv1.EndContractRequest{Account: in.account, Id: in.id, Reason: in.reason, DryRun: in.dryRun, ExpectedVersion: in.version}
			return func(ctx context.Context, api api) (outcome, error) { return changed(api.EndContract(ctx, request)) }
		},
	}
}
