package ops_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/etcd/embedded"
	"example.com/rlsd/test/harness"
)

// editUntilRefused grows nothing but the audit trail and etcd's history.
func editUntilRefused(t *testing.T, replica *harness.Rlsd, untilFull func() bool) (err error) {
	for i := 0; err == nil || !untilFull(); i++ {
		require.Less(t, i, 50_000, "etcd does not fill")
		_, err = replica.Admin().SetAccountShadow(t.Context(), &adminv1.SetAccountShadowRequest{Account: "acme", Shadow: new(i%2 == 0), Reason: strings.Repeat("why ", 240)})
	}
	return err
}

func TestOrdinaryWritesStopBeforeTheEmbeddedEtcdIsFull(t *testing.T) {
	t.Parallel()
	replica := harness.StartRlsd(t, harness.RlsdOptions{Flags: []string{"--etcd-quota", "2MiB"}})
	require.Contains(t, replica.Run(t, "cluster", "status"), "quota 2.0 MiB")
	key, err := replica.Admin().CreateKey(t.Context(), &adminv1.CreateKeyRequest{Account: "acme"})
	require.NoError(t, err)
	// Compaction frees some room after the first refusal, until the trail alone fills etcd.
	var fullSince time.Time
	err = editUntilRefused(t, replica, func() bool {
		time.Sleep(50 * time.Millisecond)
		if fullSince.IsZero() {
			fullSince = time.Now()
		}
		return time.Since(fullSince) > 4*time.Second
	})
	require.ErrorContains(t, err, "rlsd prune-audit")
	require.Zero(t, replica.Metric(t, "rlsd_etcd_alarm"))

	replica.Run(t, "key", "revoke", key.GetKey().GetId())
	require.False(t, keyWorks(t, replica, key.GetSecret()))
	replica.Run(t, "account", "suspend", "acme")
	require.Zero(t, replica.Stop(t))
	replica.Start(t)
	harness.WaitFor(t, "the trail to be pruned", func() bool {
		replica.Run(t, "prune-audit", "--older-than", "1s")
		return replica.Metric(t, "rlsd_etcd_in_use_bytes") < 1<<20
	})
	waitForMetric(t, "rlsd_etcd_full", 0, replica)
	replica.Run(t, "account", "resume", "acme")
}

// raiseAlarm writes new keys under a prefix until etcd refuses.
func raiseAlarm(t *testing.T, etcd *clientv3.Client, prefix string) {
	var err error
	for i := 0; err == nil; i++ {
		_, err = etcd.Put(t.Context(), fmt.Sprint(prefix, i), strings.Repeat("x", 256<<10))
	}
	require.ErrorIs(t, err, rpctypes.ErrNoSpace)
}

func TestADataDirectoryThatIsAlreadyFullStartsAndCanBePruned(t *testing.T) {
	t.Parallel()
	replica := harness.StartRlsd(t, harness.RlsdOptions{Flags: []string{"--etcd-quota", fmt.Sprint(smallQuota)}})
	key, err := replica.Admin().CreateKey(t.Context(), &adminv1.CreateKeyRequest{Account: "acme"})
	require.NoError(t, err)
	require.Zero(t, replica.Stop(t))
	etcd, err := embedded.Start(t.Context(), embedded.Config{DataDir: replica.DataDir, Quota: smallQuota})
	require.NoError(t, err)
	raiseAlarm(t, etcd.Client, "/rlsd/filler/")
	etcd.Close()

	replica.Start(t)
	require.True(t, keyWorks(t, replica, key.GetSecret()))
	waitForLog(t, replica, "defragmented the embedded etcd")
	replica.Run(t, "key", "revoke", key.GetKey().GetId())
	replica.Run(t, "prune-audit", "--older-than", "1s")
	require.Contains(t, refusal(t, replica, "account", "subscribe", "acme", "listings", "growth"), "--etcd-quota")
}

func TestUnderTheAlarmOfAnOutsideEtcdAReplicaStartsAndAnswers(t *testing.T) {
	t.Parallel()
	harness.AvoidMidnight(time.Minute)
	etcd := startSmallEtcd(t)
	client, replica := etcd.Client(t), startReplicas(t, etcd, 1)[0]
	limitAcme(t, replica, "10")
	key := replica.CreateKey(t, "acme")
	require.Equal(t, 4, admitted(t, "acme", 4, replica))
	require.Zero(t, replica.Stop(t))
	raiseAlarm(t, client, "/other/")

	replica.Start(t)
	require.True(t, keyWorks(t, replica, key))
	require.Equal(t, 3, admitted(t, "acme", 3, replica))
	require.Contains(t, problems(t, replica), "NOSPACE")
	require.Contains(t, refusal(t, replica, "account", "subscribe", "acme", "listings", "growth"), "etcdctl alarm disarm")

	deleted, err := client.Delete(t.Context(), "/other/", clientv3.WithPrefix())
	require.NoError(t, err)
	must := func(_ any, err error) { require.NoError(t, err) }
	must(client.Compact(t.Context(), deleted.Header.Revision, clientv3.WithCompactPhysical()))
	must(client.Defragment(t.Context(), etcd.Members[0].Address))
	must(client.AlarmDisarm(t.Context(), &clientv3.AlarmMember{}))
	replica.Run(t, "account", "subscribe", "acme", "listings", "growth")
	waitForMetric(t, "rlsd_journal_yielding", 0, replica)
	require.Zero(t, replica.Stop(t))
	replica.Start(t)
	require.Equal(t, 3, admitted(t, "acme", 10, replica))
}

func TestLoadingOutlastsTheShortHistoryOfAHalfFullEtcd(t *testing.T) {
	t.Parallel()
	etcd := startSmallEtcd(t)
	client, running := etcd.Client(t), startReplicas(t, etcd, 1)[0]
	key := running.CreateKey(t, "acme")
	for i := range smallQuota * 55 / 100 / (32 << 10) {
		_, err := client.Put(t.Context(), fmt.Sprint("/rlsd/tiers/of-a-later-release/", i), strings.Repeat("x", 32<<10))
		require.NoError(t, err)
	}

	// The newcomer is stopped in the middle of its listing, while traffic and compaction go on.
	pins := client.Watch(t.Context(), "/rlsd/readers/", clientv3.WithPrefix(), clientv3.WithFilterDelete())
	loading := launchReplica(t, etcd)
	pin := (<-pins).Events[0].Kv
	loading.Freeze(t)
	harness.WaitFor(t, "compaction to reach the listing", func() bool {
		running.Hit(t, fmt.Sprint(time.Now().UnixNano()))
		return isCompacted(t, client, pin.CreateRevision-1)
	})
	overtaken := isCompacted(t, client, pin.CreateRevision)
	held, err := client.Get(t.Context(), string(pin.Key))
	require.NoError(t, err)
	require.False(t, overtaken && held.Count > 0, "compaction passed a listing that still ran")
	loading.Thaw(t)
	loading.WaitReady(t)
	require.True(t, keyWorks(t, loading, key))
}
