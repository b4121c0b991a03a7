package usage

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
)

func newUsageCommand() *cobra.Command {
	var c kit.AdminClient
	return c.Group(&cobra.Command{Use: "usage", Short: "See and reset what accounts, and the callers of rules, have spent"},
		showRuleUsage(&c, showCommand(&c)), topRuleUsage(&c, topCommand(&c)), historyCommand(&c), resetRuleUsage(&c, resetCommand(&c)))
}

func showCommand(c *kit.AdminClient) *cobra.Command {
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

func resetCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	cmd := c.Command(&cobra.Command{
		Use:     "reset ACCOUNT",
		Short:   "Give an account its whole quota back, and keep its history",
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
	t.Row("WINDOW", "USED", "LIMIT", "REMAINING")
	var wait int64
	for _, window := range adminmsg.UsualWindows() {
		limit, remaining := adminmsg.LimitIn(usage.GetLimits(), window), adminmsg.LimitIn(usage.GetRemaining(), window)
		used := adminmsg.CountIn(usage.GetUsed(), window)
		if limit != nil {
			t.Row(window, used, adminmsg.FormatLimit(limit), adminmsg.FormatLimit(remaining))
		} else if window != quota.Second { // A single second says little unless it is limited.
			t.Row(window, used, "unlimited", "unlimited")
		}
		wait = max(wait, adminmsg.CountIn(usage.GetRetryAfterSeconds(), window))
	}
	if wait > 0 {
		t.Line("At a limit: there is room for a request in %s.", time.Duration(wait)*time.Second)
	}
	if denied := usage.GetDenied(); denied > 0 {
		t.Line("Denied today: %d.", denied)
	}
	if denied := usage.GetShadowDenied(); denied > 0 {
		t.Line("Let through today only by shadow mode: %d.", denied)
	}
}
