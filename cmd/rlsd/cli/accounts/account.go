package accounts

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func newAccountCommand() *cobra.Command {
	var c kit.AdminClient
	return c.Group(&cobra.Command{Use: "account", Short: "Put accounts on plans, and see which limits apply and why"},
		accountSubscribeCommand(&c), accountUnsubscribeCommand(&c), accountSetCommand(&c), accountShowCommand(&c), accountListCommand(&c),
		accountSuspendCommand(&c), accountResumeCommand(&c), accountDeleteCommand(&c))
}

func accountSubscribeCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	request := &adminv1.SubscribeRequest{}
	cmd := c.Command(&cobra.Command{
		Use:   "subscribe ACCOUNT PRODUCT PLAN",
		Short: "Put one of an account's products on a plan",
		Long: `Put one of an account's products on a plan, creating the account if it is new.

The highest plan among its products applies to all of an account's traffic. The product's
present plan runs until the new one starts, and a move that is scheduled stays scheduled. A trial
lies over the product's plan, which returns when the trial ends.`,
		Example: `  rlsd account subscribe acme listings launch
  rlsd account subscribe acme social growth --trial --until 14d
  rlsd account subscribe acme listings growth --from 2030-01-01 --reason "upgrade at renewal"`,
	}, func(ctx context.Context, args []string) error {
		request.Account, request.Product, request.Plan, request.RequestId = args[0], args[1], args[2], write.ID()
		request.Reason, request.DryRun, request.ExpectedVersion = write.Reason, write.DryRun, write.Version
		response, err := c.Subscribe(ctx, request)
		if err != nil {
			return write.WithResendAdvice(err)
		}
		return c.PrintChange(write, response, "Subscribed %s to %s on plan %s (subscription %s).", args[0], args[1], args[2], response.GetSubscription().GetId())
	})
	flags := cmd.Flags()
	flags.BoolVar(&request.Trial, "trial", false, "mark it as a free trial; the limits are the plan's")
	flags.StringVar(&request.Note, "note", "", "`text` to keep with the subscription")
	kit.BindTime(flags, &request.From, &request.FromDate, "from", "when it starts, if not now")
	kit.BindTermEnd(flags, &request.Until, &request.UntilDate, &request.UntilSpan, "when it ends")
	write.BindVersioned(flags)
	write.BindRequestID(flags)
	return cmd
}

func accountUnsubscribeCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	cmd := c.Command(&cobra.Command{
		Use:     "unsubscribe ACCOUNT PRODUCT",
		Short:   "End a product now, and cancel what is scheduled for it",
		Long:    "End a product now, and cancel what is scheduled for it. Its past subscriptions stay as history.",
		Example: "  rlsd account unsubscribe acme social",
	}, func(ctx context.Context, args []string) error {
		response, err := c.Unsubscribe(ctx, &adminv1.UnsubscribeRequest{
			Account: args[0], Product: args[1], Reason: write.Reason, DryRun: write.DryRun, ExpectedVersion: write.Version,
		})
		if err != nil {
			return err
		}
		return c.PrintChange(write, response, "Unsubscribed %s from %s.", args[0], args[1])
	})
	write.BindVersioned(cmd.Flags())
	return cmd
}

func accountSuspendCommand(c *kit.AdminClient) *cobra.Command {
	request := &adminv1.SetAccountSuspendedRequest{Suspended: new(true)}
	cmd := suspensionCommand(c, request, &cobra.Command{
		Use:   "suspend ACCOUNT",
		Short: "Refuse all of an account's requests until it is resumed",
		Long: `Refuse all of an account's requests with ACCOUNT_SUSPENDED, until it is resumed.

Its keys and contracts stay as they are. No contract, import or shadow mode lifts a suspension.
The reason is shown with the account, though never to its callers.`,
		Example: `  rlsd account suspend acme --reason "invoice overdue"
  rlsd account suspend acme --from 7d --reason "payment failed"`,
	})
	kit.BindTime(cmd.Flags(), &request.From, &request.FromDate, "from", "when it starts, if not now")
	return cmd
}

func accountResumeCommand(c *kit.AdminClient) *cobra.Command {
	return suspensionCommand(c, &adminv1.SetAccountSuspendedRequest{Suspended: new(false)}, &cobra.Command{
		Use:     "resume ACCOUNT",
		Short:   "Lift a suspension, or cancel a scheduled one",
		Example: `  rlsd account resume acme --reason "invoice paid"`,
	})
}

