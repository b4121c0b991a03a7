package usage

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/cli/kit"
	"example.com/rlsd/internal/meter"
)

func newUsageCommand() *cobra.Command {
	var c kit.AdminClient
	return c.Group(&cobra.Command{Use: "usage", Short: "See and reset what accounts, and the callers of rules, have spent"},
		showRuleUsage(&c, usageShowCommand(&c)), topRuleUsage(&c, usageTopCommand(&c)), resetRuleUsage(&c, usageResetCommand(&c)))
}

func usageShowCommand(c *kit.AdminClient) *cobra.Command {
	return c.Command(&cobra.Command{
		Use:     "show ACCOUNT",
		Short:   "Show what an account has spent in each window, at no cost to it",
		Example: "  rlsd usage show acme",
	}, func(ctx context.Context, args []string) error {
		response, err := c.GetUsage(ctx, &adminv1.GetUsageRequest{Account: args[0]})
		if err != nil {
			return err
		}
		return c.Print(response, func(t *kit.Table) { Rows(t, response.GetUsage()) })
	})
}

func usageTopCommand(c *kit.AdminClient) *cobra.Command {
	by := kit.Choice{Value: "minute", Allowed: []string{"minute", "hour", "day", "denied"}}
	request := &adminv1.TopUsageRequest{}
	cmd := c.Command(&cobra.Command{
		Use:     "top",
		Short:   "List the busiest or the most denied accounts",
		Example: "  rlsd usage top\n  rlsd usage top --by denied -n 25",
	}, func(ctx context.Context, _ []string) error {
		request.By = adminv1.Ranking(adminv1.Ranking_value["RANKING_"+strings.ToUpper(by.Value)])
		response, err := c.TopUsage(ctx, request)
		if err != nil {
			return err
		}
		return c.Print(response, func(t *kit.Table) {
			t.Row("ACCOUNT", "PLAN", "MINUTE", "HOUR", "DAY", "DENIED TODAY")
			for _, ranked := range response.GetAccounts() {
				t.Row(ranked.GetAccount(), ranked.GetPlan(), kit.CountCells(ranked.GetUsed()), ranked.GetDenied())
			}
		})
	})
	by.Bind(cmd, "by", "", "`order`")
	cmd.Flags().Int32VarP(&request.Count, "count", "n", 10, "list `N` accounts")
	return cmd
}

func usageResetCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	cmd := c.Command(&cobra.Command{
		Use:     "reset ACCOUNT",
		Short:   "Give an account its whole quota back",
		Example: `  rlsd usage reset acme --reason "our outage caused their retries"`,
	}, func(ctx context.Context, args []string) error {
		response, err := c.ResetUsage(ctx, &adminv1.ResetUsageRequest{Account: args[0], Reason: write.Reason, DryRun: write.DryRun})
		if err != nil {
			return err
		}
		return c.PrintWrite(write, response, func(t *kit.Table) {
			used := response.GetBefore().GetUsed()
			t.Line("Reset the usage of %s. It was %d in the minute, %d in the hour and %d in the day.", args[0], used.GetMinute(), used.GetHour(), used.GetDay())
		})
	})
	write.Bind(cmd.Flags())
	return cmd
}

// Rows prints what an account has used of each window.
func Rows(t *kit.Table, usage *adminv1.Usage) {
	if usage == nil {
		t.Line("Usage is not available just now; see 'rlsd cluster status'.")
		return
	}
	used, limits, remaining := kit.CountCells(usage.GetUsed()), kit.LimitCells(usage.GetLimits()), kit.LimitCells(usage.GetRemaining())
	t.Row("WINDOW", "USED", "LIMIT", "REMAINING")
	for i := range used {
		t.Row(meter.Minute+meter.Window(i), used[i], limits[i], remaining[i])
	}
}
