package forms

import (
	"context"
	"time"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
)

func keyForms() []*Form {
	return []*Form{createKeyForm(), editKeyForm(), rotateKeyForm(), revokeKeyForm()}
}

// keyFields takes nil for a new key.
func keyFields(s Subject, key *adminv1.Key) []Field {
	until := untilField(s, key.GetUntil())
	until.Hint, until.takesMinutes = "As 31 Mar 2030, which includes that day in the account’s zone. A span such as 90 days counts from now.", true
	limits := limitsForm{named: adminmsg.LimitsOf(key.GetLimits()), offered: usualAnd(s.inForce()), ifEmpty: "None of its own"}
	return append([]Field{noteField(key.GetNote())}, append(limits.fields(s), until)...)
}

func createKeyForm() *Form {
	return &Form{
		Name: "key/create", Title: "Create an API key", Save: "Create key", Done: "The key is ready",
		Intro:     "All of an account’s keys draw on its quota. A key with limits of its own is held to those as well. It is shown once.",
		About:     AboutAccount,
		NewFields: func(s Subject) []Field { return keyFields(s, nil) },
		Prepare: func(in *Input) Send {
			request := &adminv1.CreateKeyRequest{
				Account: in.Account(), Note: in.text("note"), Until: in.moment("until", true), UntilDate: in.untilDate(),
				RequestId: in.RequestID, Reason: in.reason(), DryRun: in.DryRun, ExpectedVersion: in.Version,
			}
			request.Limits, _ = in.limits()
			return changeKey(API.CreateKey, request)
		},
	}
}

func editKeyForm() *Form {
	return &Form{
		Name: "key/edit", Title: "Edit an API key", Save: "Save changes", Done: "The key is changed.",
		Intro:     "The key is held to its own limits as well as to the account’s. Keys that a rotation links share their limits.",
		About:     AboutKey,
		NewFields: func(s Subject) []Field { return keyFields(s, s.Key()) },
		Prepare: func(in *Input) Send {
			request := &adminv1.EditKeyRequest{
				Account: in.Account(), Id: in.ID, Note: in.editedText("note"),
				Until: ifTouched(in, "until", in.moment("until", true)), UntilDate: ifTouched(in, "until", in.untilDate()), ClearUntil: in.emptied("until"),
				Reason: in.reason(), DryRun: in.DryRun, ExpectedVersion: in.Version,
			}
			request.Limits, request.RemoveLimits = in.limits()
			return changeKey(API.EditKey, request)
		},
	}
}

func rotateKeyForm() *Form {
	return &Form{
		Name: "key/rotate", Title: "Rotate an API key", Save: "Rotate key", Done: "The new key is ready",
		Intro: "A new key takes over this one’s limits, usage and end. This one goes on working for a grace period.",
		About: AboutKey,
		NewFields: func(Subject) []Field {
			return []Field{{Name: "grace_seconds", Label: "Grace period", Hint: "As 24h or 3 days. 0 ends the old key now.", Kind: "time", Required: true, Value: "24h"}}
		},
		Prepare: func(in *Input) Send {
			grace, err := tiers.ParseSpan(in.text("grace_seconds"))
			in.fault("grace_seconds", err)
			return changeKey(API.RotateKey, &adminv1.RotateKeyRequest{
				Account: in.Account(), Id: in.ID, GraceSeconds: new(int64(grace / time.Second)),
				RequestId: in.RequestID, Reason: in.reason(), DryRun: in.DryRun, ExpectedVersion: in.Version,
			})
		},
	}
}

func revokeKeyForm() *Form {
	return &Form{
		Name: "key/revoke", Title: "Revoke an API key", Save: "Revoke key", Done: "The key is revoked.", Drastic: true,
		Intro: "Requests with this key get a 401 from then on. That cannot be undone.",
		About: AboutKey,
		Prepare: func(in *Input) Send {
			return changeKey(API.RevokeKey, &adminv1.RevokeKeyRequest{
				Account: in.Account(), Id: in.ID, Reason: in.reason(), DryRun: in.DryRun, ExpectedVersion: in.Version,
			})
		},
	}
}

type keyResponse interface {
	GetChange() *adminv1.AccountChange
	GetKey() *adminv1.Key
}

// changeKey is changeAccount for a method that also answers with a key, and perhaps with its secret.
func changeKey[Request any, Response keyResponse](method func(API, context.Context, Request) (Response, error), request Request) Send {
	return func(ctx context.Context, api API) (Result, error) {
		response, err := method(api, ctx, request)
		result := resultOf(response.GetChange())
		result.Key = response.GetKey()
		if created, hasSecret := any(response).(interface{ GetSecret() string }); hasSecret {
			result.Secret = created.GetSecret()
		}
		return result, err
	}
}
