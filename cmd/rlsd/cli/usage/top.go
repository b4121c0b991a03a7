package usage

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

const usualTopCount = 10

func topCommand(c *kit.AdminClient) *cobra.Command {
	window, by := kit.Choice{Allowed: windowNames()}, kit.Choice{Allowed: append(windowNames(), "denied", "shadow-denied", "throttled")}
	request := &adminv1.TopUsageRequest{}
	// The server ranks all the accounts again for each page, so a long list should take few.
	pages := kit.PageFlags{LaterPageSize: kit.MaxReportPageSize}
	var cmd *cobra.Command
	cmd = c.Command(&cobra.Command{
		Use:     "top",
		Short:   "List the busiest accounts, those near a limit, or the most denied",
		Example: "  rlsd usage top\n  rlsd usage top --over 80% --window day\n  rlsd usage top --meter tokens --window month\n  rlsd usage top --by denied -n 25",
	}, func(ctx context.Context, _ []string) error {
		// One of the two is empty, and so are both for the server's choice.
		order := strings.ToUpper(strings.ReplaceAll(by.Value+window.Value, "-", "_"))
		request.By = adminv1.Ranking(adminv1.Ranking_value["RANKING_"+order])
		if request.OverPercent == 0 && !cmd.Flags().Changed("count") {
			pages.Limit = usualTopCount
		}
		var total int64
		var listed int
		pages.Quiet = true
		var next string
		err := kit.PrintPages(&c.Output, pages, func(size int32, token string) (*adminv1.TopUsageResponse, int, error) {
			request.Count, request.PageToken = size, token
			response, err := c.TopUsage(ctx, request)
			total, listed, next = response.GetTotal(), listed+len(response.GetAccounts()), response.GetNextPageToken()
			return response, len(response.GetAccounts()), err
		}, func(t *kit.Table, response *adminv1.TopUsageResponse) {
			if request.By == adminv1.Ranking_RANKING_THROTTLED {
				throttledRows(t, response)
				return
			}
			rankedRows(t, response, request.By == adminv1.Ranking_RANKING_YEAR, request.OverPercent > 0)
		})
		if next != "" && !c.WantsJSON() {
			c.Remark("These are %d of %d. Add -n 0 for all, or --page-token %s for the next page.", listed, total, next)
		}
		return err
	})
	by.Bind(cmd, "by", "", "`order`, by default the minute's usage")
	window.Bind(cmd, "window", "", "rank by this `window`; --over without it looks at each account's fullest")
	cmd.MarkFlagsMutuallyExclusive("by", "window")
	flags := cmd.Flags()
	flags.StringVar(&request.Meter, "meter", "", "rank by the meter with this `name`, in place of requests")
	flags.Func("over", "list only the accounts that have used this `percentage` of a limit or more, such as 80%", func(text string) (err error) {
		request.OverPercent, err = strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(text, "%")), 64)
		// Without its sign, 0.8 could mean either.
		if percent := request.OverPercent; err != nil || !(percent > 0) || math.IsInf(percent, 0) || percent <= 1 && !strings.HasSuffix(text, "%") {
			return errors.New("give a percentage above 0, such as 80%")
		}
		return nil
	})
	flags.UintVarP(&pages.Limit, "count", "n", 0, "list `N` accounts, or all with 0; by default 10, and all with --over")
	pages.BindToken(flags)
	return cmd
}

func rankedRows(t *kit.Table, response *adminv1.TopUsageResponse, withYear, withPercent bool) {
	t.Row("ACCOUNT", "PLAN", "MINUTE", "HOUR", "DAY", "DENIED TODAY", "SHADOW DENIED", "MONTH", cellsIf(withYear, "YEAR"), cellsIf(withPercent, "OF LIMIT"))
	for _, ranked := range response.GetAccounts() {
		used := ranked.GetUsed()
		t.Row(ranked.GetAccount(), ranked.GetPlan(), used.GetMinute(), used.GetHour(), used.GetDay(), ranked.GetDenied(), ranked.GetShadowDenied(),
			used.GetMonth(), cellsIf(withYear, used.GetYear()), cellsIf(withPercent, fmt.Sprintf("%.0f%%", math.Floor(ranked.GetPercent()))))
	}
}
