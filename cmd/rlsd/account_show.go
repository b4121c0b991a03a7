package main

import (
	"context"

	"github.com/spf13/cobra"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func accountShowCommand(c *adminClient) *cobra.Command {
	request := &adminv1.GetAccountRequest{}
	cmd := c.command(&cobra.Command{
		Use:     "show ACCOUNT",
		Short:   "Show the limits in force, where they come from, usage, and the next change",
		Example: "  rlsd account show acme\n  rlsd account show acme --at 2030-04-01",
	}, func(ctx context.Context, args []string) error {
		request.Account = args[0]
		response, err := c.GetAccount(ctx, request)
		if err != nil {
			return err
		}
		return c.print(response, func(t *table) {
			view := response.GetView()
			summaryRows(t, view, request.At != nil)
			// Usage is always the present one, which would mislead beside another date.
			if request.At == nil {
				t.line("")
				usageRows(t, response.GetUsage())
			}
			recordRows(t, view.GetAccount())
		})
	})
	bindTime(cmd.Flags(), &request.At, "at", "answer for another moment")
	return cmd
}

func summaryRows(t *table, view *adminv1.AccountView, anotherMoment bool) {
	account, inForce := view.GetAccount(), view.GetInForce()
	if view.GetRegistered() {
		t.row("Account:", account.GetId())
		t.row("Version:", account.GetVersion())
	} else {
		t.row("Account:", account.GetId()+" (not registered; ids are case-sensitive)")
	}
	if anotherMoment {
		t.row("At:", formatTime(inForce.GetAt()))
	}
	t.row("Limits:", describeLimits(inForce.GetLimits()))
	t.row("Why:", describeSource(inForce))
	if view.GetNextChange() == nil {
		t.row("Next change:", "none scheduled")
	}
	outlookRows(t, view)
	if account.GetExpires() != nil {
		t.row("Day pass:", "removed at "+formatTime(account.GetExpires()))
	}
}

func recordRows(t *table, account *adminv1.Account) {
	if len(account.GetContracts()) > 0 {
		t.section("CONTRACT", contractHeadings())
	}
	for _, contract := range account.GetContracts() {
		t.row(contract.GetId(), contractCells(contract))
	}
	if len(account.GetSubscriptions()) > 0 {
		t.section("PRODUCT", "PLAN", "TRIAL", "FROM", "UNTIL", "NOTE")
	}
	for _, s := range account.GetSubscriptions() {
		t.row(s.GetProduct(), s.GetPlan(), yesNo(s.GetTrial()), formatTime(s.GetFrom()), formatTime(s.GetUntil()), s.GetNote())
	}
	if len(account.GetKeys()) > 0 {
		t.line("")
		keyRows(t, account.GetKeys())
	}
}
