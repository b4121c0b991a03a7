package reports

import (
	"bufio"
	"cmp"
	"context"
	"encoding/csv"
	"io"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/rlsd/cluster/history"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/formula"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
)

const (
	usualHistoryDays = 30
	usualHistoryRows = 1000
	maxHistoryRows   = 10_000
	csvPartBytes     = 256 << 10
)

// historyRequest is what the requests for a page and for CSV have in common.
type historyRequest interface {
	GetAccount() string
	GetFrom() *timestamppb.Timestamp
	GetUntil() *timestamppb.Timestamp
	GetBy() adminv1.Period
	GetMeter() string
}

// query covers every date that the request's span touches. Its meter is empty if the request names none.
func (r Reports) query(request historyRequest) (q history.Query, err error) {
	// In the zones to the east, it may already be tomorrow.
	today, latest := history.DayOf(r.Now.Unix()), history.LatestDay(r.Now.Unix())
	q = history.Query{Account: request.GetAccount(), Last: latest, ByMonth: request.GetBy() == adminv1.Period_PERIOD_MONTH}
	if q.Account != "" {
		if err := tiers.CheckAccountID(q.Account); err != nil {
			return q, err
		}
		q.Account = counters.AccountKey(q.Account)
	}
	if request.GetMeter() != "" {
		if q.Meter, err = readMeter(request.GetMeter()); err != nil {
			return q, err
		}
	}
	if _, known := adminv1.Period_name[int32(request.GetBy())]; !known {
		return q, tiers.Invalid("by", "choose day, month or period")
	}
	from, until, calendar := request.GetFrom(), request.GetUntil(), r.grant(q.Account).Calendar
	if until != nil {
		q.Last = min(q.Last, dayAt(calendar, until, -1))
	}
	q.First = min(q.Last, today) - usualHistoryDays + 1
	if from != nil {
		q.First = dayAt(calendar, from, 0)
	}
	if from != nil && until != nil && from.Seconds >= until.Seconds {
		return q, tiers.Invalid("until", "give a time after the start")
	}
	if q.First > latest {
		return q, tiers.Invalid("from", "that is in the future; give an earlier date, such as %s", today-usualHistoryDays)
	}
	oldest := today - history.KeptDays
	if q.Last < oldest {
		return q, tiers.Invalid("until", "history is kept for %d days, so it starts on %s", history.KeptDays, oldest)
	}
	// An invoice is never cut short in silence. It is refused if some of its days are gone.
	if request.GetBy() != adminv1.Period_PERIOD_BILLING {
		q.First = max(q.First, oldest)
	}
	return q, nil
}

// dayAt is the date at so many seconds from a moment. A midnight in UTC stands for a date in any
// zone. Another moment is placed in the calendar, so that a period's own start and end choose its days.
func dayAt(calendar *quota.Calendar, moment *timestamppb.Timestamp, seconds int64) history.Day {
	second := max(1, min(moment.Seconds, tiers.MaxSecond))
	if quota.IsMidnight(time.UTC, second) {
		calendar = nil
	}
	return history.DayIn(calendar, second+seconds)
}

// eachRow visits days or months, of requests unless the query names another meter.
func (r Reports) eachRow(ctx context.Context, q history.Query, visit func(history.Row) error) error {
	q.Meter = cmp.Or(q.Meter, quota.Requests)
	return r.Counters.Archive().Each(ctx, r.Counters.Ledger(), q, visit)
}

// periodName is a date, or a year and month.
func periodName(period history.Day, byMonth bool) string {
	if byMonth {
		return period.Start().Format("2006-01")
	}
	return period.String()
}

func accountName(account string) string {
	if account == history.Others {
		return history.OthersName
	}
	return account
}

// History lists a page of rows.
func (r Reports) History(ctx context.Context, request *adminv1.GetUsageHistoryRequest) (*adminv1.GetUsageHistoryResponse, error) {
	q, err := r.query(request)
	if err != nil {
		return nil, err
	}
	size, err := pageSize("page_size", request.PageSize, usualHistoryRows, maxHistoryRows)
	if err != nil {
		return nil, err
	}
	last := min(q.Last, max(q.First, history.DayOf(r.Now.Unix())))
	response := &adminv1.GetUsageHistoryResponse{From: timestamppb.New(q.First.Start()), Until: timestamppb.New((last + 1).Start())}
	if request.By == adminv1.Period_PERIOD_BILLING {
		return response, r.invoicePage(ctx, q, request.PageToken, size, response)
	}
	if request.PageToken != "" {
		day, account, err := readPageToken(request.PageToken, strconv.Atoi)
		if err != nil {
			return nil, err
		}
		// If midnight has passed since the last page, the query may now start after the token's day. The token is
		// then ignored.
		if history.Day(day) >= q.First {
			q.First, q.After = history.Day(day), account
		}
	}
	q.Limit = size + 1
	var lastPeriod history.Day
	var lastAccount string
	err = r.eachRow(ctx, q, func(row history.Row) error {
		if len(response.Rows) == size {
			response.NextPageToken = pageToken(strconv.Itoa(int(max(lastPeriod, q.First))), lastAccount)
			return nil
		}
		lastPeriod, lastAccount = row.Day, row.Account
		if row.Day > last {
			response.Until = timestamppb.New((q.Last + 1).Start())
		}
		response.Rows = append(response.Rows, &adminv1.UsageRow{
			Day: periodName(row.Day, q.ByMonth), Account: accountName(row.Account), Meter: row.Meter,
			Admitted: row.Admitted, Denied: row.Denied, ShadowDenied: row.ShadowDenied, Overage: row.Overage, AnnualOverage: row.AnnualOverage,
		})
		return nil
	})
	if err != nil {
		return nil, err
	}
	return response, nil
}

// WriteCSV writes every row, in large parts, as it reads them.
func (r Reports) WriteCSV(ctx context.Context, request *adminv1.ExportUsageHistoryRequest, to io.Writer) error {
	q, err := r.query(request)
	if err != nil {
		return err
	}
	out := csv.NewWriter(bufio.NewWriterSize(to, csvPartBytes))
	write := r.writeRows
	if request.By == adminv1.Period_PERIOD_BILLING {
		write = r.writeInvoice
	}
	if err := write(ctx, q, out); err != nil {
		return err
	}
	out.Flush()
	return out.Error()
}

// writeRows has the columns for meters only if the query names one, since programs read the others by position.
func (r Reports) writeRows(ctx context.Context, q history.Query, out *csv.Writer) error {
	cells := []string{"day", "account", "admitted", "denied", "shadow_denied"}
	if q.Meter != "" {
		cells = append(cells, "meter", "overage", "annual_overage")
	}
	if err := out.Write(cells); err != nil {
		return err
	}
	var named history.Day
	var name string
	return r.eachRow(ctx, q, func(row history.Row) error {
		if row.Day != named {
			named, name = row.Day, periodName(row.Day, q.ByMonth)
		}
		cells = append(cells[:0], name, formula.Guard(accountName(row.Account)), number(row.Admitted), number(row.Denied), number(row.ShadowDenied))
		if q.Meter != "" {
			cells = append(cells, row.Meter, number(row.Overage), number(row.AnnualOverage))
		}
		return out.Write(cells)
	})
}

func number(n int64) string { return strconv.FormatInt(n, 10) }
