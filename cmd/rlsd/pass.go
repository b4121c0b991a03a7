package main

import (
	"context"

	"github.com/spf13/cobra"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func newPassCommand() *cobra.Command {
	var c adminClient
	return c.group(&cobra.Command{Use: "pass", Short: "Hand out free sandbox day passes"}, passStartCommand(&c))
}

func passStartCommand(c *adminClient) *cobra.Command {
	var write writeFlags
	request := &adminv1.StartDayPassRequest{}
	cmd := c.command(&cobra.Command{
		Use:     "start",
		Short:   "Create a sandbox account with a key that works for 24 hours",
		Example: "  rlsd pass start\n  rlsd pass start --note \"developer portal\" -o json",
	}, func(ctx context.Context, _ []string) error {
		request.RequestId, request.Reason, request.DryRun = write.id(), write.reason, write.dryRun
		response, err := c.StartDayPass(ctx, request)
		if err != nil {
			return write.withResendAdvice(err)
		}
		return c.printWrite(write, response, func(t *table) {
			t.row("Account:", response.GetAccount())
			t.row("API key:", response.GetSecret())
			t.row("Plan:", response.GetInForce().GetPlan())
			t.row("Limits:", describeLimits(response.GetInForce().GetLimits()))
			t.row("Ends:", formatTime(response.GetKey().GetUntil()))
		})
	})
	cmd.Flags().StringVar(&request.Note, "note", "", "`text` to keep with the pass")
	write.bind(cmd.Flags())
	write.bindRequestID(cmd.Flags())
	return cmd
}
