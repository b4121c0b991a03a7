package reports_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/rlsd/cluster/history"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	historyv1 "example.com/rlsd/gen/rlsd/history/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/denials"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/reports"
	"example.com/rlsd/test/admintest"
	"example.com/rlsd/tiers"
)

// rig is a lone replica's counters, and a store whose default plan admits 10 requests a minute and 100 a day.
type rig struct {
	reports.Reports
	admin   *admintest.Fixture
	table   *counters.Table
	ledger  *history.Ledger
	archive *history.Archive
}

func newRig(t *testing.T) *rig {
	r := &rig{admin: admintest.Start(t), table: counters.NewTable(counters.Config{}), ledger: history.NewLedger(func(string) bool { return true })}
	r.archive = history.NewArchive(history.Config{Etcd: r.admin.Etcd, Log: slog.New(slog.DiscardHandler)})
	r.Reports = reports.Reports{Counters: loneCounters{r}, Store: r.admin.Store, Now: time.Date(2028, 2, 2, 12, 0, 0, 0, time.UTC)}
	admintest.Must(r.admin.SetPlan(r.admin.Ctx, &adminv1.SetPlanRequest{Name: "launch", Limits: adminmsg.Limits(quota.RequestLimits(10, 600, 100))}))
	return r
}

type loneCounters struct{ *rig }

func (c loneCounters) Table() *counters.Table    { return c.table }
func (c loneCounters) Ledger() *history.Ledger   { return c.ledger }
func (c loneCounters) Archive() *history.Archive { return c.archive }

func (c loneCounters) Decide(_ context.Context, call *counters.Call, now time.Time) error {
	call.Decisions = make([]counters.Decision, len(call.Requests))
	call.Denied = !c.table.DecideGroup(call.Requests, call.Decisions, now.Unix(), true)
	return nil
}

func (r *rig) add(account string, ago time.Duration, amount int64, effect counters.Effect) {
	delta := counters.Delta{Key: account, Second: r.Now.Add(-ago).Unix(), Amount: amount, Effect: effect}
	r.table.Add(r.Now.Unix(), delta)
	r.ledger.Add(delta)
}

const day = 24 * time.Hour

// top joins pages of one account each.
func (r *rig) top(t *testing.T, request *adminv1.TopUsageRequest) (accounts []string) {
	for request.Count = 1; ; {
		page, err := r.Top(t.Context(), request)
		require.NoError(t, err)
		for _, ranked := range page.Accounts {
			accounts = append(accounts, ranked.Account)
		}
		request.PageToken = page.NextPageToken
		if request.PageToken == "" {
			require.Len(t, accounts, int(page.Total))
			return accounts
		}
	}
}

func TestRankings(t *testing.T) {
	r := newRig(t)
	r.add("throttled", 20*time.Second, 10, counters.Used)
	r.add("throttled", 0, 3, counters.Denied)
	r.add("was throttled", time.Hour, 57, counters.Used)
	r.add("was throttled", time.Hour, 9, counters.Denied)
	r.add("trying", 0, 10, counters.Used)
	r.add("trying", 0, 50, counters.ShadowDenied)
	admintest.Must(r.admin.SetAccountShadow(r.admin.Ctx, &adminv1.SetAccountShadowRequest{Account: "trying", Shadow: new(true)}))
	r.admin.PutOn("throttled", "", "launch")
	r.admin.PutOn("was throttled", "", "launch")
	r.Denials = map[string][]denials.Record{"throttled": {{Count: 3}}, "for two causes": {{Count: 2}, {Count: 2}}}
	r.add("stranger-Abc", day, 500, counters.Used)

	for _, test := range []struct {
		request *adminv1.TopUsageRequest
		want    []string
	}{
		{&adminv1.TopUsageRequest{}, []string{"throttled", "trying"}},
		{&adminv1.TopUsageRequest{By: adminv1.Ranking_RANKING_SECOND}, []string{"trying"}},
		{&adminv1.TopUsageRequest{By: adminv1.Ranking_RANKING_DENIED}, []string{"was throttled", "throttled"}},
		{&adminv1.TopUsageRequest{By: adminv1.Ranking_RANKING_THROTTLED}, []string{"for two causes", "throttled"}},
		{&adminv1.TopUsageRequest{By: adminv1.Ranking_RANKING_SHADOW_DENIED}, []string{"trying"}},
		{&adminv1.TopUsageRequest{By: adminv1.Ranking_RANKING_DAY, OverPercent: 57}, []string{"was throttled"}},
		{&adminv1.TopUsageRequest{OverPercent: 50}, []string{"throttled", "trying", "was throttled"}},
		{&adminv1.TopUsageRequest{By: adminv1.Ranking_RANKING_MONTH, Search: "R-aB"}, []string{"stranger-Abc"}},
		{&adminv1.TopUsageRequest{By: adminv1.Ranking_RANKING_MONTH, Search: "r", UnregisteredOnly: true}, []string{"stranger-Abc"}},
	} {
		require.Equal(t, test.want, r.top(t, test.request), test.request)
	}
	for _, bad := range []*adminv1.TopUsageRequest{
		{Count: 10_001}, {By: 99}, {PageToken: "x"}, {OverPercent: -1}, {By: adminv1.Ranking_RANKING_DENIED, OverPercent: 80},
	} {
		_, err := r.Top(t.Context(), bad)
		require.ErrorIs(t, err, tiers.ErrInvalid, bad)
	}

	used, err := r.Account(t.Context(), "throttled")
	require.NoError(t, err)
	require.Equal(t, []int64{40, 0, 3}, []int64{used.RetryAfterSeconds.Minute, used.RetryAfterSeconds.Day, used.Denied})
}

