package accounts

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/tiers"
)

func newContractCommand() *cobra.Command {
	var c kit.AdminClient
	return c.Group(&cobra.Command{Use: "contract", Short: "Give accounts limits of their own"},
		contractAddCommand(&c), contractBoostCommand(&c), contractTopUpCommand(&c), contractRenewCommand(&c), contractEditCommand(&c), contractEndCommand(&c), contractListCommand(&c))
}

func contractAddCommand(c *kit.AdminClient) *cobra.Command {
	request := &adminv1.AddContractRequest{Limits: &adminv1.Limits{}}
	cmd := addingCommand(c, request, "contract", &cobra.Command{
		Use:   "add ACCOUNT --limit LIMIT",
		Short: "Add a contract",
		Long: `Add a contract, creating the account if it is new.

Each limit comes from the last-started contract that names it, even if that one is lower, and
otherwise from the plan. --minute, --hour and --day go together. They also lift the plan's limits
on requests for a second and a month, unless you give those too.`,
		Example: `  rlsd contract add acme --limit tokens=500000000/month --overage tokens=100000000/month --until 1y
  rlsd contract add acme --minute 500 --hour 30000 --day 360000 --until 2030-12-31 --note "order 1042"
  rlsd contract add acme --minute 5 --hour 300 --day 3600 --until 2h --note "throttled during the incident"`,
	})
	kit.RequireLimits(cmd, request.Limits)
	kit.BindTermEnd(cmd.Flags(), &request.Until, &request.UntilDate, &request.UntilSpan, "when it ends, if ever")
	return cmd
}

func contractBoostCommand(c *kit.AdminClient) *cobra.Command {
	request := &adminv1.AddContractRequest{Limits: &adminv1.Limits{}, Boost: true}
	cmd := addingCommand(c, request, "boost", &cobra.Command{
		Use:   "boost ACCOUNT --limit LIMIT --until T",
		Short: "Raise some of an account's limits for a while",
		Long: `Raise any of an account's limits for a while, creating the account if it is new.

A boost lies above whatever plan or contract is in force, and never lowers a limit. A renewal does
not cut it short. Edit or end it as a contract.`,
		Example: `  rlsd contract boost acme --minute 2000 --hour 120000 --until 3d --note "migration"`,
	})
	cmd.MarkFlagsOneRequired(kit.BindLimits(cmd.Flags(), request.Limits)...)
	kit.BindTermEnd(cmd.Flags(), &request.Until, &request.UntilDate, &request.UntilSpan, "when it ends")
	return cmd
}

// addingCommand makes cmd send request, and gives it the flags that contracts and boosts share.
func addingCommand(c *kit.AdminClient, request *adminv1.AddContractRequest, what string, cmd *cobra.Command) *cobra.Command {
	var write kit.WriteFlags
	c.Command(cmd, func(ctx context.Context, args []string) error {
		request.Account, request.RequestId = args[0], write.ID()
		request.Reason, request.DryRun, request.ExpectedVersion = write.Reason, write.DryRun, write.Version
		response, err := c.AddContract(ctx, request)
		if err != nil {
			return write.WithResendAdvice(err)
		}
		if !response.GetChange().GetChanged() {
			c.Remark("This request id already added %s %s.", what, describeContract(response.GetContract()))
		}
		return c.PrintChange(write, response, "Added %s %s.", what, describeContract(response.GetContract()))
	})
	flags := cmd.Flags()
	kit.BindTime(flags, &request.From, &request.FromDate, "from", "when it starts, if not now")
	flags.StringVar(&request.Note, "note", "", "`text` to keep with the "+what)
	write.BindVersioned(flags)
	write.BindRequestID(flags)
	return cmd
}

func contractRenewCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	request := &adminv1.RenewContractRequest{Limits: &adminv1.Limits{}}
	cmd := c.Command(&cobra.Command{
		Use:   "renew ACCOUNT CONTRACT --until T",
		Short: "Add the contract that follows another",
		Long:  "Add the contract that starts when another ends, with no gap or overlap. A limit that is not given stays as it was.",
		Example: `  rlsd contract renew acme CONTRACT --until 1y
  rlsd contract renew acme CONTRACT --until 2031-12-31 --minute 800 --note "order 1187"`,
	}, func(ctx context.Context, args []string) error {
		request.Account, request.Id, request.RequestId = args[0], args[1], write.ID()
		request.Reason, request.DryRun, request.ExpectedVersion = write.Reason, write.DryRun, write.Version
		response, err := c.RenewContract(ctx, request)
		if err != nil {
			return write.WithResendAdvice(err)
		}
		if !response.GetChange().GetChanged() {
			c.Remark("It was already renewed, by contract %s.", describeContract(response.GetContract()))
		}
		return c.PrintChange(write, response, "Added contract %s. It renews %s.", describeContract(response.GetContract()), args[1])
	})
	flags := cmd.Flags()
	kit.BindLimits(flags, request.Limits)
	kit.BindOverage(flags, request.Limits)
	kit.BindRemoveLimits(flags, &request.RemoveLimits)
	kit.BindTermEnd(flags, &request.Until, &request.UntilDate, &request.UntilSpan, "when the new contract ends")
	flags.StringVar(&request.Note, "note", "", "`text` to keep with the new contract")
	write.BindVersioned(flags)
	write.BindRequestID(flags)
	return cmd
}

func contractEditCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	request := &adminv1.EditContractRequest{Limits: &adminv1.Limits{}}
	cmd := c.Command(&cobra.Command{
		Use:   "edit ACCOUNT CONTRACT",
		Short: "Change a contract's limits, dates or note",
		Long:  "Change a contract's limits, dates or note. What is not given stays as it is.",
		Example: `  rlsd contract edit acme CONTRACT --until 2030-06-30 --reason "notice given"
  rlsd contract edit acme CONTRACT --minute 800 --if-version 12`,
	}, func(ctx context.Context, args []string) error {
		request.Account, request.Id = args[0], args[1]
		request.Reason, request.DryRun, request.ExpectedVersion = write.Reason, write.DryRun, write.Version
		response, err := c.EditContract(ctx, request)
		if err != nil {
			return err
		}
		return c.PrintChange(write, response, "Changed contract %s.", describeContract(response.GetContract()))
	})
	flags := cmd.Flags()
	limitFlags := append(kit.BindLimits(flags, request.Limits), kit.BindOverage(flags, request.Limits), kit.BindRemoveLimits(flags, &request.RemoveLimits))
	kit.BindTime(flags, &request.From, &request.FromDate, "from", "when it starts")
	kit.BindTermEnd(flags, &request.Until, &request.UntilDate, &request.UntilSpan, "when it ends")
	bindNoEnd(cmd, &request.ClearUntil)
	kit.BindOptional(flags, &request.Note, "note", "`text` to keep with the contract")
	write.BindVersioned(flags)
	cmd.MarkFlagsOneRequired(append(limitFlags, "from", "until", "no-end", "note")...)
	return cmd
}

func contractEndCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	cmd := c.Command(&cobra.Command{
		Use:     "end ACCOUNT CONTRACT",
		Short:   "End a contract, a boost or a top-up now",
		Long:    "End a contract, a boost or a top-up now. One that has not started is removed. To end it later, use 'rlsd contract edit --until'.",
		Example: `  rlsd contract end acme CONTRACT --reason "cancelled"`,
	}, func(ctx context.Context, args []string) error {
		response, err := c.EndContract(ctx, &adminv1.EndContractRequest{
			Account: args[0], Id: args[1], Reason: write.Reason, DryRun: write.DryRun, ExpectedVersion: write.Version,
		})
		if err != nil {
			return err
		}
		what := "contract"
		if response.GetTopUp() != nil {
			what = "top-up"
		} else if response.GetContract().GetBoost() {
			what = "boost"
		}
		return c.PrintChange(write, response, "%s %s %s.", endedOrRemoved(response.GetChange(), args[1]), what, args[1])
	})
	write.BindVersioned(cmd.Flags())
	return cmd
}

func contractListCommand(c *kit.AdminClient) *cobra.Command {
	var pages kit.PageFlags
	request := &adminv1.ListContractsRequest{}
	cmd := c.Command(&cobra.Command{
		Use:     "list [ACCOUNT]",
		Short:   "List contracts, the soonest to end first",
		Example: "  rlsd contract list --ending-within 30d\n  rlsd contract list acme",
	}, func(ctx context.Context, args []string) error {
		request.Account = kit.OptionalArg(args)
		return kit.PrintPages(&c.Output, pages, func(size int32, token string) (*adminv1.ListContractsResponse, int, error) {
			request.PageSize, request.PageToken = size, token
			response, err := c.ListContracts(ctx, request)
			return response, len(response.GetContracts()), err
		}, func(t *kit.Table, response *adminv1.ListContractsResponse) {
			columns := kit.ColumnsFor(response.GetContracts(), func(listed *adminv1.ListedContract) *adminv1.Limits { return listed.GetContract().GetLimits() })
			t.Row("ACCOUNT", "CONTRACT", "STATE", contractHeadings(columns))
			for _, listed := range response.GetContracts() {
				contract := listed.GetContract()
				t.Row(listed.GetAccount(), contract.GetId(), describeState(listed.GetState(), contract.GetBoost(), listed.GetRenewed()), contractCells(columns, contract))
			}
		})
	})
	flags := cmd.Flags()
	flags.Func("ending-within", "only those that end within this `span`, such as 30d, and have no renewal", func(text string) error {
		span, err := tiers.ParseSpan(text)
		if err == nil && span == 0 {
			return errors.New("give a span above 0, such as 30d")
		}
		request.EndingWithinSeconds = int64(span / time.Second)
		return err
	})
	flags.StringVar(&request.Search, "search", "", "only those with this `text` in their account, id or note")
	flags.BoolVar(&request.IncludeEnded, "ended", false, "also list ended contracts, as one account's list always does")
	pages.Bind(flags)
	return cmd
}

func contractHeadings(columns kit.LimitColumns) kit.Cells {
	return append(columns.Headings(), "FROM", "UNTIL", "NOTE")
}

func contractCells(columns kit.LimitColumns, contract *adminv1.Contract) kit.Cells {
	return append(columns.Cells(contract.GetLimits()), kit.FormatTime(contract.GetFrom()), kit.FormatTime(contract.GetUntil()), contract.GetNote())
}

func describeContract(contract *adminv1.Contract) string {
	return contract.GetId() + ": " + kit.DescribeLimits(contract.GetLimits()) + describeDates(contract.GetFrom(), contract.GetUntil())
}