// suspensionCommand makes cmd send request.
func suspensionCommand(c *kit.AdminClient, request *adminv1.SetAccountSuspendedRequest, cmd *cobra.Command) *cobra.Command {
	var write kit.WriteFlags
	c.Command(cmd, func(ctx context.Context, args []string) error {
		request.Account = args[0]
		request.Reason, request.DryRun, request.ExpectedVersion = write.Reason, write.DryRun, write.Version
		response, err := c.SetAccountSuspended(ctx, request)
		if err != nil {
			return err
		}
		var done string
		switch change := response.GetChange(); {
		case change.GetAfter().GetInForce().GetSuspended():
			done = "Suspended"
		case request.GetSuspended():
			done = "Scheduled the suspension of"
		case change.GetBefore().GetInForce().GetSuspended():
			done = "Resumed"
		default:
			done = "Cancelled the scheduled suspension of"
		}
		return c.PrintChange(write, response, "%s %s.", done, args[0])
	})
	write.BindVersioned(cmd.Flags())
	return cmd
}

func accountListCommand(c *kit.AdminClient) *cobra.Command {
	var pages kit.PageFlags
	request := &adminv1.ListAccountsRequest{}
	cmd := c.Command(&cobra.Command{
		Use:     "list",
		Short:   "List the registered accounts and their limits",
		Example: "  rlsd account list\n  rlsd account list --search acme\n  rlsd account list --limit 0 -o json",
	}, func(ctx context.Context, _ []string) error {
		return kit.PrintPages(&c.Output, pages, func(size int32, token string) (*adminv1.ListAccountsResponse, int, error) {
			request.PageSize, request.PageToken = size, token
			response, err := c.ListAccounts(ctx, request)
			if !c.WantsJSON() {
				trimToTable(response.GetAccounts())
			}
			return response, len(response.GetAccounts()), err
		}, func(t *kit.Table, response *adminv1.ListAccountsResponse) {
			columns := kit.ColumnsFor(response.GetAccounts(), func(view *adminv1.AccountView) *adminv1.Limits { return view.GetInForce().GetLimits() })
			t.Row("ACCOUNT", columns.Headings(), "NEXT CHANGE", "WHY")
			for _, view := range response.GetAccounts() {
				inForce := view.GetInForce()
				t.Row(view.GetAccount().GetId(), columns.Cells(inForce.GetLimits()), kit.FormatTime(view.GetNextChange().GetAt()), kit.DescribeSource(inForce))
			}
		})
	})
	cmd.Flags().StringVar(&request.Search, "search", "", "only accounts with this `text` in their id, in a note, or as the end of a key")
	pages.Bind(cmd.Flags())
	return cmd
}

// trimToTable drops the large parts that the table does not show, since it holds every page until the last has come.
func trimToTable(views []*adminv1.AccountView) {
	for _, view := range views {
		view.Account, view.NextChange = &adminv1.Account{Id: view.GetAccount().GetId()}, &adminv1.InForce{At: view.GetNextChange().GetAt()}
	}
}

func accountDeleteCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	cmd := c.Command(&cobra.Command{
		Use:     "delete ACCOUNT",
		Short:   "Delete an account with its subscriptions, contracts and keys",
		Long:    "Delete an account with its subscriptions, contracts and keys. Its keys stop working at once. Its audit trail stays.",
		Example: `  rlsd account delete acme --reason "closed by the customer"`,
	}, func(ctx context.Context, args []string) error {
		response, err := c.DeleteAccount(ctx, &adminv1.DeleteAccountRequest{
			Account: args[0], Reason: write.Reason, DryRun: write.DryRun, ExpectedVersion: write.Version,
		})
		if err != nil {
			return err
		}
		return c.PrintWrite(write, response, func(t *kit.Table) {
			before := response.GetChange().GetBefore().GetAccount()
			t.Line("Deleted account %s (subscriptions: %d, contracts: %d, keys: %d).",
				args[0], len(before.GetSubscriptions()), len(before.GetContracts()), len(before.GetKeys()))
			kit.NoticeRows(t, response.GetChange().GetNotices())
		})
	})
	write.BindVersioned(cmd.Flags())
	return cmd
}
