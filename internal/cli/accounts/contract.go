package accounts

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/adminmsg"
	"example.com/rlsd/internal/cli/kit"
	"example.com/rlsd/tiers"
)

func newContractCommand() *cobra.Command {
	var c kit.AdminClient
	return c.Group(&cobra.Command{Use: "contract", Short: "Give accounts limits of their own"},
		contractAddCommand(&c), contractEditCommand(&c), contractEndCommand(&c), contractListCommand(&c))
}

func contractAddCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	request := &adminv1.AddContractRequest{Limits: &adminv1.Limits{}}
	cmd := c.Command(&cobra.Command{
		Use:   "add ACCOUNT --minute N --hour N --day N",
		Short: "Add a contract",
		Long: `Add a contract, creating the account if it is new.

A contract overrides the account's plans. Of several in force, the one that started last applies,
even if it is lower, so a short contract over a long one is a boost.`,
		Example: `  rlsd contract add acme --minute 500 --hour 30000 --day 360000 --until 2030-12-31 --note "order 1042"
  rlsd contract add acme --minute 2000 --hour 120000 --day unlimited --until 3d --note "migration boost"`,
	}, func(ctx context.Context, args []string) error {
		request.Account, request.RequestId = args[0], write.ID()
		request.Reason, request.DryRun, request.ExpectedVersion = write.Reason, write.DryRun, write.Version
		response, err := c.AddContract(ctx, request)
		if err != nil {
			return write.WithResendAdvice(err)
		}
		if !response.GetChange().GetChanged() {
			c.Remark("This request id already added contract %s.", describeContract(response.GetContract()))
		}
		return c.PrintChange(write, response, "Added contract %s.", describeContract(response.GetContract()))
	})
	kit.RequireLimits(cmd, request.Limits)
	flags := cmd.Flags()
	kit.BindTime(flags, &request.From, "from", "when it starts, if not now")
	kit.BindUntil(flags, &request.Until, "when it ends, if ever")
	flags.StringVar(&request.Note, "note", "", "`text` to keep with the contract")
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
		Example: `  rlsd contract edit acme CONTRACT --until 2031-12-31 --reason "renewed"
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
	kit.BindLimits(flags, request.Limits)
	kit.BindTime(flags, &request.From, "from", "when it starts")
	kit.BindUntil(flags, &request.Until, "when it ends")
	flags.BoolVar(&request.ClearUntil, "no-end", false, "remove its end")
	flags.Func("note", "`text` to keep with the contract", func(note string) error {
		request.Note = &note
		return nil
	})
	write.BindVersioned(flags)
	cmd.MarkFlagsOneRequired("minute", "hour", "day", "from", "until", "no-end", "note")
	cmd.MarkFlagsMutuallyExclusive("until", "no-end")
	return cmd
}

func contractEndCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	cmd := c.Command(&cobra.Command{
		Use:     "end ACCOUNT CONTRACT",
		Short:   "End a contract now",
		Long:    "End a contract now. One that has not started is removed. To end it later, use 'rlsd contract edit --until'.",
		Example: `  rlsd contract end acme CONTRACT --reason "cancelled"`,
	}, func(ctx context.Context, args []string) error {
		response, err := c.EndContract(ctx, &adminv1.EndContractRequest{
			Account: args[0], Id: args[1], Reason: write.Reason, DryRun: write.DryRun, ExpectedVersion: write.Version,
		})
		if err != nil {
			return err
		}
		return c.PrintChange(write, response, "Ended contract %s.", args[1])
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
			t.Row("ACCOUNT", "CONTRACT", "STATE", contractHeadings())
			for _, listed := range response.GetContracts() {
				t.Row(listed.GetAccount(), listed.GetContract().GetId(), adminmsg.EnumWord(listed.GetState()), contractCells(listed.GetContract()))
			}
		})
	})
	flags := cmd.Flags()
	flags.Func("ending-within", "only those that end within this `span`, such as 30d", func(text string) error {
		span, err := tiers.ParseSpan(text)
		if err == nil && span == 0 {
			return errors.New("give a span above 0, such as 30d")
		}
		request.EndingWithinSeconds = int64(span / time.Second)
		return err
	})
	flags.BoolVar(&request.IncludeEnded, "ended", false, "also list ended contracts, as one account's list always does")
	pages.Bind(flags)
	return cmd
}

func contractHeadings() kit.Cells {
	return kit.Cells{"MINUTE", "HOUR", "DAY", "FROM", "UNTIL", "NOTE"}
}

func contractCells(contract *adminv1.Contract) kit.Cells {
	return append(kit.LimitCells(contract.GetLimits()), kit.FormatTime(contract.GetFrom()), kit.FormatTime(contract.GetUntil()), contract.GetNote())
}

func describeContract(contract *adminv1.Contract) string {
	text := contract.GetId() + ": " + kit.DescribeLimits(contract.GetLimits())
	if contract.GetFrom() != nil {
		text += ", from " + kit.FormatTime(contract.GetFrom())
	}
	if contract.GetUntil() == nil {
		return text + ", with no end"
	}
	return text + " until " + kit.FormatTime(contract.GetUntil())
}