func TestPagesOfHistoryJoinToTheCSV(t *testing.T) {
	r := newRig(t)
	for daysAgo := range time.Duration(40) {
		for _, account := range []string{"a b", "b", "c"}[daysAgo%3:] {
			r.add(account, daysAgo*day, 1, counters.Used)
		}
	}
	for by, lines := range map[adminv1.Period]int{adminv1.Period_PERIOD_DAY: 60, adminv1.Period_PERIOD_MONTH: 6} {
		var csv strings.Builder
		require.NoError(t, r.WriteCSV(t.Context(), &adminv1.ExportUsageHistoryRequest{By: by}, &csv))
		require.Equal(t, 1+lines, strings.Count(csv.String(), "\n"))

		joined := "day,account,admitted,denied,shadow_denied\n"
		for request := (&adminv1.GetUsageHistoryRequest{By: by, PageSize: 2}); ; {
			page, err := r.History(t.Context(), request)
			require.NoError(t, err)
			for _, row := range page.Rows {
				joined += fmt.Sprintf("%s,%s,%d,0,0\n", row.Day, row.Account, row.Admitted)
			}
			request.PageToken = page.NextPageToken
			if request.PageToken == "" {
				break
			}
		}
		require.Equal(t, csv.String(), joined)
	}
}

func TestTheCSVIsSafeInASpreadsheetAndEndsBeforeUntil(t *testing.T) {
	r := newRig(t)
	for _, account := range []string{"=cmd()", "a;@b", `say "hi", x`, "well-known", history.Others} {
		r.add(account, day, 1, counters.Used)
		r.add(account, 0, 1, counters.Used)
	}
	var csv strings.Builder
	require.NoError(t, r.WriteCSV(t.Context(), &adminv1.ExportUsageHistoryRequest{Until: timestamppb.New(r.Now.Truncate(day))}, &csv))
	require.Equal(t, `day,account,admitted,denied,shadow_denied
2028-02-01,(other unregistered ids),1,0,0
2028-02-01,'=cmd(),1,0,0
2028-02-01,a;'@b,1,0,0
2028-02-01,"say ""hi"", x",1,0,0
2028-02-01,well-known,1,0,0
`, csv.String())

	now, later := timestamppb.New(r.Now), timestamppb.New(r.Now.Add(30*day))
	for _, bad := range []*adminv1.GetUsageHistoryRequest{{From: later}, {From: now, Until: now}, {Until: timestamppb.New(r.Now.Add(-401 * day))}, {By: 9}, {PageSize: -1}, {PageToken: "?"}} {
		_, err := r.History(t.Context(), bad)
		require.ErrorIs(t, err, tiers.ErrInvalid, bad)
	}
}

func TestOftenLimitedCountsDaysWithADenial(t *testing.T) {
	r := newRig(t)
	for _, daysAgo := range []time.Duration{0, 3, 6} {
		r.add("outgrown", daysAgo*day, 2, counters.Denied)
		r.add("trying", daysAgo*day, 1, counters.ShadowDenied)
		r.add("longer ago", (daysAgo+1)*day, 9, counters.Denied)
		r.add("within its plan", daysAgo*day, 9, counters.Used)
	}
	limited, err := r.OftenLimited(t.Context(), &adminv1.ListOftenLimitedRequest{})
	require.NoError(t, err)
	var got []string
	for _, account := range limited.Accounts {
		got = append(got, fmt.Sprint(account.Account, " ", account.Days, account.Denied, account.ShadowDenied))
	}
	require.Equal(t, []string{"outgrown 3 6 0", "trying 3 0 3"}, got)
}

