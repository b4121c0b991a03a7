package usage

import (
	"context"
	"slices"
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
		Short:   "Show what an account has spent of each meter in each window, at no cost to it",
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
	var meter string
	window := kit.Choice{Allowed: windowNames()}
	cmd := c.Command(&cobra.Command{
		Use:     "reset ACCOUNT",
		Short:   "Give an account and its keys their quota back, and keep the history",
		Example: `  rlsd usage reset acme --reason "our outage caused their retries"` + "\n  rlsd usage reset acme --meter tokens --window month",
	}, func(ctx context.Context, args []string) error {
		response, err := c.ResetUsage(ctx, &adminv1.ResetUsageRequest{Account: args[0], Meter: meter, Window: window.Value, Reason: write.Reason, DryRun: write.DryRun})
		if err != nil {
			return err
		}
		return c.PrintWrite(write, response, func(t *kit.Table) {
			t.Line("Reset the usage of %s. That gave back:", args[0])
			for _, line := range adminmsg.ClearedLines(response) {
				t.Line("  %s", line)
			}
		})
	})
	write.Bind(cmd.Flags())
	cmd.Flags().StringVar(&meter, "meter", "", "reset only the meter with this `name`")
	window.Bind(cmd, "window", "", "reset only this `window`")
	return cmd
}

// Rows prints what an account and its keys have used.
func Rows(t *kit.Table, usage *adminv1.Usage) {
	if usage == nil {
		t.Line("Usage is not available just now; see 'rlsd cluster status'.")
		return
	}
	windowRows(t, "", usage.GetWindows())
	// The requests' overall wait can be longer than that of any one window.
	var wait int64
	for window := range quota.AccountWindows() {
		wait = max(wait, adminmsg.CountIn(usage.GetRetryAfterSeconds(), window))
	}
	if wait > 0 {
		t.Line("At a limit: there is room for a request in %s.", time.Duration(wait)*time.Second)
	}
	waitLines(t, "", slices.DeleteFunc(slices.Clone(usage.GetWindows()), func(window *adminv1.WindowUsage) bool {
		return window.GetMeter() == quota.Requests && window.GetWindow() != quota.Concurrent.String()
	}))
	denialLines(t, usage)
	if denied := usage.GetDenied(); denied > 0 {
		t.Line("Denied today: %d.", denied)
	}
	if denied := usage.GetShadowDenied(); denied > 0 {
		t.Line("Let through today only by shadow mode: %d.", denied)
	}
	for _, key := range usage.GetKeys() {
		t.Line("")
		windowRows(t, key.GetKey(), key.GetWindows())
		waitLines(t, " of this key", key.GetWindows())
	}
}

// windowRows has columns for the key, the meter and the overage only where there are any.
func windowRows(t *kit.Table, key string, windows []*adminv1.WindowUsage) {
	withMeter := slices.ContainsFunc(windows, func(window *adminv1.WindowUsage) bool { return window.GetMeter() != quota.Requests })
	withOverage := slices.ContainsFunc(windows, func(window *adminv1.WindowUsage) bool { return window.GetOverageAllowed() != nil })
	t.Row(cellsIf(key != "", "KEY"), cellsIf(withMeter, "METER"), "WINDOW", "USED", "LIMIT", cellsIf(withOverage, "OVERAGE ALLOWED"), "REMAINING")
	for _, window := range windows {
		// A single second says little unless it is limited.
		if window.GetWindow() == quota.Second.String() && adminmsg.AmountOf(window.GetIncluded()) == quota.Unlimited {
			continue
		}
		var overage string
		if window.GetOverageAllowed() != nil {
			overage = adminmsg.FormatAmount(window.GetOverageAllowed())
		}
		t.Row(cellsIf(key != "", key), cellsIf(withMeter, window.GetMeter()), window.GetWindow(), window.GetUsed(),
			adminmsg.FormatAmount(window.GetIncluded()), cellsIf(withOverage, overage), adminmsg.FormatAmount(window.GetRemaining()))
	}
}

func waitLines(t *kit.Table, whose string, windows []*adminv1.WindowUsage) {
	for _, window := range windows {
		if wait := window.GetRetryAfterSeconds(); wait > 0 {
			t.Line("At the limit%s on %s %s: there is room in %s.", whose, window.GetMeter(), quota.WindowNamed(window.GetWindow()).Per(), time.Duration(wait)*time.Second)
		}
	}
}

// cellsIf is for the columns that a table has only sometimes.
func cellsIf(shown bool, cells ...any) kit.Cells {
	if shown {
		return cells
	}
	return nil
}

func windowNames() (names []string) {
	for window := range quota.AccountWindows() {
		names = append(names, window.String())
	}
	return names
}
