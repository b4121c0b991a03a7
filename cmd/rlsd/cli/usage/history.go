package usage

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/tiers"
)

func historyCommand(c *kit.AdminClient) *cobra.Command {
	var out kit.Output
	request := &adminv1.GetUsageHistoryRequest{}
	by := kit.Choice{Value: "day", Allowed: []string{"day", "month"}}
	cmd := c.Command(&cobra.Command{
		Use:   "history [ACCOUNT]",
		Short: "Show what was admitted and denied on each UTC day, by default for the last 30",
		Example: "  rlsd usage history acme\n" +
			"  rlsd usage history --from 2027-01 --until 2027-01 --by month -o csv > january.csv",
	}, func(ctx context.Context, args []string) error {
		if len(args) > 0 {
			request.Account = args[0]
		}
		request.By = adminv1.Period(adminv1.Period_value["PERIOD_"+strings.ToUpper(by.Value)])
		if request.By == adminv1.Period_PERIOD_MONTH && request.From == nil {
			out.Remark("This sums 30 days only. For whole months, give --from a month, such as 2027-01.")
		}
		if out.Format() == "csv" {
			return printCSV(ctx, c, request, &out)
		}
		return kit.PrintPages(&out, kit.PageFlags{}, func(size int32, token string) (*adminv1.GetUsageHistoryResponse, int, error) {
			request.PageSize, request.PageToken = size, token
			response, err := c.GetUsageHistory(ctx, request)
			return response, len(response.GetRows()), err
		}, func(t *kit.Table, response *adminv1.GetUsageHistoryResponse) { historyRows(t, response, by.Value) })
	})
	out.Bind(cmd, "csv")
	by.Bind(cmd, "by", "", "give a row for each `period`")
	cmd.Flags().Func("from", "start with the day of `T`: a UTC date or month, RFC 3339, or a span before now (7d)", kit.SetTime(&request.From, pastTime(tiers.ParseTime, 0)))
	cmd.Flags().Func("until", "end with `T`, which is written the same way; a date or month is included", kit.SetTime(&request.Until, pastTime(tiers.ParseUntil, 1)))
	return cmd
}

// pastTime adds to a parser of times a span, which counts back from now, and a
// month, which stands for its start plus so many months.
func pastTime(parse func(string, time.Time) (time.Time, error), months int) func(string, time.Time) (time.Time, error) {
	return func(text string, now time.Time) (time.Time, error) {
		if span, err := tiers.ParseSpan(strings.TrimPrefix(text, "-")); err == nil {
			return now.Add(-span), nil
		}
		if month, err := time.Parse("2006-01", text); err == nil {
			return month.AddDate(0, months, 0), nil
		}
		return parse(text, now)
	}
}

func historyRows(t *kit.Table, response *adminv1.GetUsageHistoryResponse, period string) {
	if len(response.GetRows()) == 0 {
		date := func(moment *timestamppb.Timestamp, days int) string {
			return moment.AsTime().AddDate(0, 0, days).Format(time.DateOnly)
		}
		t.Line("There is no usage from %s to %s.", date(response.GetFrom(), 0), date(response.GetUntil(), -1))
		return
	}
	t.Row(strings.ToUpper(period), "ACCOUNT", "ADMITTED", "DENIED", "SHADOW DENIED")
	for _, row := range response.GetRows() {
		t.Row(row.GetDay(), row.GetAccount(), row.GetAdmitted(), row.GetDenied(), row.GetShadowDenied())
	}
}

func printCSV(ctx context.Context, c *kit.AdminClient, request *adminv1.GetUsageHistoryRequest, out *kit.Output) error {
	stream, err := c.ExportUsageHistory(ctx, &adminv1.ExportUsageHistoryRequest{
		Account: request.Account, From: request.From, Until: request.Until, By: request.By,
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