func TestPagesOfTheInvoiceJoinToTheCSV(t *testing.T) {
	r := newRig(t)
	for _, account := range []string{"=a", "b b", "c"} {
		for _, meter := range []string{"requests", "tokens"} {
			r.add(counters.MeterKey(account, "", meter), 0, 1, counters.Used)
			r.add(counters.MeterKey(account, "", meter), 5*day, 2, counters.Used)
		}
	}
	var csv strings.Builder
	require.NoError(t, r.WriteCSV(t.Context(), &adminv1.ExportUsageHistoryRequest{By: adminv1.Period_PERIOD_BILLING}, &csv))
	lines := strings.Split(strings.TrimSpace(csv.String()), "\n")
	require.Len(t, lines, 1+12)
	require.Equal(t, "account,meter,from,until,plan,included,admitted,overage,shadow_denied", lines[0])
	require.Equal(t, "'=a,requests,2028-02-01T00:00:00Z,2028-03-01T00:00:00Z,launch,unlimited,1,0,0", lines[2])

	for _, size := range []int32{1, 3, 4, 12} {
		left := lines[1:]
		for request := (&adminv1.GetUsageHistoryRequest{By: adminv1.Period_PERIOD_BILLING, PageSize: size}); len(left) > 0; {
			page, err := r.History(t.Context(), request)
			require.NoError(t, err)
			require.Len(t, page.Periods, int(size))
			for _, row := range page.Periods {
				require.Contains(t, left[0], fmt.Sprint(row.Account, ",", row.Meter, ",", row.From.AsTime().Format(time.RFC3339)))
				left = left[1:]
			}
			request.PageToken = page.NextPageToken
			require.Equal(t, len(left) == 0, page.NextPageToken == "")
		}
	}
}

func TestTheWaitEndsWithTheContractThatCausesIt(t *testing.T) {
	r := newRig(t)
	r.Now = r.admin.Now()
	limits := adminmsg.Limits(quota.RequestLimits(10, 600, 36))
	admintest.Must(r.admin.AddContract(r.admin.Ctx, &adminv1.AddContractRequest{Account: "acme", Limits: limits, Until: r.admin.In(20 * time.Second)}))
	r.add("acme", 2*time.Hour, 40, counters.Used)

	used, err := r.Account(t.Context(), "acme")
	require.NoError(t, err)
	require.EqualValues(t, 20, used.RetryAfterSeconds.Day)
	require.Equal(t, "day 20", fmt.Sprint(used.Windows[3].Window, " ", used.Windows[3].RetryAfterSeconds))
	require.EqualValues(t, 20, r.Describe(t.Context(), r.Counters.Ledger(), "acme", quota.Requests, adminv1.Ranking_RANKING_DAY).RetryAfterSeconds)
}

func TestAYearIsOnTheInvoiceWhenItEndsThoughItsLimitEndedSooner(t *testing.T) {
	r := newRig(t)
	annual := adminmsg.Limits(quota.Limits{{Meter: quota.Requests, Window: quota.Year, Amount: 100, Overage: 50}})
	admintest.Must(r.admin.AddContract(r.admin.Ctx, &adminv1.AddContractRequest{Account: "acme", Limits: annual, UntilDate: "2028-03-31"}))
	r.add("acme", 0, 120, counters.Used)
	r.ledger.Add(counters.Delta{Key: "acme", Second: r.Now.Unix(), Amount: 20, Effect: counters.Overage, Windows: counters.WindowsOf(quota.Year)})

	r.Now = time.Date(2028, 12, 31, 23, 0, 0, 0, time.UTC)
	var csv strings.Builder
	require.NoError(t, r.WriteCSV(t.Context(), &adminv1.ExportUsageHistoryRequest{By: adminv1.Period_PERIOD_BILLING}, &csv))
	require.Equal(t, []string{"acme,requests,2028-01-01T00:00:00Z,2029-01-01T00:00:00Z,launch,unlimited,120,20,0"}, strings.Fields(csv.String())[1:])
}

func TestTheInvoiceSaysWhenDaysAreGone(t *testing.T) {
	r := newRig(t)
	r.add("acme", 0, 7, counters.Used)
	today := r.Now.Truncate(day)
	admintest.Must(r.admin.Etcd.Put(t.Context(), layout.HistoryPruned, string(admintest.Must(record.Encode(&historyv1.Bound{Second: today.Unix()})))))

	var csv strings.Builder
	request := &adminv1.ExportUsageHistoryRequest{By: adminv1.Period_PERIOD_BILLING}
	admintest.RequireFails(t, r.WriteCSV(t.Context(), request, &csv), tiers.ErrInvalid, "days before 2028-02-02")
	request.From = timestamppb.New(today)
	require.NoError(t, r.WriteCSV(t.Context(), request, &csv))
	require.Equal(t, []string{"acme,requests,2028-02-01T00:00:00Z,2028-03-01T00:00:00Z,launch,unlimited,,,"}, strings.Fields(csv.String())[1:])
}
