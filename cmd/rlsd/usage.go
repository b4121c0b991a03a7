package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/meter"
)

func newUsageCommand() *cobra.Command {
	var c adminClient
	return c.group(&cobra.Command{Use: "usage", Short: "See and reset what accounts have spent"},
		usageShowCommand(&c), usageTopCommand(&c), usageResetCommand(&c))
}

func usageShowCommand(c *adminClient) *cobra.Command {
	return c.command(&cobra.Command{
		Use:     "show ACCOUNT",
		Short:   "Show what an account has spent in each window, at no cost to it",
		Example: "  rlsd usage show acme",
	}, func(ctx context.Context, args []string) error {
		response, err := c.GetUsage(ctx, &adminv1.GetUsageRequest{Account: args[0]})
		if err != nil {
			return err
		}
		return c.print(response, func(t *table) { usageRows(t, response.GetUsage()) })
	})
}

func usageTopCommand(c *adminClient) *cobra.Command {
	by := choice{value: "minute", allowed: []string{"minute", "hour", "day", "denied"}}
	request := &adminv1.TopUsageRequest{}
	cmd := c.command(&cobra.Command{
		Use:     "top",
		Short:   "List the busiest or the most denied accounts",
		Example: "  rlsd usage top\n  rlsd usage top --by denied -n 25",
	}, func(ctx context.Context, _ []string) error {
		request.By = adminv1.Ranking(adminv1.Ranking_value["RANKING_"+strings.ToUpper(by.value)])
		response, err := c.TopUsage(ctx, request)
		if err != nil {
			return err
		}
		return c.print(response, func(t *table) {
			t.row("ACCOUNT", "PLAN", "MINUTE", "HOUR", "DAY", "DENIED TODAY")
			for _, ranked := range response.GetAccounts() {
				t.row(ranked.GetAccount(), ranked.GetPlan(), countCells(ranked.GetUsed()), ranked.GetDenied())
			}
		})
	})
	by.bind(cmd, "by", "", "`order`")
	cmd.Flags().Int32VarP(&request.Count, "count", "n", 10, "list `N` accounts")
	return cmd
}

func usageResetCommand(c *adminClient) *cobra.Command {
	var write writeFlags
	cmd := c.command(&cobra.Command{
		Use:     "reset ACCOUNT",
		Short:   "Give an account its whole quota back",
		Example: `  rlsd usage reset acme --reason "our outage caused their retries"`,
	}, func(ctx context.Context, args []string) error {
		response, err := c.ResetUsage(ctx, &adminv1.ResetUsageRequest{Account: args[0], Reason: write.reason, DryRun: write.dryRun})
		if err != nil {
			return err
		}
		return c.printWrite(write, response, func(t *table) {
			used := response.GetBefore().GetUsed()
			t.line("Reset the usage of %s. It was %d in the minute, %d in the hour and %d in the day.", args[0], used.GetMinute(), used.GetHour(), used.GetDay())
		})
	})
	write.bind(cmd.Flags())
	return cmd
}

func usageRows(t *table, usage *adminv1.Usage) {
	if usage == nil {
		t.line("Usage is not available just now; see 'rlsd cluster status'.")
		return
	}
	used, limits, remaining := countCells(usage.GetUsed()), limitCells(usage.GetLimits()), limitCells(usage.GetRemaining())
	t.row("WINDOW", "USED", "LIMIT", "REMAINING")
	for window := range meter.Windows {
		t.row(window, used[window], limits[window], remaining[window])
	}
}
