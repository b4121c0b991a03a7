package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/test/harness"
)

// requireLimit asks a replica itself: it passes its own idea of the limit to the owner.
func (r *replica) requireLimit(t *testing.T, account string, want int) {
	t.Helper()
	response, err := r.RateLimit().ShouldRateLimit(t.Context(), harness.Request(account))
	require.NoError(t, err)
	require.EqualValues(t, want, response.GetStatuses()[0].GetCurrentLimit().GetRequestsPerUnit(), account)
}

func (r *replica) deleteAccount(t *testing.T, account string) {
	_, err := r.Admin().DeleteAccount(t.Context(), &adminv1.DeleteAccountRequest{Account: account})
	require.NoError(t, err)
}

func compact(t *testing.T, etcd *clientv3.Client) {
	response, err := etcd.Put(t.Context(), "/elsewhere", "")
	require.NoError(t, err)
	_, err = etcd.Compact(t.Context(), response.Header.Revision, clientv3.WithCompactPhysical())
	require.NoError(t, err)
}

func TestContractsWrittenWhileAReplicaStartsAreEnforcedByIt(t *testing.T) {
	t.Parallel()
	f := startFleet(t, setup{})
	writer, late, accounts := f.replicas[0], f.replicas[2], names("customer", 200)
	f.stop(late)
	for i, account := range accounts {
		if i == 20 {
			late.Launch(t)
		}
		writer.addContract(t, account, perDay(int64(100+i)))
	}
	late.WaitReady(t)
	late.serving.Store(true)
	f.settle()
	for i, account := range accounts {
		late.requireLimit(t, account, 100+i)
	}
}

func TestChangesMadeWhileALinkToEtcdWasDownApply(t *testing.T) {
	for name, link := range map[string]harness.LinkState{"stalled": harness.Stalled, "cut, and compacted": harness.Cut} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startFleet(t, setup{limits: perDay(10), proxied: true})
			writer, behind, accounts := f.replicas[0], f.replicas[1], names("account", 30)
			id := writer.addContract(t, "edited", perDay(20))
			writer.addContract(t, "deleted", perDay(30))
			f.requireAdmitted(accounts, 1, 1)
			f.settle()

			behind.etcdLink.Set(link)
			_, err := writer.Admin().EditContract(t.Context(), &adminv1.EditContractRequest{Account: "edited", Id: id, Limits: adminmsg.Limits(perDay(21))})
			require.NoError(t, err)
			writer.deleteAccount(t, "deleted")
			f.requireAdmitted(accounts, 3, 3)
			f.waitFresh([]*replica{writer, f.replicas[2]}, "rlsd_journal_unwritten_seconds")
			behind.requireLimit(t, "edited", 20)
			behind.requireLimit(t, "deleted", 30)
			if link == harness.Cut {
				compact(t, f.etcd.Client(t))
			}

			behind.etcdLink.Set(harness.Healthy)
			f.settle()
			require.Equal(t, link == harness.Cut, strings.Contains(behind.Logs(), "has been compacted"))
			behind.requireLimit(t, "edited", 21)
			behind.requireLimit(t, "deleted", 10)
			f.requireAdmitted(accounts, 1, 1)
			f.stop(writer, f.replicas[2]) // so that its own copy answers for every account
			f.requireAdmitted(accounts, 10, 5)
		})
	}
}

func TestRunningReplicasFollowARestoreOfEtcd(t *testing.T) {
	t.Parallel()
	f := startFleet(t, setup{limits: perDay(10)})
	writer, accounts := f.replicas[0], names("account", 30)
	writer.addContract(t, "old", perDay(20))
	f.requireAdmitted(accounts, 4, 4)
	f.settle()
	f.etcd.Kill()
	dataDir, backup := f.etcd.Members[0].DataDir, filepath.Join(t.TempDir(), "backup")
	require.NoError(t, os.CopyFS(backup, os.DirFS(dataDir)))
	f.etcd.Start(t)
	f.settle()

	writer.addContract(t, "new", perDay(30))
	writer.deleteAccount(t, "old")
	f.requireAdmitted(accounts, 3, 3)
	f.settle()
	f.etcd.Kill()
	require.NoError(t, os.RemoveAll(dataDir))
	require.NoError(t, os.Rename(backup, dataDir))
	f.etcd.Start(t)
	f.settle()

	for _, r := range f.replicas {
		require.Contains(t, r.Logs(), "restored from a backup")
		r.requireLimit(t, "old", 20)
		r.requireLimit(t, "new", 10)
	}
	// Usage is back at the backup's too, and the journal works again.
	f.requireAdmitted(accounts, 1, 1)
	f.stop(f.replicas...)
	f.start(f.replicas...)
	f.requireAdmitted(accounts, 10, 5)
}

