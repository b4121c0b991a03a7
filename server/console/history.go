package console

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"mime"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/console/view"
)

// historyChoice is the part of an account's past that its page shows.
type historyChoice struct {
	account string
	// now is in the account's zone. today is the date of the account's present day, as a midnight in UTC.
	// It is not the date of now on the day that the zone is changed.
	now, today time.Time
	// Days and Meter are what was chosen, from Spans and Meters.
	Days, Meter   string
	Spans, Meters []string
}

func (v *visit) historyChoice(live liveAccount) historyChoice {
	c := historyChoice{
		account: live.Account.Id, now: v.now().In(live.Zone), today: must(time.Parse(time.DateOnly, live.GetDate())),
		Days: v.value("days"), Spans: []string{"30", "90", "365"}, Meter: cmp.Or(v.value("meter"), quota.Requests), Meters: live.Usage.MeterNames(),
	}
	if !slices.Contains(c.Spans, c.Days) {
		c.Days = c.Spans[0]
	}
	if !slices.Contains(c.Meters, c.Meter) {
		c.Meters = append(c.Meters, c.Meter)
	}
	return c
}

// Link is the address of a page or a download with this choice, or with the days or the meter that are given.
func (c historyChoice) Link(path, days, meter string) string {
	meter = cmp.Or(meter, c.Meter)
	if meter == quota.Requests {
		meter = ""
	}
	return link(path, "id", c.account, "days", cmp.Or(days, c.Days), "meter", meter)
}

func (c historyChoice) dayCount() int { return must(strconv.Atoi(c.Days)) }

// dates gives the chosen dates as the admin API takes them, which is as dates in UTC.
func (c historyChoice) dates() (from, until *timestamppb.Timestamp) {
	tomorrow := c.today.AddDate(0, 0, 1)
	return timestamppb.New(tomorrow.AddDate(0, 0, -c.dayCount())), timestamppb.New(tomorrow)
}

func (v *visit) history(ctx context.Context, c historyChoice) (*view.History, error) {
	from, until := c.dates()
	then, err := v.api.GetAccount(ctx, &adminv1.GetAccountRequest{Account: c.account, At: from})
	if err != nil {
		return nil, err
	}
	found, err := v.readHistory(ctx, &adminv1.GetUsageHistoryRequest{Account: c.account, Meter: c.Meter, From: from, Until: until})
	if err != nil {
		return nil, err
	}
	return view.NewHistory(found.Rows, then.View.Timeline, c.Meter, c.dayCount(), c.today, c.now), nil
}

// invoice has the billing periods that hold any of the chosen days, for every meter, the latest first.
func (v *visit) invoice(ctx context.Context, c historyChoice) ([]*adminv1.InvoiceRow, error) {
	from, until := c.dates()
	found, err := v.readHistory(ctx, &adminv1.GetUsageHistoryRequest{Account: c.account, By: adminv1.Period_PERIOD_BILLING, From: from, Until: until})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(found.Periods, func(a, b *adminv1.InvoiceRow) int { return cmp.Compare(b.From.GetSeconds(), a.From.GetSeconds()) })
	return found.Periods, nil
}

// readHistory joins all the pages.
func (v *visit) readHistory(ctx context.Context, request *adminv1.GetUsageHistoryRequest) (*adminv1.GetUsageHistoryResponse, error) {
	all := &adminv1.GetUsageHistoryResponse{}
	for {
		page, err := v.api.GetUsageHistory(ctx, request)
		if err != nil {
			return nil, err
		}
		all.Rows, all.Periods = append(all.Rows, page.Rows...), append(all.Periods, page.Periods...)
		if page.NextPageToken == "" {
			return all, nil
		}
		request.PageToken = page.NextPageToken
	}
}

func downloadHistory(v *visit) error {
	return v.download(cmp.Or(v.value("meter"), "usage"), &adminv1.ExportUsageHistoryRequest{Meter: v.value("meter")})
}

func downloadInvoice(v *visit) error {
	return v.download("invoice", &adminv1.ExportUsageHistoryRequest{By: adminv1.Period_PERIOD_BILLING})
}

// download holds the whole file first, so that a failure gives an error page and not half a file.
func (v *visit) download(title string, request *adminv1.ExportUsageHistoryRequest) error {
	// This also refuses an empty id, for which the admin API would give everybody's rows.
	live, err := v.liveAccount()
	if err != nil {
		return err
	}
	choice := v.historyChoice(live)
	request.Account = choice.account
	request.From, request.Until = choice.dates()
	stream, err := v.api.ExportUsageHistory(v.ctx, request)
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
	name := fmt.Sprintf("%s-%.60s-%s-days.csv", title, choice.account, choice.Days)
	v.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	v.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	_, _ = file.WriteTo(v.w) // The browser has gone.
	return nil
}
