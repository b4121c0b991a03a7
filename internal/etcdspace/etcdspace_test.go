package etcdspace

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/etcdtest"
	"example.com/rlsd/test/harness"
)

var errRefused = errors.New("compaction is refused")

type refusingCompaction struct{ clientv3.KV }

func (refusingCompaction) Compact(context.Context, int64, ...clientv3.CompactOption) (*clientv3.CompactResponse, error) {
	return nil, errRefused
}

func TestARefusedCompactionIsAProblemUntilOneSucceeds(t *testing.T) {
	etcd := etcdtest.Start(t)
	m := New(Config{Etcd: etcd})
	m.revisions = []int64{1, 1, 1}
	working := etcd.KV
	etcd.KV = refusingCompaction{working}
	require.ErrorIs(t, m.compact(t.Context()), errRefused)
	require.ErrorIs(t, m.compact(t.Context()), errRefused, "between attempts")

	etcd.KV, m.sampled = working, time.Time{}
	require.NoError(t, m.compact(t.Context()))
	require.NoError(t, m.compact(t.Context()))
}

func TestCompactionForgetsRevisionsFromBeforeARestore(t *testing.T) {
	m := New(Config{Etcd: etcdtest.Start(t)})
	m.revisions = []int64{700, 800, 900}
	require.NoError(t, m.compact(t.Context()))
}

func TestHistoryThatFillsHalfTheQuotaGoesAtOnce(t *testing.T) {
	etcd := harness.StartEtcd(t, 1, "--quota-backend-bytes", "8388608").Client(t)
	m := New(Config{Etcd: etcd, Compact: true, Reachable: func() bool { return true }, Log: slog.New(slog.DiscardHandler)})
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { m.Run(ctx, func() bool { return true }) })
	for range 150 {
		_, err := etcd.Put(ctx, "/other", strings.Repeat("x", 30<<10))
		require.NoError(t, err)
	}
	harness.WaitFor(t, "compaction", func() bool {
		_, err := etcd.Get(ctx, "/other", clientv3.WithRev(2))
		return errors.Is(err, rpctypes.ErrCompacted)
	})
}
