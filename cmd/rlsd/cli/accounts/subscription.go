package accounts

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func newSubscriptionCommand() *cobra.Command {
	var c kit.AdminClient
	return c.Group(&cobra.Command{Use: "subscription", Short: "Change or end one subscription, by the id that 'account show' prints"},
		subscriptionEditCommand(&c), subscriptionEndCommand(&c))
}

func subscriptionEditCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	var trial bool
	request := &adminv1.EditSubscriptionRequest{}
	cmd := c.Command(&cobra.Command{
		Use:   "edit ACCOUNT SUBSCRIPTION",
		Short: "Change a subscription's plan, dates or note",
		Long:  "Change a subscription's plan, dates or note. What is not given stays as it is, and so does every other subscription.",
		Example: `  rlsd subscription edit acme SUBSCRIPTION --from 2030-02-01 --reason "move postponed"
  rlsd subscription edit acme SUBSCRIPTION --until 7d --reason "trial extended"`,
	}, func(ctx context.Context, args []string) error {
		request.Account, request.Id = args[0], args[1]
		request.Reason, request.DryRun, request.ExpectedVersion = write.Reason, write.DryRun, write.Version
		response, err := c.EditSubscription(ctx, request)
		if err != nil {
			return err
		}
		return c.PrintChange(write, response, "Changed subscription %s.", describeSubscription(response.GetSubscription()))
	})
	cmd.PreRun = func(cmd *cobra.Command, _ []string) {
		if cmd.Flags().Changed("trial") {
			request.Trial = &trial
		}
	}
	flags := cmd.Flags()
	kit.BindOptional(flags, &request.Plan, "plan", "the `plan`, for the whole term; to move from a date on, use 'account subscribe'")
	flags.BoolVar(&trial, "trial", false, "mark it as a trial, or with --trial=false as none")
	kit.BindOptional(flags, &request.Note, "note", "`text` to keep with the subscription")
	kit.BindTime(flags, &request.From, &request.FromDate, "from", "when it starts")
	kit.BindTermEnd(flags, &request.Until, &request.UntilDate, &request.UntilSpan, "when it ends")
	bindNoEnd(cmd, &request.ClearUntil)
	write.BindVersioned(flags)
	cmd.MarkFlagsOneRequired("plan", "trial", "from", "until", "no-end", "note")
	return cmd
}

func subscriptionEndCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	cmd := c.Command(&cobra.Command{
		Use:     "end ACCOUNT SUBSCRIPTION",
		Short:   "End a subscription now, or cancel a scheduled one",
		Long:    "End a subscription now. One that has not started is removed, and the present plan runs on. No other subscription changes.",
		Example: `  rlsd subscription end acme SUBSCRIPTION --reason "move cancelled"`,
	}, func(ctx context.Context, args []string) error {
		response, err := c.EndSubscription(ctx, &adminv1.EndSubscriptionRequest{
			Account: args[0], Id: args[1], Reason: write.Reason, DryRun: write.DryRun, ExpectedVersion: write.Version,
		})
		if err != nil {
			return err
		}
		return c.PrintChange(write, response, "%s subscription %s.", endedOrRemoved(response.GetChange(), args[1]), args[1])
	})
	write.BindVersioned(cmd.Flags())
	return cmd
}

func describeSubscription(s *adminv1.Subscription) string {
	plan := s.GetPlan()
	if s.GetTrial() {
		plan = "a trial of " + plan
	}
	return fmt.Sprintf("%s: %s on %s%s", s.GetId(), s.GetProduct(), plan, describeDates(s.GetFrom(), s.GetUntil()))
}
