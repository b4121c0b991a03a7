package reports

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
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/test/etcdtest"
	"example.com/rlsd/tiers"
)

// rig is a lone replica's counters. An account that starts with "trying" is in
// shadow mode, and one that starts with "stranger" is not registered.
type rig struct {
	Reports
	table   *meter.Table
	ledger  *history.Ledger
	archive *history.Archive
}

func newRig(t *testing.T) *rig {
	r := &rig{
		table: meter.NewTable(meter.Room{}), ledger: history.NewLedger(func(string) bool { return true }),
		archive: history.NewArchive(history.Config{Etcd: etcdtest.Start(t), Log: slog.New(slog.DiscardHandler)}),
	}
	r.Reports = Reports{Counters: counters{r}, Now: time.Date(2028, 2, 2, 12, 0, 0, 0, time.UTC), Limits: func(account string, _ time.Time) tiers.Grant {
		return tiers.Grant{
			Plan: "launch", Limits: quota.RequestLimits(10, 600, 100),
			Shadow: strings.HasPrefix(account, "trying"), Registered: !strings.HasPrefix(account, "stranger"),
		}
	}}
	return r
}

type counters struct{ *rig }

func (c counters) Table() *meter.Table     { return c.table }
func (c counters) Ledger() *history.Ledger { return c.ledger }

func (c counters) Look(_ context.Context, key string, limits meter.Limits) (meter.Decision, error) {
	return c.next(key, limits.Quota()), nil
}

func (c counters) History(ctx context.Context, q history.Query, visit func(history.Day, history.Row) error) error {
	return c.archive.Each(ctx, c.ledger, q, visit)
}

func (r *rig) add(account string, ago time.Duration, amount int64, effect meter.Effect) {
	delta := meter.Delta{Key: account, Second: r.Now.Add(-ago).Unix(), Amount: amount, Effect: effect}
	r.table.Add(r.Now.Unix(), delta)
	r.ledger.Add(delta)
}

const day = 24 * time.Hour

// top joins pages of one account each.
func (r *rig) top(t *testing.T, request *adminv1.TopUsageRequest) (accounts []string) {
	for request.Count = 1; ; {
		page, err := r.Top(request)
		require.NoError(t, err)
		for _, ranked := range page.Accounts {
			accounts = append(accounts, ranked.Account)
		}
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			require.Len(t, accounts, int(page.Total))
			return accounts
		}
	}
}

func TestRankings(t *testing.T) {
	r := newRig(t)
	r.add("throttled", 20*time.Second, 10, meter.Usage)
	r.add("throttled", 0, 3, meter.Denied)
	r.add("was throttled", time.Hour, 57, meter.Usage)
	r.add("was throttled", time.Hour, 9, meter.Denied)
	r.add("trying", 0, 10, meter.Usage)
	r.add("trying", 0, 50, meter.ShadowDenied)
	r.add("stranger-Abc", day, 500, meter.Usage)

	for _, test := range []struct {
		request *adminv1.TopUsageRequest
		want    []string
	}{
		{&adminv1.TopUsageRequest{}, []string{"throttled", "trying"}},
		{&adminv1.TopUsageRequest{By: adminv1.Ranking_RANKING_SECOND}, []string{"trying"}},
		{&adminv1.TopUsageRequest{By: adminv1.Ranking_RANKING_DENIED}, []string{"was throttled", "throttled"}},
		{&adminv1.TopUsageRequest{By: adminv1.Ranking_RANKING_THROTTLED}, []string{"throttled"}},
		{&adminv1.TopUsageRequest{By: adminv1.Ranking_RANKING_SHADOW_DENIED}, []string{"trying"}},
		{&adminv1.TopUsageRequest{By: adminv1.Ranking_RANKING_DAY, OverPercent: 57}, []string{"was throttled"}},
		{&adminv1.TopUsageRequest{OverPercent: 50}, []string{"throttled", "trying", "was throttled"}},
		{&adminv1.TopUsageRequest{By: adminv1.Ranking_RANKING_MONTH, Search: "R-aB"}, []string{"stranger-Abc"}},
		{&adminv1.TopUsageRequest{By: adminv1.Ranking_RANKING_MONTH, Search: "r", UnregisteredOnly: true}, []string{"stranger-Abc"}},
	} {
		require.Equal(t, test.want, r.top(t, test.request), test.request)
	}
	for _, bad := range []*adminv1.TopUsageRequest{
		{Count: 1001}, {By: 99}, {PageToken: "x"}, {OverPercent: -1}, {By: adminv1.Ranking_RANKING_DENIED, OverPercent: 80},
	} {
		_, err := r.Top(bad)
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
			r.add(account, daysAgo*day, 1, meter.Usage)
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
			if request.PageToken = page.NextPageToken; request.PageToken == "" {
				break
			}
		}
		require.Equal(t, csv.String(), joined)
	}
}

func TestTheCSVIsSafeInASpreadsheetAndEndsBeforeUntil(t *testing.T) {
	r := newRig(t)
	for _, account := range []string{"=cmd()", "a;@b", `say "hi", x`, "well-known", history.Others} {
		r.add(account, day, 1, meter.Usage)
		r.add(account, 0, 1, meter.Usage)
	}
	var csv strings.Builder
	require.NoError(t, r.WriteCSV(t.Context(), &adminv1.ExportUsageHistoryRequest{Until: timestamppb.New(r.today().Start())}, &csv))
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
		r.add("outgrown", daysAgo*day, 2, meter.Denied)
		r.add("trying", daysAgo*day, 1, meter.ShadowDenied)
		r.add("longer ago", (daysAgo+1)*day, 9, meter.Denied)
		r.add("within its plan", daysAgo*day, 9, meter.Usage)
	}
	limited, err := r.OftenLimited(t.Context(), &adminv1.ListOftenLimitedRequest{})
	require.NoError(t, err)
	var got []string
	for _, account := range limited.Accounts {
		got = append(got, fmt.Sprint(account.Account, " ", account.Days, account.Denied, account.ShadowDenied))
	}
	require.Equal(t, []string{"outgrown 3 6 0", "trying 3 0 3"}, got)
}
