package accounts

import (
	"context"
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func newPlanCommand() *cobra.Command {
	var c kit.AdminClient
	return c.Group(&cobra.Command{Use: "plan", Short: "Manage the plans that accounts subscribe to"},
		planListCommand(&c), planSetCommand(&c), planDeleteCommand(&c))
}

func planListCommand(c *kit.AdminClient) *cobra.Command {
	return c.Command(&cobra.Command{
		Use:     "list",
		Short:   "List the plans, lowest rank first",
		Example: "  rlsd plan list",
	}, func(ctx context.Context, _ []string) error {
		response, err := c.ListPlans(ctx, &adminv1.ListPlansRequest{})
		if err != nil {
			return err
		}
		return c.Print(response, func(t *kit.Table) {
			columns := kit.ColumnsFor(response.GetPlans(), (*adminv1.Plan).GetLimits)
			t.Row("PLAN", columns.Headings(), "RANK", "DEFAULT", "VERSION")
			for _, plan := range response.GetPlans() {
				t.Row(plan.GetName(), columns.Cells(plan.GetLimits()), plan.GetRank(), kit.YesNo(plan.GetName() == response.GetDefaultPlan()), plan.GetVersion())
			}
		})
	})
}

func planSetCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	request := &adminv1.SetPlanRequest{Limits: &adminv1.Limits{}}
	cmd := c.Command(&cobra.Command{
		Use:   "set PLAN --limit LIMIT",
		Short: "Create a plan, or change its limits",
		Long: `Create a plan, or change its limits for every account on it. Accounts keep their usage.

A limit that is not given stays as it is, and a new plan does not have it. The windows are second,
minute, hour, day, month, year and concurrent. --minute, --hour and --day go together.`,
		Example: `  rlsd plan set pro --limit 200/minute --limit 3000000/month --limit tokens=90000/minute
  rlsd plan set pro --overage 600000/month --remove-limit tokens/minute
  rlsd plan set scale --minute 200 --hour 12000 --day 144000 --second 20 --month 3000000
  rlsd plan set growth --minute 60 --hour 3600 --day 43200 --reason "2027 price list"`,
	}, func(ctx context.Context, args []string) error {
		request.Name = args[0]
		request.Reason, request.DryRun, request.ExpectedVersion = write.Reason, write.DryRun, write.Version
		response, err := c.SetPlan(ctx, request)
		if err != nil {
			return err
		}
		return c.PrintWrite(write, response, func(t *kit.Table) {
			before, after := response.GetBefore(), response.GetAfter()
			t.Line("Plan %s is %s, at rank %d.", after.GetName(), kit.DescribeLimits(after.GetLimits()), after.GetRank())
			if before != nil {
				t.Line("It was %s, at rank %d.", kit.DescribeLimits(before.GetLimits()), before.GetRank())
			}
			kit.NoticeRows(t, response.GetNotices())
		})
	})
	kit.RequireLimits(cmd, request.Limits, "rank", kit.BindRemoveLimits(cmd.Flags(), &request.RemoveLimits))
	cmd.Flags().Func("rank", "of an account's plans the highest `N` applies (default: unchanged, or by its limits if new)", func(text string) error {
		rank, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return errors.New("give a whole number, such as 25")
		}
		request.Rank = new(int32(rank))
		return nil
	})
	write.BindVersioned(cmd.Flags())
	return cmd
}

func planDeleteCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	cmd := c.Command(&cobra.Command{
		Use:     "delete PLAN",
		Short:   "Delete a plan that is not the default, and that no account is or will be on",
		Example: "  rlsd plan delete scale",
	}, func(ctx context.Context, args []string) error {
		response, err := c.DeletePlan(ctx, &adminv1.DeletePlanRequest{
			Name: args[0], Reason: write.Reason, DryRun: write.DryRun, ExpectedVersion: write.Version,
		})
		if err != nil {
			return err
		}
		return c.PrintWrite(write, response, func(t *kit.Table) { t.Line("Deleted plan %s.", args[0]) })
	})
	write.BindVersioned(cmd.Flags())
	return cmd
}
