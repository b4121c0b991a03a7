package usage

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
)

func historyCommand(c *kit.AdminClient) *cobra.Command {
	var out kit.Output
	request := &adminv1.GetUsageHistoryRequest{}
	by := kit.Choice{Value: "day", Allowed: []string{"day", "month", "period"}}
	cmd := c.Command(&cobra.Command{
		Use:   "history [ACCOUNT]",
		Short: "Show what was admitted and denied on each day, by default for the last 30, or the invoice",
		Long: "Show what was admitted and denied on each day, by default for the last 30. A day is the account's own, in its time zone.\n\n" +
			"With --by period it shows the invoice: a row for each account, meter and billing month that has one of the days, " +
			"and a row for each year of an annual limit.",
		Example: "  rlsd usage history acme\n" +
			"  rlsd usage history acme --meter tokens\n" +
			"  rlsd usage history --from 2027-01 --until 2027-01 --by month -o csv > january.csv\n" +
			"  rlsd usage history --by period -o csv > invoice.csv",
	}, func(ctx context.Context, args []string) error {
		if len(args) > 0 {
			request.Account = args[0]
		}
		request.By = map[string]adminv1.Period{
			"day": adminv1.Period_PERIOD_DAY, "month": adminv1.Period_PERIOD_MONTH, "period": adminv1.Period_PERIOD_BILLING,
		}[by.Value]
		if request.By == adminv1.Period_PERIOD_MONTH && request.From == nil {
			out.Remark("This sums 30 days only. For whole months, give --from a month, such as 2027-01.")
		}
		if out.Format() == "csv" {
			return printCSV(ctx, c, request, &out)
		}
		pages := kit.PageFlags{LaterPageSize: kit.MaxReportPageSize}
		if request.By == adminv1.Period_PERIOD_BILLING {
			pages.List = "periods"
		}
		return kit.PrintPages(&out, pages, func(size int32, token string) (*adminv1.GetUsageHistoryResponse, int, error) {
			request.PageSize, request.PageToken = size, token
			response, err := c.GetUsageHistory(ctx, request)
			return response, len(response.GetRows()) + len(response.GetPeriods()), err
		}, func(t *kit.Table, response *adminv1.GetUsageHistoryResponse) {
			historyRows(t, response, by.Value, request.Meter != "")
		})
	})
	out.Bind(cmd, "csv")
	by.Bind(cmd, "by", "", "give a row for each `span`: a day, a calendar month, or a billing period")
	cmd.Flags().StringVar(&request.Meter, "meter", "", "show the meter with this `name`; by default requests, and every meter with --by period")
	cmd.Flags().Func("from", "start with the day of `T`: a date or month, RFC 3339, or a span before now (7d)", kit.SetTime(&request.From, pastTime(tiers.ParseTime, 0)))
	cmd.Flags().Func("until", "end with `T`, which is written the same way; a date or month is included", kit.SetTime(&request.Until, pastTime(tiers.ParseUntil, 1)))
	return cmd
}

// pastTime extends a parser of times with two more forms. A span such as 7d counts back from now. A
// month such as 2027-01 stands for its start, moved on by the given number of months.
func pastTime(parse func(string, time.Time) (time.Time, error), months int) func(string, time.Time) (time.Time, error) {
	return func(text string, now time.Time) (time.Time, error) {
		if month, err := time.Parse("2006-01", text); err == nil {
			return month.AddDate(0, months, 0), nil
		}
		return tiers.LookingBack(parse)(strings.TrimPrefix(text, "-"), now)
	}
}

func historyRows(t *kit.Table, response *adminv1.GetUsageHistoryResponse, span string, withMeter bool) {
	if len(response.GetPeriods()) > 0 {
		invoiceRows(t, response.GetPeriods())
		return
	}
	if len(response.GetRows()) == 0 {
		date := func(moment *timestamppb.Timestamp, days int) string {
			return moment.AsTime().AddDate(0, 0, days).Format(time.DateOnly)
		}
		t.Line("There is no usage from %s to %s.", date(response.GetFrom(), 0), date(response.GetUntil(), -1))
		return
	}
	t.Row(strings.ToUpper(span), "ACCOUNT", "ADMITTED", "DENIED", "SHADOW DENIED", cellsIf(withMeter, "METER", "OVERAGE", "ANNUAL OVERAGE"))
	for _, row := range response.GetRows() {
		t.Row(row.GetDay(), row.GetAccount(), row.GetAdmitted(), row.GetDenied(), row.GetShadowDenied(),
			cellsIf(withMeter, row.GetMeter(), row.GetOverage(), row.GetAnnualOverage()))
	}
}

func invoiceRows(t *kit.Table, rows []*adminv1.InvoiceRow) {
	t.Row("ACCOUNT", "METER", "FROM", "UNTIL", "PLAN", "INCLUDED", "ADMITTED", "OVERAGE", "SHADOW DENIED")
	for _, row := range rows {
		var included string
		if row.GetIncluded() != nil {
			included = adminmsg.FormatAmount(row.GetIncluded())
		}
		t.Row(row.GetAccount(), row.GetMeter(), kit.FormatTime(row.GetFrom()), kit.FormatTime(row.GetUntil()), row.GetPlan(),
			included, row.GetAdmitted(), row.GetOverage(), row.GetShadowDenied(), cellsIf(row.GetIncomplete(), "(its first days are no longer kept)"))
	}
}

func printCSV(ctx context.Context, c *kit.AdminClient, request *adminv1.GetUsageHistoryRequest, out *kit.Output) error {
	stream, err := c.ExportUsageHistory(ctx, &adminv1.ExportUsageHistoryRequest{
		Account: request.Account, From: request.From, Until: request.Until, By: request.By, Meter: request.Meter,
	})
	if err != nil {
		return err
	}
	defer stream.Close()
	for stream.Receive() {
		if _, err := out.Cmd.OutOrStdout().Write(stream.Msg().GetCsv()); err != nil {
			return err
		}
	}
	return stream.Err()
}
