package console

import (
	"context"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func createKeyForm() *form {
	return &form{
		Name: "key/create", Title: "Create an API key", Save: "Create key", done: "The key is ready",
		Intro:  "All of an account’s keys draw on the same quota. A key is shown once.",
		about:  aboutAccount,
		fields: func(subject) []field { return []field{noteField("")} },
		prepare: func(in *input) call {
			return func(ctx context.Context, api api) (outcome, error) {
				response, err := api.CreateKey(ctx, &adminv1.CreateKeyRequest{
					Account: in.account, Note: in.text("note"), RequestId: in.requestID, Reason: in.reason, DryRun: in.dryRun, ExpectedVersion: in.version,
				})
				return outcome{Change: response.GetChange(), Account: in.account, Key: response.GetKey(), Secret: response.GetSecret()}, err
			}
		},
	}
}

func revokeKeyForm() *form {
	return &form{
		Name: "key/revoke", Title: "Revoke an API key", Save: "Revoke key", done: "The key is revoked.", Drastic: true,
		Intro: "Requests with this key get a 401 from then on. That cannot be undone.",
		about: aboutKey,
		prepare: func(in *input) call {
			return func(ctx context.Context, api api) (outcome, error) {
				response, err := api.RevokeKey(ctx, &adminv1.RevokeKeyRequest{
					Account: in.account, Id: in.id, Reason: in.reason, DryRun: in.dryRun, ExpectedVersion: in.version,
				})
				return outcome{Change: response.GetChange(), Key: response.GetKey()}, err
			}
		},
	}
}

func dayPassForm() *form {
	return &form{
		Name: "pass/start", Title: "Start a day pass", Save: "Start day pass", done: "The day pass has started", about: aboutNewAccount,
		Intro:  "A day pass is a new account on the sandbox plan, with one key. It is removed after 24 hours.",
		fields: func(subject) []field { return []field{noteField("")} },
		prepare: func(in *input) call {
			return func(ctx context.Context, api api) (outcome, error) {
				response, err := api.StartDayPass(ctx, &adminv1.StartDayPassRequest{Note: in.text("note"), RequestId: in.requestID, Reason: in.reason, DryRun: in.dryRun})
				return outcome{Account: response.GetAccount(), Pass: response.GetInForce(), Key: response.GetKey(), Secret: response.GetSecret()}, err
			}
		},
	}
}
