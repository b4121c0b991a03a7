package main

import (
	"context"
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func newPlanCommand() *cobra.Command {
	var c adminClient
	return c.group(&cobra.Command{Use: "plan", Short: "Manage the plans that accounts subscribe to"},
		planListCommand(&c), planSetCommand(&c), planDeleteCommand(&c))
}

func planListCommand(c *adminClient) *cobra.Command {
	return c.command(&cobra.Command{
		Use:     "list",
		Short:   "List the plans, lowest rank first",
		Example: "  rlsd plan list",
	}, func(ctx context.Context, _ []string) error {
		response, err := c.ListPlans(ctx, &adminv1.ListPlansRequest{})
		if err != nil {
			return err
		}
		return c.print(response, func(t *table) {
			t.row("PLAN", "MINUTE", "HOUR", "DAY", "RANK", "DEFAULT", "VERSION")
			for _, plan := range response.GetPlans() {
				t.row(plan.GetName(), limitCells(plan.GetLimits()), plan.GetRank(), yesNo(plan.GetName() == response.GetDefaultPlan()), plan.GetVersion())
			}
		})
	})
}

func planSetCommand(c *adminClient) *cobra.Command {
	var write writeFlags
	request := &adminv1.SetPlanRequest{Limits: &adminv1.Limits{}}
	cmd := c.command(&cobra.Command{
		Use:   "set PLAN --minute N --hour N --day N",
		Short: "Create a plan, or change its limits",
		Long:  "Create a plan, or change its limits for every account on it. Accounts keep their usage.",
		Example: `  rlsd plan set scale --minute 200 --hour 12000 --day 144000
  rlsd plan set growth --minute 60 --hour 3600 --day 43200 --reason "2027 price list"`,
	}, func(ctx context.Context, args []string) error {
		request.Name = args[0]
		request.Reason, request.DryRun, request.ExpectedVersion = write.reason, write.dryRun, write.version
		response, err := c.SetPlan(ctx, request)
		if err != nil {
			return err
		}
		return c.printWrite(write, response, func(t *table) {
			before, after := response.GetBefore(), response.GetAfter()
			t.line("Plan %s is %s, at rank %d.", after.GetName(), describeLimits(after.GetLimits()), after.GetRank())
			if before != nil {
				t.line("It was %s, at rank %d.", describeLimits(before.GetLimits()), before.GetRank())
			}
		})
	})
	requireLimits(cmd, request.Limits)
	cmd.Flags().Func("rank", "of an account's plans the highest `N` applies (default: unchanged, or above all others if new)", func(text string) error {
		rank, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return errors.New("give a whole number, such as 25")
		}
		request.Rank = new(int32(rank))
		return nil
	})
	write.bindVersioned(cmd.Flags())
	return cmd
}

func planDeleteCommand(c *adminClient) *cobra.Command {
	var write writeFlags
	cmd := c.command(&cobra.Command{
		Use:     "delete PLAN",
		Short:   "Delete a plan that no account uses",
		Example: "  rlsd plan delete scale",
	}, func(ctx context.Context, args []string) error {
		response, err := c.DeletePlan(ctx, &adminv1.DeletePlanRequest{
			Name: args[0], Reason: write.reason, DryRun: write.dryRun, ExpectedVersion: write.version,
		})
		if err != nil {
			return err
		}
		return c.printWrite(write, response, func(t *table) { t.line("Deleted plan %s.", args[0]) })
	})
	write.bindVersioned(cmd.Flags())
	return cmd
}
