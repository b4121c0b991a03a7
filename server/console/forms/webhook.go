package forms

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func webhookForms() []*Form { return []*Form{addWebhookForm(), deleteWebhookForm()} }

// webhookEvents has the name of each event, and a label for it.
func webhookEvents() []Option {
	return []Option{
		{"usage.threshold", "An account reaches a share of a limit, or is cut off"},
		{"contract.ending", "A contract is about to end"},
		{"trial.ending", "A trial is about to end"},
	}
}

func addWebhookForm() *Form {
	return &Form{
		Name: "webhook/add", Title: "Add a webhook", Save: "Add webhook", Done: "The webhook is added",
		Intro: "rlsd posts each event that you choose to this address.",
		About: AboutSettings,
		NewFields: func(Subject) []Field {
			fields := []Field{{Name: "url", Label: "URL", Kind: "line", Required: true, Hint: "Only its host is ever shown again."}}
			for _, event := range webhookEvents() {
				fields = append(fields, checkbox(event.Value, event.Label, true))
			}
			return append(fields,
				Field{Name: "at", Label: "Shares of a limit, in percent", Kind: "text", IfEmpty: "80, 100"},
				checkbox("text_only", "Send the text alone, for a chat service that refuses other fields", false))
		},
		Prepare: func(in *Input) Send {
			request := &adminv1.AddWebhookRequest{Url: in.text("url"), At: in.shares("at"), TextOnly: in.ticked("text_only"), Reason: in.reason(), DryRun: in.DryRun}
			for _, event := range webhookEvents() {
				if in.ticked(event.Value) {
					request.Events = append(request.Events, event.Value)
				}
			}
			if request.Events == nil {
				in.fault(webhookEvents()[0].Value, errors.New("choose at least one event"))
			}
			return func(ctx context.Context, api API) (Result, error) {
				response, err := api.AddWebhook(ctx, request)
				return Result{Webhook: response.GetWebhook(), Secret: response.GetSecret()}, err
			}
		},
	}
}

// shares reads a list of percentages, such as "50, 80, 100".
func (in *Input) shares(name string) (shares []int32) {
	for _, text := range strings.FieldsFunc(in.text(name), func(r rune) bool { return strings.ContainsRune(",% ", r) }) {
		share, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			in.fault(name, fmt.Errorf("%.20q is not a whole number: write the shares as 50, 80, 100", text))
		}
		shares = append(shares, int32(share))
	}
	return shares
}

func deleteWebhookForm() *Form {
	return &Form{
		Name: "webhook/delete", Title: "Delete a webhook", Save: "Delete webhook", Done: "The webhook is deleted.", Drastic: true,
		Intro: "The events that wait for it are deleted too.",
		About: AboutWebhook,
		Prepare: func(in *Input) Send {
			request := &adminv1.DeleteWebhookRequest{Id: in.ID, Reason: in.reason(), DryRun: in.DryRun}
			return func(ctx context.Context, api API) (Result, error) {
				response, err := api.DeleteWebhook(ctx, request)
				return Result{Webhook: response.GetWebhook()}, err
			}
		},
	}
}
