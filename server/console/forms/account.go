package forms

import (
	"context"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/console/view"
)

func resetForm() *Form {
	return &Form{
		Name: "usage/reset", Title: "Reset usage", Save: "Reset usage", Done: "Usage is reset.", Drastic: true,
		Intro: "The account gets all of its quota back. Its limits and its history stay as they are.",
		About: AboutAccount,
		Prepare: func(in *Input) Call {
			return func(ctx context.Context, client API) (Outcome, error) {
				response, err := client.ResetUsage(ctx, &adminv1.ResetUsageRequest{Account: in.account, Reason: in.reason, DryRun: in.dryRun})
				return Outcome{Cleared: view.NewUsage(response.GetBefore())}, err
			}
		},
	}
}

func suspendForm() *Form {
	return &Form{
		Name: "account/suspend", Title: "Suspend the account", Save: "Suspend account", Done: "The account is suspended.", Drastic: true,
		Intro: "Every request is refused until the account is resumed. No contract, import or shadow mode lifts that.",
		About: AboutAccount, Prepare: setSuspended(true),
	}
}

func resumeForm() *Form {
	return &Form{
		Name: "account/resume", Title: "Resume the account", Save: "Resume account", Done: "The account is resumed.",
		Intro: "Its keys work again, within the limits in force.",
		About: AboutAccount, Prepare: setSuspended(false),
	}
}

func setSuspended(suspended bool) func(*Input) Call {
	return func(in *Input) Call {
		request := &adminv1.SetAccountSuspendedRequest{Account: in.account, Suspended: new(suspended), Reason: in.reason, DryRun: in.dryRun, ExpectedVersion: in.version}
		return func(ctx context.Context, client API) (Outcome, error) {
			return changed(client.SetAccountSuspended(ctx, request))
		}
	}
}

func createKeyForm() *Form {
	return &Form{
		Name: "key/create", Title: "Create an API key", Save: "Create key", Done: "The key is ready",
		Intro:     "All of an account’s keys draw on the same quota. A key is shown once.",
		About:     AboutAccount,
		NewFields: func(Subject) []Field { return []Field{noteField("")} },
		Prepare: func(in *Input) Call {
			return func(ctx context.Context, client API) (Outcome, error) {
				response, err := client.CreateKey(ctx, &adminv1.CreateKeyRequest{
					Account: in.account, Note: in.text("note"), RequestId: in.requestID, Reason: in.reason, DryRun: in.dryRun, ExpectedVersion: in.version,
				})
				return Outcome{Change: response.GetChange(), Account: in.account, Key: response.GetKey(), Secret: response.GetSecret()}, err
			}
		},
	}
}

func revokeKeyForm() *Form {
	return &Form{
		Name: "key/revoke", Title: "Revoke an API key", Save: "Revoke key", Done: "The key is revoked.", Drastic: true,
		Intro: "Requests with this key get a 401 from then on. That cannot be undone.",
		About: AboutKey,
		Prepare: func(in *Input) Call {
			return func(ctx context.Context, client API) (Outcome, error) {
				response, err := client.RevokeKey(ctx, &adminv1.RevokeKeyRequest{
					Account: in.account, Id: in.id, Reason: in.reason, DryRun: in.dryRun, ExpectedVersion: in.version,
				})
				return Outcome{Change: response.GetChange(), Key: response.GetKey()}, err
			}
		},
	}
}

func dayPassForm() *Form {
	return &Form{
		Name: "pass/start", Title: "Start a day pass", Save: "Start day pass", Done: "The day pass has started", About: AboutNewAccount,
		Intro:     "A day pass is a new account on the sandbox plan, with one key. It is removed after 24 hours.",
		NewFields: func(Subject) []Field { return []Field{noteField("")} },
		Prepare: func(in *Input) Call {
			return func(ctx context.Context, client API) (Outcome, error) {
				response, err := client.StartDayPass(ctx, &adminv1.StartDayPassRequest{Note: in.text("note"), RequestId: in.requestID, Reason: in.reason, DryRun: in.dryRun})
				return Outcome{Account: response.GetAccount(), Pass: response.GetInForce(), Key: response.GetKey(), Secret: response.GetSecret()}, err
			}
		},
	}
}
