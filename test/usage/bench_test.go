package usage_test

import (
	"context"
	"crypto/rand"
	"log/slog"
	mathrand "math/rand/v2"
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
func fillHistory(b *testing.B, client *clientv3.Client, ids []string, first, last history.Day, random *mathrand.Rand) {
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
			deltas = append(deltas, counters.Delta{Key: id, Second: second, Amount: 1 + random.Int64N(7200)})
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
	fillHistory(b, etcd.Client(b), ids, today-history.KeptDays, today-1, random)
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
