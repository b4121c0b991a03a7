package console

import (
	"bytes"
	"context"
	"fmt"
	"mime"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/console/view"
)

// history is the card that shows an account's days.
type history struct {
	*view.History
	// Span is the number of days, and Spans are those to choose from.
	Span  string
	Spans []string
}

func historySpans() []string { return []string{"30", "90", "365"} }

// historyDays is the chosen span, and the moments at which it starts and ends.
func (v *visit) historyDays() (span string, from, until *timestamppb.Timestamp) {
	if span = v.value("days"); !slices.Contains(historySpans(), span) {
		span = historySpans()[0]
	}
	tomorrow := v.now().UTC().Truncate(24*time.Hour).AddDate(0, 0, 1)
	return span, timestamppb.New(tomorrow.AddDate(0, 0, -must(strconv.Atoi(span)))), timestamppb.New(tomorrow)
}

func (v *visit) history(ctx context.Context, account string) (*history, error) {
	span, from, until := v.historyDays()
	then, err := v.api.GetAccount(ctx, &adminv1.GetAccountRequest{Account: account, At: from})
	if err != nil {
		return nil, err
	}
	var rows []*adminv1.UsageRow
	for request := (&adminv1.GetUsageHistoryRequest{Account: account, From: from, Until: until, PageSize: 1000}); ; {
		page, err := v.api.GetUsageHistory(ctx, request)
		if err != nil {
			return nil, err
		}
		rows = append(rows, page.Rows...)
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			break
		}
	}
	return &history{view.NewHistory(rows, then.View.Timeline, from.AsTime(), until.AsTime(), v.now()), span, historySpans()}, nil
}

// downloadHistory holds the whole file first, so that a failure gives an error page and not half a file.
func downloadHistory(v *visit) error {
	span, from, until := v.historyDays()
	// Without an account the admin API would give everybody's days.
	found, err := v.api.GetAccount(v.ctx, &adminv1.GetAccountRequest{Account: v.value("id")})
	if err != nil {
		return err
	}
	stream, err := v.api.ExportUsageHistory(v.ctx, &adminv1.ExportUsageHistoryRequest{Account: found.View.Account.Id, From: from, Until: until})
	if err != nil {
		return err
	}
	defer stream.Close()
	var file bytes.Buffer
	for stream.Receive() {
		file.Write(stream.Msg().Csv)
	}
	if err := stream.Err(); err != nil {
		return err
	}
	name := fmt.Sprintf("usage-%.60s-%s-days.csv", found.View.Account.Id, span)
	v.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	v.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	_, _ = file.WriteTo(v.w) // The browser has gone.
	return nil
}
