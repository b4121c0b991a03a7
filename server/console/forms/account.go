package forms

import (
	"context"
	"time"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/console/view"
)

func accountForms() []*Form {
	return []*Form{resetForm(), billingForm(), suspendForm(), resumeForm(), cancelSuspensionForm(), dayPassForm()}
}

func resetForm() *Form {
	return &Form{
		Name: "usage/reset", Title: "Reset usage", Save: "Reset usage", Done: "Usage is reset.", Drastic: true,
		Intro: "The account and its keys get their quota back. The limits, the history and the invoice stay as they are.",
		About: AboutAccount,
		NewFields: func(s Subject) []Field {
			meter := Field{Name: "meter", Label: "Meter", Kind: "select", Options: []Option{{"", "Every meter"}}}
			for _, name := range view.NewUsage(s.Usage, time.Time{}).MeterNames() {
				meter.Options = append(meter.Options, Option{name, name})
			}
			window := Field{Name: "window", Label: "Window", Kind: "select", Options: []Option{{"", "Every window"}}}
			for w := range quota.AccountWindows() {
				window.Options = append(window.Options, Option{w.String(), w.String()})
			}
			return []Field{meter, window}
		},
		Prepare: func(in *Input) Send {
			request := &adminv1.ResetUsageRequest{Account: in.Account(), Meter: in.text("meter"), Window: in.text("window"), Reason: in.reason(), DryRun: in.DryRun}
			return func(ctx context.Context, api API) (Result, error) {
				response, err := api.ResetUsage(ctx, request)
				result := Result{Cleared: []ClearedUsage{{Gauges: view.Gauges(response.GetCleared(), in.Now)}}}
				for _, key := range response.GetClearedKeys() {
					result.Cleared = append(result.Cleared, ClearedUsage{key.Key, view.Gauges(key.Windows, in.Now)})
				}
				return result, err
			}
		},
	}
}

func billingForm() *Form {
	return &Form{
		Name: "account/billing", Title: "Set the billing date and time zone", Save: "Save changes", Done: "The billing periods are changed.",
		Intro: "The present day, month and year keep their start and their usage. Each ends at its first new boundary, so nothing is billed twice.",
		About: AboutAccount,
		NewFields: func(s Subject) []Field {
			return []Field{
				{
					Name: "billing_date", Label: "Billing date", Kind: "time", Value: s.View.Account.GetBillingDate(), IfEmpty: "1 January",
					Hint: "With 17 Jan 2030, months start on the 17th and years on 17 January.",
				},
				zoneField(s.View.Account.GetTimeZone(), "The default, "+s.Settings.GetTimeZone()),
			}
		},
		Prepare: func(in *Input) Send {
			request := &adminv1.SetAccountRequest{
				Account: in.Account(), BillingDate: in.editedText("billing_date"), TimeZone: in.editedText("time_zone"),
				Reason: in.reason(), DryRun: in.DryRun, ExpectedVersion: in.Version,
			}
			if request.GetBillingDate() != "" {
				request.BillingDate = new(in.moment("billing_date", false).AsTime().Format(time.DateOnly))
			}
			return changeAccount(API.SetAccount, request)
		},
	}
}

func zoneField(zone, ifEmpty string) Field {
	return Field{Name: "time_zone", Label: "Time zone", Kind: "text", Value: zone, IfEmpty: ifEmpty, Hint: "As Asia/Tokyo. Days, months and years start at its midnight."}
}

func suspendForm() *Form {
	return &Form{
		Name: "account/suspend", Title: "Suspend the account", Save: "Suspend account", Done: "The suspension is saved.", Drastic: true,
		Intro: "Every request is refused until the account is resumed. No contract, import or shadow mode lifts that. For a grace period, give a later start.",
		About: AboutAccount,
		NewFields: func(s Subject) []Field {
			from := fromField(s, nil, "Now")
			from.takesMinutes = true
			return []Field{from}
		},
		Prepare: func(in *Input) Send {
			return changeAccount(API.SetAccountSuspended, &adminv1.SetAccountSuspendedRequest{
				Account: in.Account(), Suspended: new(true), From: in.from(), FromDate: in.fromDate(), Reason: in.reason(), DryRun: in.DryRun, ExpectedVersion: in.Version,
			})
		},
	}
}

func resumeForm() *Form {
	return &Form{
		Name: "account/resume", Title: "Resume the account", Save: "Resume account", Done: "The account is resumed.",
		Intro: "Its keys work again, within the limits in force.",
		About: AboutAccount, Prepare: resume,
	}
}

func cancelSuspensionForm() *Form {
	return &Form{
		Name: "suspension/cancel", Title: "Cancel the suspension", Save: "Cancel the suspension", Done: "The suspension is cancelled.",
		Intro: "The account goes on working, within the limits in force.",
		About: AboutAccount, Prepare: resume,
	}
}

func resume(in *Input) Send {
	return changeAccount(API.SetAccountSuspended, &adminv1.SetAccountSuspendedRequest{
		Account: in.Account(), Suspended: new(false), Reason: in.reason(), DryRun: in.DryRun, ExpectedVersion: in.Version,
	})
}

func dayPassForm() *Form {
	return &Form{
		Name: "pass/start", Title: "Start a day pass", Save: "Start day pass", Done: "The day pass has started", About: AboutNewAccount,
		Intro:     "A day pass is a new account on the sandbox plan, with one key. It is removed after 24 hours.",
		NewFields: func(Subject) []Field { return []Field{noteField("")} },
		Prepare: func(in *Input) Send {
			request := &adminv1.StartDayPassRequest{Note: in.text("note"), RequestId: in.RequestID, Reason: in.reason(), DryRun: in.DryRun}
			return func(ctx context.Context, api API) (Result, error) {
				response, err := api.StartDayPass(ctx, request)
				return Result{Account: response.GetAccount(), Pass: response.GetInForce(), Key: response.GetKey(), Secret: response.GetSecret()}, err
			}
		},
	}
}
