package ops_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	batchv1 "example.com/rlsd/gen/rlsd/batch/v1"
	"example.com/rlsd/test/harness"
)

// flood makes one call for each of the ids from first up to end, in batches.
func flood(t *testing.T, replica *harness.Rlsd, prefix string, first, end int) {
	t.Helper()
	for first < end {
		var batch batchv1.ShouldRateLimitRequest
		for ; first < end && len(batch.Requests) < 1000; first++ {
			batch.Requests = append(batch.Requests, harness.Request(fmt.Sprint(prefix, first)))
		}
		_, err := batchv1.NewBatchServiceClient(replica.Conn).ShouldRateLimit(t.Context(), &batch)
		require.NoError(t, err)
	}
}

func limitLaunchPerDay(t *testing.T, replica *harness.Rlsd, perDay string) {
	t.Helper()
	replica.Run(t, "plan", "set", "launch", "--minute", "unlimited", "--hour", "unlimited", "--day", perDay)
}

func TestABacklogGoesToPeersAndNotIntoASharedEtcd(t *testing.T) {
	t.Parallel()
	harness.AvoidMidnight(2 * time.Minute)
	etcd := startSmallEtcd(t)
	client, replicas := etcd.Client(t), startReplicas(t, etcd, 2)
	a, b := replicas[0], replicas[1]
	limitAcme(t, a, "10")
	limitLaunchPerDay(t, a, "3")
	fillWithHistory(t, client, "/other/key", 64)
	waitForMetric(t, "rlsd_etcd_shared", 1, a, b)
	waitForMetric(t, "rlsd_journal_yielding", 1, a, b)
	inUse := func() int64 {
		status, err := client.Status(t.Context(), etcd.Members[0].Address)
		require.NoError(t, err)
		return status.DbSizeInUse
	}
	before := inUse()

	// These ids would take half of the quota.
	prefix := strings.Repeat("made-up-", 25)
	flood(t, a, prefix, 0, 20_000)
	require.Equal(t, 4, admitted(t, "acme", 4, a, b))

	require.Zero(t, a.Stop(t))
	a.Start(t)
	waitForOwners(t, a, b)
	require.Equal(t, 3, admitted(t, "acme", 3, a, b))
	for i := range 20 {
		require.Equal(t, 2, admitted(t, fmt.Sprint(prefix, i), 3, a, b), "a rolling restart is exact")
	}

	require.Zero(t, b.Stop(t))
	require.Zero(t, a.Stop(t))
	require.Contains(t, a.Logs(), "only the usage of registered accounts is saved")
	require.Less(t, inUse()-before, int64(smallQuota*3/100))
	fillWithHistory(t, client, "/other/key", 5)
	b.Start(t)
	require.Equal(t, 3, admitted(t, "acme", 10, b))
}

func TestAFloodOfIDsLeavesASmallEtcdToContracts(t *testing.T) {
	t.Parallel()
	harness.AvoidMidnight(2 * time.Minute)
	replica := harness.StartRlsd(t, harness.RlsdOptions{Flags: patientPeers("--etcd-quota", "8MiB")})
	limitAcme(t, replica, "10")
	limitLaunchPerDay(t, replica, "3")
	require.Equal(t, 3, admitted(t, "spent", 4, replica))
	// What fills etcd is bytes, and what the test pays for is calls. These ids are longer in all than 200,000 short ones.
	prefix := strings.Repeat("made-up-", 10)
	for i := range 10 {
		flood(t, replica, prefix, i*5000, (i+1)*5000)
		replica.Run(t, "account", "subscribe", fmt.Sprint("customer-", i), "listings", "growth")
	}
	require.Equal(t, 4, admitted(t, "acme", 4, replica))
	since := time.Now()
	harness.WaitFor(t, "all usage to be written", func() bool {
		require.Zero(t, replica.Metric(t, "rlsd_etcd_full"))
		return replica.Metric(t, "rlsd_journal_unwritten_seconds") < time.Since(since).Seconds()
	})

	// This one is cut short by the stop.
	flood(t, replica, prefix, 50_000, 62_500)
	require.Equal(t, 2, admitted(t, "acme", 2, replica))
	require.Zero(t, replica.Stop(t))
	replica.Start(t)
	replica.Run(t, "account", "subscribe", "after-the-restart", "listings", "growth")
	require.Equal(t, 4, admitted(t, "acme", 10, replica))
	require.False(t, replica.Hit(t, "spent"))
}