func TestNearEtcdsQuotaTheJournalYieldsToContracts(t *testing.T) {
	t.Parallel()
	f := startFleet(t, setup{limits: perDay(10), etcdQuota: 64 << 20})
	etcd, first, accounts := f.etcd.Client(t), f.replicas[0], names("account", 30)
	for i, inUse := 0, int64(0); inUse < 53<<20; i++ {
		var puts []clientv3.Op
		for j := range 32 {
			puts = append(puts, clientv3.OpPut(fmt.Sprint("/rlsd/filler/", i, "/", j), strings.Repeat("x", 8000)))
		}
		_, err := etcd.Txn(t.Context()).Then(puts...).Commit()
		require.NoError(t, err)
		status, err := etcd.Status(t.Context(), f.etcd.Members[0].Address)
		require.NoError(t, err)
		inUse = status.DbSizeInUse
		if inUse > 40<<20 {
			time.Sleep(50 * time.Millisecond) // the figure lags by etcd's commit interval
		}
	}
	harness.WaitFor(t, "the journal to yield", func() bool { return f.total("rlsd_journal_yielding") == 3 })
	harness.WaitFor(t, "a warning", func() bool { return strings.Contains(first.Logs(), "etcd is near its quota") })
	f.requireAdmitted(accounts, 4, 4)
	first.addContract(t, "customer", perDay(7))
	f.waitFresh(f.replicas, "rlsd_contracts_staleness_seconds")
	require.Equal(t, 7, f.hit("customer", 10))
	require.Zero(t, f.total("rlsd_journal_writes_total"))

	// Handovers do write, so a deploy is still exact.
	f.stop(first)
	f.requireAdmitted(accounts, 1, 1)
	f.start(first)
	f.requireAdmitted(accounts, 1, 1)

	// The replicas compact the freed space themselves, and then write what they held back.
	_, err := etcd.Delete(t.Context(), "/rlsd/filler/", clientv3.WithPrefix())
	require.NoError(t, err)
	f.settle()
	require.Zero(t, f.total("rlsd_journal_yielding"))
	first.kill()
	f.requireAdmitted(accounts, 10, 4)
}

func TestADamagedRecordIsNamedAndANewerOneStopsTheStart(t *testing.T) {
	t.Parallel()
	f := startFleet(t, setup{limits: perDay(10)})
	etcd, first, accounts := f.etcd.Client(t), f.replicas[0], names("account", 30)
	f.requireAdmitted(accounts, 4, 4)
	const key = "/rlsd/cluster/journal/stranger/0000000000000001"
	_, err := etcd.Put(t.Context(), key, "not a record")
	require.NoError(t, err)
	harness.WaitFor(t, "the record to be named", func() bool { return strings.Contains(first.Logs(), key) })
	f.stop(first)
	f.start(first)
	require.EqualValues(t, 1, first.Metric(t, "rlsd_damaged_cluster_records_total"))

	_, err = etcd.Put(t.Context(), key, string(record.Seal([]byte{record.Version + 1})))
	require.NoError(t, err)
	f.stop(first)
	first.Launch(t)
	require.Equal(t, 1, first.Wait(t))
	require.Regexp(t, key+".*upgrade rlsd", first.Logs())
	f.requireAdmitted(accounts, 10, 6)
}

func TestOwnersAndCountsSurviveAnEtcdThatComesBackEmpty(t *testing.T) {
	t.Parallel()
	f := startFleet(t, setup{limits: perDay(10)})
	accounts, backup := names("account", 30), filepath.Join(t.TempDir(), "backup")
	f.requireAdmitted(accounts, 3, 3)
	f.settle()
	f.etcd.Kill()
	require.NoError(t, os.RemoveAll(f.etcd.Members[0].DataDir))
	f.etcd.Start(t)
	harness.WaitFor(t, "the alert", func() bool { return f.total("rlsd_etcd_data_lost") == 3 })
	f.requireAdmitted(accounts, 3, 3)
	require.EqualValues(t, 9, f.total("rlsd_cluster_owners"))

	f.replicas[0].Run(t, "backup", backup, "--partial")
	f.replicas[0].Run(t, "restore", backup)
	f.settle()
	// A newcomer finds the members, and their secret, in etcd again.
	f.replicas = append(f.replicas, f.newReplica())
	f.start(f.replicas[3])
	f.requireAdmitted(accounts, 10, 4)
}
