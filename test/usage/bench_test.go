package usage_test

import (
	"context"
	"crypto/rand"
	"log/slog"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/rlsd/cluster/history"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/etcdspace"
	"example.com/rlsd/test/harness"
)

const benchAccounts = 100_000

// randomIDs are a dozen letters and digits each, which is the hardest kind to compress.
func randomIDs(random *mathrand.Rand) []string {
	const alphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	ids := make([]string, benchAccounts)
	for i := range ids {
		id := make([]byte, 12)
		for j := range id {
			id[j] = alphabet[random.IntN(len(alphabet))]
		}
		ids[i] = string(id)
	}
	return ids
}

// fillHistory closes days as a snapshot does, with every account active and one in ten denied.
func fillHistory(b *testing.B, client *clientv3.Client, ids, meters []string, first, last history.Day, random *mathrand.Rand) {
	archive := history.NewArchive(history.Config{
		Etcd: client, Log: slog.New(slog.DiscardHandler), Space: func() etcdspace.Space { return etcdspace.Space{Quota: etcdspace.DefaultQuota} },
	})
	put := func(ctx context.Context, ops ...clientv3.Op) error {
		_, err := client.Txn(ctx).Then(ops...).Commit()
		return err
	}
	for day := first; day <= last; day++ {
		ledger, second := history.NewLedger(func(string) bool { return true }), day.Start().Unix()
		var deltas []counters.Delta
		for _, id := range ids {
			for _, meter := range meters {
				deltas = append(deltas, counters.Delta{Key: counters.MeterKey(id, "", meter), Second: second, Amount: 1 + random.Int64N(7200)})
			}
			if random.IntN(10) == 0 {
				deltas = append(deltas, counters.Delta{Key: id, Second: second, Amount: 1 + random.Int64N(500), Effect: counters.Denied})
			}
		}
		ledger.Add(deltas...)
		commit, _, err := archive.Close(b.Context(), history.Closing{Previous: rand.Text(), Generation: rand.Text(), Until: (day + 1).Start().Unix(), Put: put}, ledger)
		require.NoError(b, err)
		require.NoError(b, put(b.Context(), commit...))
	}
}

// BenchmarkHistory keeps 400 days of 100,000 accounts under etcd's default quota, and reads them through a replica.
func BenchmarkHistory(b *testing.B) {
	now, random := time.Date(2031, 3, 10, 12, 0, 0, 0, time.UTC), mathrand.New(mathrand.NewPCG(1, 2))
	etcd, clock, ids, today := harness.StartEtcd(b, 1), harness.NewClock(b, now.AddDate(0, 0, -1)), randomIDs(random), history.DayOf(now.Unix())
	r := harness.NewRlsd(b, harness.RlsdOptions{Etcd: etcd.Endpoints()})
	r.UseClock(b, clock)
	r.Start(b)
	r.Hit(b, ids[0])
	fillHistory(b, etcd.Client(b), ids, []string{"requests"}, today-history.KeptDays, today-1, random)
	clock.Set(b, now)

	year := &adminv1.GetUsageHistoryRequest{Account: ids[1], From: timestamppb.New((today - history.KeptDays).Start())}
	harness.WaitFor(b, "every day to be there", func() bool {
		response, err := r.Admin().GetUsageHistory(b.Context(), year)
		return err == nil && len(response.GetRows()) == history.KeptDays
	})
	b.Run("one account's year", func(b *testing.B) {
		year.From = timestamppb.New((today - 365).Start())
		for i := 0; b.Loop(); i++ {
			year.Account = ids[i%len(ids)]
			response, err := r.Admin().GetUsageHistory(b.Context(), year)
			require.NoError(b, err)
			require.Len(b, response.GetRows(), 365)
		}
	})
	for by, rows := range map[string]int{"day": 31 * benchAccounts, "month": benchAccounts} {
		b.Run("a month of all accounts by "+by, func(b *testing.B) {
			for b.Loop() {
				csv := r.Run(b, "usage", "history", "--from", "2031-01-01", "--until", "2031-01-31", "--by", by, "-o", "csv")
				require.Equal(b, 1+rows, strings.Count(csv, "\n"))
			}
			b.ReportMetric(r.Metric(b, "rlsd_history_bytes")/1e6, "history-MB")
			b.ReportMetric(r.Metric(b, "rlsd_history_budget_bytes")/1e6, "budget-MB")
			b.ReportMetric(etcd.Members[0].Metric(b, "etcd_mvcc_db_total_size_in_bytes")/1e6, "etcd-MB")
			b.ReportMetric(r.Metric(b, "process_resident_memory_bytes")/1e6, "replica-MB")
		})
	}
	b.Run("often limited", func(b *testing.B) {
		for b.Loop() {
			response, err := r.Admin().ListOftenLimited(b.Context(), &adminv1.ListOftenLimitedRequest{})
			require.NoError(b, err)
			require.NotEmpty(b, response.GetAccounts())
		}
	})
}

// BenchmarkInvoice bills an ended month in which 100,000 registered accounts used three meters every day.
func BenchmarkInvoice(b *testing.B) {
	january, random := time.Date(2031, 1, 1, 12, 0, 0, 0, time.UTC), mathrand.New(mathrand.NewPCG(1, 2))
	etcd, clock, ids, first := harness.StartEtcd(b, 1), harness.NewClock(b, january), randomIDs(random), history.DayOf(january.Unix())
	r := harness.NewRlsd(b, harness.RlsdOptions{Etcd: etcd.Endpoints()})
	r.UseClock(b, clock)
	r.Start(b)
	r.Run(b, "plan", "set", "pro", "--limit", "3000000/month", "--limit", "tokens=500000000/month", "--limit", "reports=5/minute")
	sheet := filepath.Join(b.TempDir(), "accounts.csv")
	require.NoError(b, os.WriteFile(sheet, []byte("account,product,plan\n"+strings.Join(ids, ",api,pro\n")+",api,pro\n"), 0o600))
	r.Run(b, "import", sheet)
	r.Hit(b, ids[0])
	fillHistory(b, etcd.Client(b), ids, []string{"requests", "tokens", "reports"}, first, first+30, random)
	clock.Set(b, january.AddDate(0, 1, 1))
	lastDay := &adminv1.GetUsageHistoryRequest{Account: ids[1], From: timestamppb.New((first + 30).Start())}
	harness.WaitFor(b, "every day to be there", func() bool {
		response, err := r.Admin().GetUsageHistory(b.Context(), lastDay)
		return err == nil && len(response.GetRows()) == 1
	})
	began := time.Now()
	r.Run(b, "plan", "set", "pro", "--limit", "1/month")
	firstEdit := time.Since(began)

	memory, cpu := r.Metric(b, "process_resident_memory_bytes"), r.Metric(b, "process_cpu_seconds_total")
	for b.Loop() {
		csv := r.Run(b, "usage", "history", "--by", "period", "--from", "2031-01", "--until", "2031-01", "-o", "csv")
		require.Equal(b, 1+3*benchAccounts, strings.Count(csv, "\n"))
		require.Equal(b, benchAccounts, strings.Count(csv, ",pro,3000000,"))
	}
	b.ReportMetric(firstEdit.Seconds(), "first-edit-s")
	b.ReportMetric((r.Metric(b, "process_cpu_seconds_total")-cpu)/float64(b.N), "replica-cpu-s/op")
	b.ReportMetric(memory/1e6, "before-MB")
	b.ReportMetric(r.Metric(b, "process_resident_memory_bytes")/1e6, "after-MB")
}
