package cluster

import (
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/etcdspace"
)

var (
	dayHour      = flag.Duration("hour", 0, "measure a day of etcd's size, with each hour lasting this long; try 10s")
	dayEtcdFlags = flag.String("etcd-flag", "--log-level=warn", "one more flag for etcd in that measurement")
)

// TestMeasureADay keeps 100,000 accounts at Launch's full rate for the last
// minute of every hour, and into the next day. etcd's history is kept by real
// time, so a sped-up clock leaves more of it than a real day would.
func TestMeasureADay(t *testing.T) {
	if *dayHour == 0 {
		t.Skip("a measurement; run it with -hour 10s")
	}
	r := newSerialRig(t, *dayEtcdFlags)
	monitor := etcdspace.New(etcdspace.Config{Etcd: r.etcd.Client(t), Log: slog.Default()})
	go monitor.Run(t.Context(), func() bool { return true })
	midnight := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).Unix()
	r.second.Store(midnight)
	nodes, accounts := r.startThree(), make([]string, 100_000)
	owners := make([]*node, len(accounts))
	for i := range accounts {
		accounts[i] = fmt.Sprintf("account-%08d", i)
		owners[i] = nodes[slices.IndexFunc(nodes, func(n *node) bool { return n.Owns(accounts[i]) })]
	}
	total := func(name string) (sum float64) {
		for _, n := range nodes {
			sum += n.metric(name)
		}
		return sum
	}
	etcd, err := procfs.NewProc(r.etcd.Members[0].PID())
	require.NoError(t, err)

	began, pace := time.Now(), time.NewTicker(*dayHour/600)
	defer pace.Stop()
	for hour := range int64(26) {
		for tenth := range 600 {
			<-pace.C
			r.second.Store(midnight + hour*3600 + 3540 + int64(tenth/10))
			for i := tenth % 60; i < len(accounts); i += 60 {
				if !owners[i].take(accounts[i], counters.Charge, 1).Allowed {
					t.Fatalf("%s was denied", accounts[i])
				}
			}
		}
		stat, err := etcd.Stat()
		require.NoError(t, err)
		space := monitor.Space()
		t.Logf("hour %2d at %3.0f s: database %3d MB, %3d MB in use, etcd resident %d MB; so far %.0f snapshots, %.0f records, %.0f MB",
			hour, time.Since(began).Seconds(), space.Bytes/1e6, space.InUse/1e6, stat.ResidentMemory()/1e6,
			total("rlsd_snapshots_total"),
			total("rlsd_journal_writes_total"),
			total("rlsd_journal_written_bytes_total")/1e6)
		require.Less(t, space.Bytes, int64(500e6))
		if hour == 23 || hour == 25 {
			r.share(nodes...)
			require.True(t, slices.Equal(each(accounts, 10*(hour%24+1)), r.stored(accounts...)), "the stored count is wrong")
		}
	}
}
