package accounts

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/access"
	"example.com/rlsd/cmd/rlsd/cli/kit"
	"example.com/rlsd/cmd/rlsd/cli/usage"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
)

func accountShowCommand(c *kit.AdminClient) *cobra.Command {
	request := &adminv1.GetAccountRequest{}
	cmd := c.Command(&cobra.Command{
		Use:     "show ACCOUNT",
		Short:   "Show the limits in force, where they come from, usage, and the next change",
		Example: "  rlsd account show acme\n  rlsd account show acme --at 2030-04-01",
	}, func(ctx context.Context, args []string) error {
		request.Account = args[0]
		response, err := c.GetAccount(ctx, request)
		if err != nil {
			return err
		}
		return c.Print(response, func(t *kit.Table) {
			view, anotherMoment := response.GetView(), request.At != nil || request.AtDate != ""
			summaryRows(t, view, anotherMoment)
			sourceRows(t, view.GetInForce())
			// Usage is always the present one, which would mislead beside another date.
			if !anotherMoment {
				t.Line("")
				usage.Rows(t, response.GetUsage())
			}
			recordRows(t, view)
		})
	})
	kit.BindTime(cmd.Flags(), &request.At, &request.AtDate, "at", "answer for another moment")
	return cmd
}

func summaryRows(t *kit.Table, view *adminv1.AccountView, anotherMoment bool) {
	account, inForce := view.GetAccount(), view.GetInForce()
	if view.GetRegistered() {
		t.Row("Account:", account.GetId())
		t.Row("Version:", account.GetVersion())
	} else {
		t.Row("Account:", account.GetId()+" (not registered; ids are case-sensitive)")
	}
	if anotherMoment {
		t.Row("At:", kit.FormatTime(inForce.GetAt()))
	}
	t.Row("Plan:", inForce.GetPlan())
	t.Row("Limits:", kit.DescribeLimits(inForce.GetLimits()))
	t.Row("Why:", kit.DescribeSource(inForce))
	if view.GetNextChange() == nil {
		t.Row("Next change:", "none scheduled")
	}
	kit.OutlookRows(t, view)
	if account.BillingDate != nil || view.GetTimeZone() != "UTC" {
		billingRows(t, view)
	}
	if account.GetExpires() != nil {
		t.Row("Day pass:", "removed at "+kit.FormatTime(account.GetExpires()))
	}
}

// sourceRows say where each limit comes from.
func sourceRows(t *kit.Table, inForce *adminv1.InForce) {
	if len(inForce.GetSources()) > 0 {
		t.Section("LIMIT", "COMES FROM")
	}
	for _, source := range inForce.GetSources() {
		origin := kit.DescribeOrigin(inForce, source)
		if source.GetBoost() != "" {
			origin += ", raised by boost " + source.GetBoost()
		}
		if source.GetToppedUp() != nil {
			origin += ", with " + adminmsg.FormatAmount(source.GetToppedUp()) + " from top-ups"
		}
		t.Row(kit.DescribeLimits(&adminv1.Limits{List: []*adminv1.Limit{source.GetLimit()}}), origin)
	}
}

func recordRows(t *kit.Table, view *adminv1.AccountView) {
	account := view.GetAccount()
	columns := kit.ColumnsFor(account.GetContracts(), (*adminv1.Contract).GetLimits)
	if len(account.GetContracts()) > 0 {
		t.Section("CONTRACT", "STATE", contractHeadings(columns))
	}
	for _, contract := range account.GetContracts() {
		status := view.GetTerms()[contract.GetId()]
		t.Row(contract.GetId(), describeState(status.GetState(), contract.GetBoost(), status.GetRenewed()), contractCells(columns, contract))
	}
	if len(account.GetTopUps()) > 0 {
		t.Section("TOP-UP", "STATE", "ADDS", "FROM", "UNTIL", "NOTE")
	}
	for _, topUp := range account.GetTopUps() {
		status := view.GetTerms()[topUp.GetId()]
		t.Row(topUp.GetId(), adminmsg.EnumWord(status.GetState()), kit.DescribeLimits(topUp.GetLimits()),
			kit.FormatTime(topUp.GetFrom()), kit.FormatTime(status.GetUntil()), topUp.GetNote())
	}
	if len(account.GetSubscriptions()) > 0 {
		t.Section("SUBSCRIPTION", "STATE", "PRODUCT", "PLAN", "TRIAL", "FROM", "UNTIL", "NOTE")
	}
	byProductAndStart := func(a, b *adminv1.Subscription) int {
		return cmp.Or(cmp.Compare(a.GetProduct(), b.GetProduct()), cmp.Compare(a.GetFrom().GetSeconds(), b.GetFrom().GetSeconds()))
	}
	for _, s := range slices.SortedStableFunc(slices.Values(account.GetSubscriptions()), byProductAndStart) {
		status := view.GetTerms()[s.GetId()]
		t.Row(s.GetId(), describeState(status.GetState(), false, false), s.GetProduct(), s.GetPlan(), kit.YesNo(s.GetTrial()),
			kit.FormatTime(s.GetFrom()), kit.FormatTime(status.GetUntil()), s.GetNote())
	}
	if len(account.GetKeys()) > 0 {
		t.Line("")
		access.KeyRows(t, account.GetKeys())
	}
}
