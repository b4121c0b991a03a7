package etcdspace

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/etcd/embedded"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/mirror"
	"example.com/rlsd/test/etcdtest"
)

func put(t *testing.T, etcd *clientv3.Client, keys ...string) (revision int64) {
	for _, key := range keys {
		response, err := etcd.Put(t.Context(), key, "")
		require.NoError(t, err)
		revision = response.Header.Revision
	}
	return revision
}

func readAt(t *testing.T, etcd *clientv3.Client, revision int64) error {
	_, err := etcd.Get(t.Context(), "any", clientv3.WithRev(revision))
	return err
}

func TestHistoryGoesOnlyWhereItIsRlsdsOrRlsdIsTold(t *testing.T) {
	for name, test := range map[string]struct {
		keys             []string
		compaction       Compaction
		shared, compacts bool
	}{
		"alone":                       {nil, CompactIfAlone, false, true},
		"beside other installations":  {[]string{"/a/rlsd/audit/1", "/a/rlsd/format", "/z/rlsd/tiers/head"}, CompactIfAlone, false, true},
		"after another program":       {[]string{"/registry/pods"}, CompactIfAlone, true, false},
		"before another program":      {[]string{"service/lock"}, CompactIfAlone, true, false},
		"between installations":       {[]string{"/z/rlsd/format", "/y"}, CompactIfAlone, true, false},
		"beside keys named like ours": {[]string{"/config/rlsd/replicas"}, CompactIfAlone, true, false},
		"told to":                     {[]string{"/registry/pods"}, CompactAlways, true, true},
		"told not to":                 {nil, CompactNever, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			etcd := etcdtest.Start(t)
			m := New(Config{Etcd: etcd, Compaction: test.compaction, Log: slog.New(slog.DiscardHandler)})
			old := put(t, etcd, "/rlsd/format")
			require.NoError(t, m.survey(t.Context()))
			// The other keys come after the survey, and must count all the same.
			put(t, etcd, append(test.keys, "/rlsd/format")...)
			require.NoError(t, m.FreeHistory(t.Context()))
			require.Equal(t, test.compacts, readAt(t, etcd, old) != nil)
			require.Equal(t, test.shared, m.Space().Shared)
		})
	}
}

func TestAnyInstallationsPinHoldsCompactionBack(t *testing.T) {
	for _, root := range []string{"/rlsd/", "/staging/rlsd/"} {
		etcd := etcdtest.Start(t)
		m := New(Config{Etcd: etcd, Log: slog.New(slog.DiscardHandler)})
		put(t, etcd, root+"format")
		require.NoError(t, m.survey(t.Context()))
		listing, unpin, err := mirror.Pin(t.Context(), etcdclient.UnderRoot(etcd, root))
		require.NoError(t, err)
		put(t, etcd, "/rlsd/a", "/rlsd/b")
		require.NoError(t, m.FreeHistory(t.Context()))
		require.NoError(t, readAt(t, etcd, listing.Revision))
		unpin()
		require.NoError(t, m.FreeHistory(t.Context()))
		require.ErrorIs(t, readAt(t, etcd, listing.Revision), rpctypes.ErrCompacted)
	}
}

func TestTheHistoryIsShortOnlyWhileEtcdIsCrowded(t *testing.T) {
	now := time.Now()
	c := compactor{samples: []sample{{10, now.Add(-time.Minute)}, {20, now.Add(-3 * time.Second)}, {30, now}}}
	roomy, crowded := Space{InUse: 490, Quota: 1000}, Space{InUse: 510, Quota: 1000}
	require.EqualValues(t, 10, c.due(roomy, now))
	c.nextCompaction = now.Add(time.Second)
	require.Zero(t, c.due(roomy, now))
	require.EqualValues(t, 20, c.due(crowded, now))
}

func TestTheAgeOfTheHistoryShowsWhetherAnybodyCompacts(t *testing.T) {
	etcd := etcdtest.Start(t)
	m := New(Config{Etcd: etcd})
	ageAfterAnHour := func() time.Duration {
		m.history.oldest.taken = m.history.oldest.taken.Add(-time.Hour)
		require.NoError(t, m.checkHistoryAge(t.Context()))
		return time.Duration(m.history.age.Load()).Round(time.Hour)
	}
	require.Zero(t, ageAfterAnHour())
	require.Zero(t, ageAfterAnHour(), "nothing was written")
	revision := put(t, etcd, "a", "b")
	require.Equal(t, time.Hour, ageAfterAnHour())
	_, err := etcd.Compact(t.Context(), revision)
	require.NoError(t, err)
	require.Zero(t, ageAfterAnHour())
}

func TestAnEmbeddedEtcdThatHistoryFilledIsRepaired(t *testing.T) {
	const quota = 4 << 20
	log := slog.New(slog.DiscardHandler)
	etcd, err := embedded.Start(t.Context(), embedded.Config{DataDir: t.TempDir(), Quota: quota, Log: log})
	require.NoError(t, err)
	defer etcd.Close()
	for err == nil {
		_, err = etcd.Client.Put(t.Context(), "/rlsd/large", strings.Repeat("x", 100<<10))
	}
	require.ErrorIs(t, err, rpctypes.ErrNoSpace)
	m := New(Config{Etcd: etcd.Client, Disk: etcd.Disk, Quota: quota, Log: log})
	require.ErrorContains(t, m.CheckWrite(t.Context(), true), "NOSPACE")

	require.NoError(t, (&compactor{Monitor: m}).step(t.Context()))
	require.NoError(t, m.CheckWrite(t.Context(), false))
	require.Less(t, m.Space().Bytes, int64(quota/4))
	put(t, etcd.Client, "/rlsd/small")
}
