package ops_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/test/harness"
	"example.com/rlsd/test/replicatest"
)

func TestTheUpgradeWaitsForTheLastReplicaOfFormat1AndThenBarsThem(t *testing.T) {
	t.Parallel()
	state, etcd := readStoredState(t, 1), harness.StartEtcd(t, 1)
	client := etcd.Client(t)
	state.putInto(t, client)
	// This is all that a running replica of format 1 shows of itself.
	const member = membersPrefix + "127.0.0.1:8081"
	lease, err := client.Grant(t.Context(), 600)
	require.NoError(t, err)
	registered, err := client.Put(t.Context(), member, string(state.Values[member]), clientv3.WithLease(lease.ID))
	require.NoError(t, err)

	replica := launchReplica(t, etcd)
	waitForLog(t, replica, "a replica of an earlier release still runs")
	require.False(t, replica.Ready())
	require.Contains(t, refusal(t, replica, "restore", writeFile(t, harness.StartRlsd(t, harness.RlsdOptions{}).Run(t, "backup", "-")), "--replace"), "earlier release")
	secret, err := client.Get(t.Context(), "/rlsd/cluster/secret")
	require.NoError(t, err)
	require.Equal(t, registered.Header.Revision, secret.Header.Revision, "something was written")

	_, err = client.Revoke(t.Context(), lease.ID)
	require.NoError(t, err)
	replica.WaitReady(t)
	require.True(t, keyWorks(t, replica, state.Key))
	secret, err = client.Get(t.Context(), "/rlsd/cluster/secret")
	require.NoError(t, err)
	require.Equal(t, record.Version, record.FormatOf(secret.Kvs[0].Value), "format 1 does not start on a secret that it cannot read")
}

// Each start is killed one write later than the last, until one gets to be ready.
func TestTheUpgradeSurvivesAKillAfterEachOfItsWrites(t *testing.T) {
	t.Parallel()
	state, etcd := readStoredState(t, 1), harness.StartEtcd(t, 1)
	client := etcd.Client(t)
	state.putInto(t, client)
	replica := harness.NewRlsd(t, harness.RlsdOptions{Etcd: etcd.Endpoints()})
	revision := func() int64 {
		response, err := client.Get(t.Context(), "any")
		require.NoError(t, err)
		return response.Header.Revision
	}
	for writes, ready := int64(0), false; !ready; writes++ {
		began := time.Now()
		killAt := revision() + writes
		replica.Launch(t)
		for revision() < killAt && !ready {
			require.Less(t, time.Since(began), time.Minute)
			ready = replica.Ready()
		}
		replica.Kill()
	}

	// These processes ran on today's date, and so have removed what had ended by then.
	all, err := client.Get(t.Context(), "/rlsd/", clientv3.WithPrefix())
	require.NoError(t, err)
	left := map[string][]byte{}
	for _, kv := range all.Kvs {
		left[string(kv.Key)] = kv.Value
	}
	for key, value := range state.Values {
		kept := strings.HasPrefix(key, "/rlsd/audit/") || strings.HasPrefix(key, "/rlsd/tiers/") && !strings.HasPrefix(key, "/rlsd/tiers/accounts/") && key != "/rlsd/tiers/head"
		if kept {
			require.Equal(t, string(value), string(left[key]), key)
		}
	}
	reopened, _ := replicatest.Start(t, etcd, func() time.Time { return state.Now })
	state.requireLimits(t, reopened)
	requireAuditTrail(t, reopened)
	require.True(t, keyWorks(t, reopened, state.Key))
	require.False(t, keyWorks(t, reopened, state.RevokedKey))
}
