package ops_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/test/harness"
)

// problems runs `cluster status`, which must report some, and returns what it printed.
func problems(t *testing.T, replica *harness.Rlsd) string {
	t.Helper()
	status := replica.Command(t, "cluster", "status")
	printed, _ := status.CombinedOutput()
	require.Equal(t, 2, status.ProcessState.ExitCode(), "%s", printed)
	return string(printed)
}

func waitUntilHealthy(t *testing.T, replica *harness.Rlsd) {
	t.Helper()
	harness.WaitFor(t, "the cluster to have no problems", func() bool { return replica.Command(t, "cluster", "status").Run() == nil })
}

func TestAMemberOfEtcdThatIsCutOffFromItsPeersCostsNothingAndIsReported(t *testing.T) {
	t.Parallel()
	etcd := harness.NewEtcd(t, 3, "--unsafe-no-fsync")
	network := harness.NewEtcdNetwork(t, etcd)
	etcd.Start(t)
	replicas := startReplicas(t, etcd, 2)
	a, b, odd := replicas[0], replicas[1], etcd.Members[0]
	waitUntilHealthy(t, a)

	network.CutOff(odd)
	harness.WaitFor(t, "the member to miss its leader", func() bool { return odd.Metric(t, "etcd_server_has_leader") == 0 })
	for _, other := range etcd.Members[1:] {
		harness.WaitFor(t, "the others to have a leader", func() bool { return other.Metric(t, "etcd_server_has_leader") == 1 })
	}
	waitForMetric(t, "rlsd_etcd_members_failing", 1, a, b)
	waitUntilUsageIsShared(t, a, b)
	failedWrites := func() float64 {
		return a.Metric(t, "rlsd_journal_write_failures_total") + b.Metric(t, "rlsd_journal_write_failures_total")
	}
	before := failedWrites()
	for i := range 15 {
		account := fmt.Sprint("account-", i)
		_, err := replicas[i%2].Admin().CreateKey(t.Context(), &adminv1.CreateKeyRequest{Account: account})
		require.NoError(t, err)
		require.Equal(t, 2, admitted(t, account, 2, a, b))
	}
	waitUntilUsageIsShared(t, a, b)
	require.Equal(t, before, failedWrites())
	require.Contains(t, problems(t, a), "member at "+odd.Address+" is down or cut off")

	network.Mend(odd)
	waitUntilHealthy(t, a)

	// The member is used again: with another one dead, nothing works without it.
	etcd.Members[1].Kill()
	harness.WaitFor(t, "writes to work again", func() bool { return a.Command(t, "account", "subscribe", "acme", "listings", "growth").Run() == nil })
	waitForMetric(t, "rlsd_etcd_members_failing", 1, a)
	require.Contains(t, problems(t, a), "member at "+etcd.Members[1].Address+" is down")

	etcd.Members[2].Kill()
	waitForMetric(t, "rlsd_etcd_members_failing", 3, a)
	harness.WaitFor(t, "etcd to count as silent", func() bool { return a.Metric(t, "rlsd_journal_lag_seconds") > 2 })
	require.Contains(t, problems(t, a), "lost its quorum")

	b.Kill()
	waitForMetric(t, "rlsd_cluster_owners", 1, a)
	require.Contains(t, problems(t, a), "the replica at "+b.Address+" does not answer")
}
