// Package webhooks is the commands that manage the receivers of events.
package webhooks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// Commands returns `rlsd webhook`.
func Commands() []*cobra.Command {
	var c kit.AdminClient
	return []*cobra.Command{c.Group(
		&cobra.Command{Use: "webhook", Short: "Manage the receivers of alerts about usage, contracts and trials"},
		addCommand(&c), listCommand(&c), testCommand(&c), deleteCommand(&c),
	)}
}

func addCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	request := &adminv1.AddWebhookRequest{}
	cmd := c.Command(&cobra.Command{
		Use:   "add URL",
		Short: "Send events to a URL",
		Long: `Send events to a URL, signed as the Standard Webhooks specification says.

The signing secret is printed alone on standard output, this once.`,
		Example: `  rlsd webhook add https://hooks.example.com/rlsd > webhook.secret
  rlsd webhook add https://crm.example.com/hook --events contract.ending,trial.ending
  rlsd webhook add https://chat.example.com/hooks/abc --at 50,80,100 --text-only`,
	}, func(ctx context.Context, args []string) error {
		request.Url, request.Reason, request.DryRun = args[0], write.Reason, write.DryRun
		response, err := c.AddWebhook(ctx, request)
		if err != nil {
			return err
		}
		return c.PrintWrite(write, response, func(t *kit.Table) {
			c.ShowSecret(t, "webhook "+response.Webhook.Id+" to "+response.Webhook.Host, response.Secret)
		})
	})
	cmd.Flags().StringSliceVar(&request.Events, "events", nil, "`types` of event to send: usage.threshold, contract.ending, trial.ending (default all)")
	cmd.Flags().Func("at", "tell of usage at these `percentages` of what is included (default 80,100)", func(list string) error {
		for text := range strings.SplitSeq(list, ",") {
			percent, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimSpace(text), "%"), 10, 32)
			if err != nil {
				return errors.New("give whole percentages, such as 50,80,100")
			}
			request.At = append(request.At, int32(percent))
		}
		return nil
	})
	cmd.Flags().BoolVar(&request.TextOnly, "text-only", false, "send only the field \"text\", for a chat service")
	write.Bind(cmd.Flags())
	return cmd
}

// describeEvents says what a webhook gets, as in "trial.ending,usage.threshold at 80%,100% (text only)".
func describeEvents(webhook *adminv1.Webhook) string {
	text, separator := strings.Join(slices.Sorted(slices.Values(webhook.Events)), ","), " at "
	for _, percent := range webhook.At {
		text += fmt.Sprintf("%s%d%%", separator, percent)
		separator = ","
	}
	if webhook.TextOnly {
		text += " (text only)"
	}
	return text
}

func listCommand(c *kit.AdminClient) *cobra.Command {
	return c.Command(&cobra.Command{
		Use:     "list",
		Short:   "List the webhooks, and what is failing",
		Example: "  rlsd webhook list",
	}, func(ctx context.Context, _ []string) error {
		response, err := c.ListWebhooks(ctx, &adminv1.ListWebhooksRequest{})
		if err != nil {
			return err
		}
		return c.Print(response, func(t *kit.Table) {
			t.Row("WEBHOOK", "HOST", "EVENTS", "STATE", "PENDING", "EXPIRED", "LAST DELIVERED", "FAILING SINCE", "ERROR")
			for _, webhook := range response.Webhooks {
				events := describeEvents(webhook)
				if s := webhook.Status; s != nil {
					t.Row(webhook.Id, webhook.Host, events, s.State, s.Pending, s.Expired, kit.FormatTime(s.LastDelivered), kit.FormatTime(s.FailingSince), s.LastError)
				} else {
					t.Row(webhook.Id, webhook.Host, events, "unknown", "", "", "", "", "etcd did not answer")
				}
			}
		})
	})
}

func testCommand(c *kit.AdminClient) *cobra.Command {
	return c.Command(&cobra.Command{
		Use:     "test WEBHOOK",
		Short:   "Send a test event now, and report the answer",
		Example: "  rlsd webhook test wh-k3v7q2m5xa",
	}, func(ctx context.Context, args []string) error {
		response, err := c.TestWebhook(ctx, &adminv1.TestWebhookRequest{Id: args[0]})
		if err != nil {
			return err
		}
		return c.Print(response, func(t *kit.Table) { t.Line("%s took the test event.", response.Webhook.Host) })
	})
}

func deleteCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	cmd := c.Command(&cobra.Command{
		Use:     "delete WEBHOOK",
		Short:   "Delete a webhook, and the events that wait for it",
		Example: "  rlsd webhook delete wh-k3v7q2m5xa",
	}, func(ctx context.Context, args []string) error {
		response, err := c.DeleteWebhook(ctx, &adminv1.DeleteWebhookRequest{Id: args[0], Reason: write.Reason, DryRun: write.DryRun})
		if err != nil {
			return err
		}
		return c.PrintWrite(write, response, func(t *kit.Table) { t.Line("Deleted webhook %s to %s.", response.Webhook.Id, response.Webhook.Host) })
	})
	write.Bind(cmd.Flags())
	return cmd
}
