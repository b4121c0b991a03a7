package ops_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/test/harness"
)

func TestReplicasOutliveTheLossOfEtcdsDataAndRestoreItFromMemory(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*testing.T, *harness.Etcd){
		"etcd comes back empty": func(t *testing.T, etcd *harness.Etcd) { etcd.Wipe(t); etcd.Start(t) },
		"somebody deletes the keys": func(t *testing.T, etcd *harness.Etcd) {
			_, err := etcd.Client(t).Delete(t.Context(), "/rlsd/", clientv3.WithPrefix())
			require.NoError(t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harness.AvoidHourBoundary(2 * time.Minute)
			etcd := harness.StartEtcd(t, 1)
			replicas := startReplicas(t, etcd, 2)
			a, b := replicas[0], replicas[1]
			limitAcme(t, a, "20")
			key := b.CreateKey(t, "acme")
			require.Equal(t, 4, admitted(t, "acme", 4, a, b))
			waitUntilUsageIsShared(t, a, b)

			lose(t, etcd)
			waitForMetric(t, "rlsd_etcd_data_lost", 1, a, b)
			late := launchReplica(t, etcd)
			waitForLog(t, late, "the running replicas hold the only copy")
			require.False(t, late.Ready())
			require.True(t, keyWorks(t, a, key) && keyWorks(t, b, key))
			require.Contains(t, refusal(t, a, "account", "subscribe", "new", "listings", "growth"), "rlsd backup")
			require.Contains(t, problems(t, b), "has lost rlsd's data")
			require.Equal(t, 2, admitted(t, "acme", 2, a, b))

			file := filepath.Join(t.TempDir(), "memory.backup")
			require.Contains(t, a.Run(t, "backup", file, "--partial"), "partial")
			require.Equal(t, 2, admitted(t, "acme", 2, a, b))
			a.Run(t, "restore", file)

			late.WaitReady(t)
			waitForMetric(t, "rlsd_etcd_data_lost", 0, a, b)
			waitForOwners(t, a, b, late)
			require.True(t, keyWorks(t, late, key))
			b.Run(t, "account", "subscribe", "new", "listings", "growth")
			require.Equal(t, 12, admitted(t, "acme", 20, a, b, late), "each request counts once")
		})
	}
}

// waitUntilUsageIsShared waits for what has been admitted to be in etcd, and in each replica's copy.
func waitUntilUsageIsShared(t *testing.T, replicas ...*harness.Rlsd) {
	t.Helper()
	for _, age := range []string{"rlsd_journal_unwritten_seconds", "rlsd_journal_lag_seconds"} {
		since := time.Now()
		for _, replica := range replicas {
			harness.WaitFor(t, age+" to be short", func() bool {
				elapsed := time.Since(since).Seconds()
				return replica.Metric(t, age) < elapsed
			})
		}
	}
}

func TestAReplicaThatTookAnEmptiedEtcdForNewGivesWayEvenAfterASignUp(t *testing.T) {
	t.Parallel()
	etcd := harness.StartEtcd(t, 1)
	holder := startReplicas(t, etcd, 1)[0]
	key := holder.CreateKey(t, "acme")
	holder.Freeze(t)
	etcd.Wipe(t)
	etcd.Start(t)
	hasty := startReplicas(t, etcd, 1)[0]
	hasty.Run(t, "account", "subscribe", "newcomer", "listings", "growth")

	holder.Thaw(t)
	require.Equal(t, 1, hasty.Wait(t))
	require.Contains(t, hasty.Logs(), "so as not to answer without the accounts")
	require.True(t, keyWorks(t, holder, key))
	hasty.Launch(t)
	waitForLog(t, hasty, "cannot use the data in etcd")
	require.False(t, hasty.Ready())

	file := filepath.Join(t.TempDir(), "memory.backup")
	holder.Run(t, "backup", file, "--partial")
	require.Contains(t, refusal(t, holder, "restore", file), "--replace")
	holder.Run(t, "restore", file, "--replace")
	hasty.WaitReady(t)
	require.True(t, keyWorks(t, hasty, key))
	require.Contains(t, hasty.Run(t, "audit"), "newcomer", "the trail shows what to repeat")
}

func TestABackupTakenWhileEtcdIsDownIsPartialAndItsRestoreKeepsTheAuditTrail(t *testing.T) {
	t.Parallel()
	etcd := harness.StartEtcd(t, 1)
	replica := startReplicas(t, etcd, 1)[0]
	replica.Run(t, "account", "subscribe", "acme", "listings", "growth", "--reason", "signed up")
	file := filepath.Join(t.TempDir(), "nightly.backup")
	const lastBackup = "rlsd_last_backup_timestamp_seconds"
	require.Zero(t, replica.Metric(t, lastBackup))
	replica.Run(t, "backup", file)
	full, taken := readFile(t, file), replica.Metric(t, lastBackup)
	require.InDelta(t, time.Now().Unix(), taken, 60)
	require.Zero(t, replica.Stop(t))
	replica.Start(t)
	waitForMetric(t, lastBackup, taken, replica)

	etcd.Kill()
	tonight := filepath.Join(t.TempDir(), "tonight.backup")
	require.Contains(t, refusal(t, replica, "backup", tonight), "give --partial")
	require.NoFileExists(t, tonight)
	require.Contains(t, replica.Run(t, "backup", file, "--partial"), "partial backup")
	require.Equal(t, taken, replica.Metric(t, lastBackup))
	require.Equal(t, full, readFile(t, file), "a partial backup took the place of a full one")
	etcd.Start(t)
	harness.WaitFor(t, "writes to work again", func() bool { return replica.Command(t, "account", "delete", "acme", "--reason", "a slip").Run() == nil })
	replica.Run(t, "account", "subscribe", "later", "listings", "growth")

	require.Contains(t, refusal(t, replica, "restore", file+".partial"), "--replace")
	replica.Run(t, "restore", file+".partial", "--replace")
	accounts := replica.Run(t, "account", "list")
	require.Contains(t, accounts, "acme")
	require.NotContains(t, accounts, "later")
	require.Regexp(t, "(?s)backup.restore.*a slip.*signed up", replica.Run(t, "audit"))
}
