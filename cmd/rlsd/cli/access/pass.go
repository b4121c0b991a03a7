package access

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func newPassCommand() *cobra.Command {
	var c kit.AdminClient
	return c.Group(&cobra.Command{Use: "pass", Short: "Hand out free sandbox day passes"}, passStartCommand(&c))
}

func passStartCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	request := &adminv1.StartDayPassRequest{}
	cmd := c.Command(&cobra.Command{
		Use:     "start",
		Short:   "Create a sandbox account with a key that works for 24 hours",
		Example: "  rlsd pass start\n  rlsd pass start --note \"developer portal\" -o json",
	}, func(ctx context.Context, _ []string) error {
		request.RequestId, request.Reason, request.DryRun = write.ID(), write.Reason, write.DryRun
		response, err := c.StartDayPass(ctx, request)
		if err != nil {
			return write.WithResendAdvice(err)
		}
		return c.PrintWrite(write, response, func(t *kit.Table) {
			t.Row("Account:", response.GetAccount())
			t.Row("API key:", response.GetSecret())
			t.Row("Plan:", response.GetInForce().GetPlan())
			t.Row("Limits:", kit.DescribeLimits(response.GetInForce().GetLimits()))
			t.Row("Ends:", kit.FormatTime(response.GetKey().GetUntil()))
		})
	})
	cmd.Flags().StringVar(&request.Note, "note", "", "`text` to keep with the pass")
	write.Bind(cmd.Flags())
	write.BindRequestID(cmd.Flags())
	return cmd
}
