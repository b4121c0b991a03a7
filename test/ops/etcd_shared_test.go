package ops_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/test/harness"
)

const smallQuota = 16 << 20

// startSmallEtcd commits at once, so that the size which it reports does not lag.
func startSmallEtcd(t *testing.T) *harness.Etcd {
	return harness.StartEtcd(t, 1, "--quota-backend-bytes", fmt.Sprint(smallQuota), "--backend-batch-limit", "1", "--unsafe-no-fsync")
}

// fillWithHistory rewrites a key until so many percent of the quota are written, and returns its first revision.
func fillWithHistory(t *testing.T, etcd *clientv3.Client, key string, percent int) (first int64) {
	const size = 32 << 10
	for range smallQuota * percent / 100 / size {
		response, err := etcd.Put(t.Context(), key, strings.Repeat("x", size))
		require.NoError(t, err)
		if first == 0 {
			first = response.Header.Revision
		}
	}
	return first
}

func isCompacted(t *testing.T, etcd *clientv3.Client, revision int64) bool {
	_, err := etcd.Get(t.Context(), "any", clientv3.WithRev(revision))
	return errors.Is(err, rpctypes.ErrCompacted)
}

func TestAnotherProgramsHistoryStaysUnlessRlsdIsTold(t *testing.T) {
	t.Parallel()
	etcd := startSmallEtcd(t)
	client := etcd.Client(t)
	first := fillWithHistory(t, client, "/registry/pods/web", 52)
	replica := startReplicas(t, etcd, 1)[0]
	waitForLog(t, replica, "so rlsd does not compact it")
	waitForMetric(t, "rlsd_etcd_shared", 1, replica)
	waitForMetric(t, "rlsd_journal_yielding", 1, replica)
	// An etcd of its own that was this full would be compacted after two seconds.
	harness.WaitFor(t, "the history to age", func() bool { return replica.Metric(t, "rlsd_etcd_uncompacted_seconds") > 4 })
	require.False(t, isCompacted(t, client, first))
	require.Contains(t, problems(t, replica), "new usage is only in memory")
	limitAcme(t, replica, "10")

	launchReplica(t, etcd, "--etcd-prefix", "/staging/", "--etcd-compact")
	harness.WaitFor(t, "a compaction", func() bool { return isCompacted(t, client, first) })
	waitForMetric(t, "rlsd_journal_yielding", 0, replica)
}

func TestPrefixesKeepInstallationsApartAndAreNoOtherProgram(t *testing.T) {
	t.Parallel()
	etcd := startSmallEtcd(t)
	client := etcd.Client(t)
	production, staging := launchReplica(t, etcd), launchReplica(t, etcd, "--etcd-prefix", "/staging")
	production.WaitReady(t)
	staging.WaitReady(t)
	productionKey, stagingKey := production.CreateKey(t, "acme"), staging.CreateKey(t, "acme")
	require.False(t, keyWorks(t, production, stagingKey) || keyWorks(t, staging, productionKey))
	require.EqualValues(t, 1, staging.Metric(t, "rlsd_cluster_owners"))
	stored, err := client.Get(t.Context(), "/staging/rlsd/tiers/accounts/acme")
	require.NoError(t, err)
	require.Len(t, stored.Kvs, 1)

	file := filepath.Join(t.TempDir(), "production.backup")
	production.Run(t, "backup", file)
	staging.Run(t, "restore", file, "--replace")
	require.True(t, keyWorks(t, staging, productionKey) && keyWorks(t, production, productionKey))

	nested := launchReplica(t, etcd, "--etcd-prefix", "/rlsd/test/")
	first := fillWithHistory(t, client, "/staging/rlsd/filler", 52)
	harness.WaitFor(t, "a compaction", func() bool { return isCompacted(t, client, first) })
	require.Zero(t, production.Metric(t, "rlsd_etcd_shared"))
	require.Equal(t, 1, nested.Wait(t))
	require.Contains(t, nested.Logs(), "/rlsd/test/rlsd/ is inside /rlsd/")
}

func TestAnEtcdUserLogsInOnceOnOldAndNewEtcd(t *testing.T) {
	t.Parallel()
	for name, etcd := range map[string]func(*testing.T) *harness.Etcd{
		"3.4": func(t *testing.T) *harness.Etcd { return harness.NewOldEtcd(t, "--bcrypt-cost", "4") },
		"3.7": func(t *testing.T) *harness.Etcd { return harness.NewEtcd(t, 1, "--bcrypt-cost", "4") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			etcd := etcd(t)
			etcd.Start(t)
			member := etcd.Members[0]
			grantLeastPrivilege(t, etcd.Client(t))
			replica := startReplicas(t, etcd, 1, "--etcd-user", "rlsd", "--etcd-password-file", writeFile(t, etcdPassword))[0]
			key := replica.CreateKey(t, "acme")
			calls := func(method string) float64 {
				return member.Metric(t, "grpc_server_msg_received_total", "grpc_method="+method)
			}
			logins, renewals := calls("Authenticate"), calls("LeaseKeepAlive")
			require.NotZero(t, logins)
			harness.WaitFor(t, "two renewals of the lease", func() bool { return calls("LeaseKeepAlive") >= renewals+2 })
			require.Equal(t, logins, calls("Authenticate"))
			waitForMetric(t, "rlsd_etcd_shared", 1, replica) // This user may not look.

			// A restart of etcd forgets every login.
			etcd.Kill()
			etcd.Start(t)
			harness.WaitFor(t, "writes to work again", func() bool {
				return replica.Command(t, "account", "subscribe", "acme", "listings", "growth").Run() == nil
			})
			file := filepath.Join(t.TempDir(), "backup")
			require.NotContains(t, replica.Run(t, "backup", file), "partial")
			replica.Run(t, "account", "delete", "acme")
			replica.Run(t, "restore", file)
			require.True(t, keyWorks(t, replica, key))
		})
	}
}
