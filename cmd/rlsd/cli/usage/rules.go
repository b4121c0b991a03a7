package usage

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// forRules lets a command about accounts act on a rule's counters when it is
// given --domain. Its arguments are then a descriptor's entries.
func forRules(c *kit.AdminClient, cmd *cobra.Command, example string, work func(ctx context.Context, domain string, entries []string) error) {
	domain := cmd.Flags().String("domain", "", "act on the counters of a rule in this `domain`, in place of an account's")
	cmd.Example += "\n  " + example
	checkAccount, runAccount := cmd.Args, cmd.RunE
	runRule := c.Command(&cobra.Command{}, func(ctx context.Context, args []string) error { return work(ctx, *domain, args) }).RunE
	// Cobra checks arguments before RLSD_DOMAIN is read, so that variable, which is meant for other commands, has no say here.
	var asked bool
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		asked = cmd.Flags().Changed("domain")
		if asked && (cmd.Flags().Changed("meter") || cmd.Flags().Changed("window")) {
			return kit.UsageError(cmd, errors.New("--meter and --window are for an account's usage, and do not go with --domain"))
		}
		if asked {
			return nil
		}
		if cmd.Flags().Changed("rule") {
			return kit.UsageError(cmd, errors.New("--rule needs --domain"))
		}
		return checkAccount(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if asked {
			return runRule(cmd, args)
		}
		return runAccount(cmd, args)
	}
}

func showRuleUsage(c *kit.AdminClient, cmd *cobra.Command) *cobra.Command {
	forRules(c, cmd, "rlsd usage show --domain api route=login remote_address=203.0.113.7", func(ctx context.Context, domain string, entries []string) error {
		response, err := c.ExplainRules(ctx, &adminv1.ExplainRulesRequest{Domain: domain, Entries: entries})
		if err != nil {
			return err
		}
		steps := response.GetSteps()
		if response.GetRule() == nil {
			return fmt.Errorf("no rule matches: %s", steps[len(steps)-1])
		}
		return c.Print(response, func(t *kit.Table) {
			t.Line("Rule %s: %s.", response.GetRule().GetId(), response.GetRule().GetSummary())
			CounterRows(t, response.GetUsage())
		})
	})
	return cmd
}

func topRuleUsage(c *kit.AdminClient, cmd *cobra.Command) *cobra.Command {
	rule := cmd.Flags().String("rule", "", "with --domain, rank the callers of the rule with this `name` or path")
	forRules(c, cmd, "rlsd usage top --domain api --rule login", func(ctx context.Context, domain string, args []string) error {
		if *rule == "" || len(args) > 0 {
			return kit.UsageError(cmd, fmt.Errorf("give the rule with --rule; 'rlsd rules list %s' lists them", domain))
		}
		count, err := cmd.Flags().GetUint("count")
		if err != nil {
			return err
		}
		if count == 0 && cmd.Flags().Changed("count") {
			count = kit.MaxPageSize
		}
		response, err := c.TopRuleUsage(ctx, &adminv1.TopRuleUsageRequest{Domain: domain, Rule: *rule, Count: int32(min(count, math.MaxInt32))})
		if err != nil {
			return err
		}
		return c.Print(response, func(t *kit.Table) {
			CounterRows(t, response.GetCounters())
			silentLine(t, response.GetSilentReplicas())
		})
	})
	return cmd
}

func resetRuleUsage(c *kit.AdminClient, cmd *cobra.Command) *cobra.Command {
	rule := cmd.Flags().String("rule", "", "with --domain, reset every counter of the rule with this `name` or path")
	forRules(c, cmd, "rlsd usage reset --domain api route=login remote_address=203.0.113.7", func(ctx context.Context, domain string, entries []string) error {
		// The command for accounts defines these two flags, so reading them cannot fail.
		var write kit.WriteFlags
		write.Reason, _ = cmd.Flags().GetString("reason")
		write.DryRun, _ = cmd.Flags().GetBool("dry-run")
		response, err := c.ResetRuleUsage(ctx, &adminv1.ResetRuleUsageRequest{
			Domain: domain, Entries: entries, Rule: *rule, Reason: write.Reason, DryRun: write.DryRun,
		})
		if err != nil {
			return err
		}
		return c.PrintWrite(write, response, func(t *kit.Table) {
			t.Line("Reset %s of rule %s.", english.Plural(int(response.GetCounters()), "counter", ""), response.GetRule().GetId())
		})
	})
	return cmd
}

// CounterRows prints the usage of a rule's counters.
func CounterRows(t *kit.Table, counters []*adminv1.RuleCounter) {
	anyDenied := slices.ContainsFunc(counters, func(counter *adminv1.RuleCounter) bool { return counter.GetRecentDenials() > 0 })
	t.Row("DESCRIPTOR", "WINDOW", "USED", "LIMIT", "REMAINING", "RESETS IN", cellsIf(anyDenied, "DENIED IN 15 MIN"))
	for _, counter := range counters {
		t.Row(strings.Join(counter.GetEntries(), " "), counter.GetWindow(), counter.GetUsed(), counter.GetLimit(), counter.GetRemaining(),
			time.Duration(counter.GetResetSeconds())*time.Second, cellsIf(anyDenied, counter.GetRecentDenials()))
	}
}
