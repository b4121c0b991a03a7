package cluster_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/test/harness"
)

func logLines(r *replica) int { return strings.Count(r.Logs(), "\n") }

func countKeys(t *testing.T, etcd *clientv3.Client, prefix string) int64 {
	response, err := etcd.Get(t.Context(), prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
	require.NoError(t, err)
	return response.Count
}

func (f *fleet) waitWritesFailed(n float64) {
	for _, r := range f.replicas {
		before := r.Metric(f.t, "rlsd_journal_write_failures_total")
		harness.WaitFor(f.t, "journal writes to fail", func() bool {
			time.Sleep(200 * time.Millisecond)
			return r.Metric(f.t, "rlsd_journal_write_failures_total") >= before+n
		})
	}
}

func TestThirtySecondsWithoutEtcdStayExactAndQuiet(t *testing.T) {
	t.Parallel()
	const limit = 100
	f := startFleet(t, setup{limits: perDay(limit)})
	first := f.replicas[0]
	first.addContract(t, "customer", perDay(7))
	f.settle()
	load := f.startLoad()
	load.flow(100)

	f.etcd.Kill()
	linesBefore, outage := logLines(first), time.After(30*time.Second)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := first.Admin().AddContract(ctx, &adminv1.AddContractRequest{Account: "late", Limits: adminmsg.Limits(perDay(1))})
	require.Equal(t, connect.CodeUnavailable, connect.CodeOf(err))
	require.ErrorContains(t, err, "etcd")
	<-outage
	require.Equal(t, 7, f.hit("customer", 10))
	for _, r := range f.replicas {
		require.True(t, r.Ready())
		require.EqualValues(t, 3, r.Metric(t, "rlsd_cluster_owners"))
	}
	require.Contains(t, first.Logs(), "etcd is unreachable")
	require.LessOrEqual(t, logLines(first)-linesBefore, 20)

	f.etcd.Start(t)
	f.settle()
	load.flow(100)
	load.requireExact(limit)
}

func TestEtcdWithoutALeaderStaysExact(t *testing.T) {
	t.Parallel()
	const limit = 50
	f := startFleet(t, setup{limits: perDay(limit), etcdMembers: 3})
	load := f.startLoad()
	for _, member := range f.etcd.Members[:2] {
		load.flow(200)
		member.Kill()
	}
	f.waitWritesFailed(1)
	f.etcd.Start(t)
	f.settle()
	load.flow(100)
	load.requireExact(limit)
}

func TestAWriteThatTimedOutButWasAppliedCountsOnce(t *testing.T) {
	t.Parallel()
	const limit = 50
	f := startFleet(t, setup{limits: perDay(limit), proxied: true})
	etcd := f.etcd.Client(t)
	f.setEtcdLinks(harness.Deaf)
	load := f.startLoad()
	f.waitWritesFailed(1)
	require.Zero(t, f.total("rlsd_journal_writes_total"))
	require.EqualValues(t, 3, countKeys(t, etcd, "/rlsd/cluster/journal/"))

	// The acknowledgements are lost for good.
	f.setEtcdLinks(harness.Cut)
	f.setEtcdLinks(harness.Healthy)
	f.settle()
	load.requireExact(limit)
}

func TestLeasesThatAllRanOutChangeNothing(t *testing.T) {
	t.Parallel()
	const limit = 50
	f := startFleet(t, setup{limits: perDay(limit), proxied: true})
	etcd, load := f.etcd.Client(t), f.startLoad()
	f.setEtcdLinks(harness.Cut)
	harness.WaitFor(t, "the leases to run out", func() bool { return countKeys(t, etcd, "/rlsd/cluster/members/") == 0 })
	// One is told to stop before it can register again.
	f.signalStop(f.replicas[0])
	f.setEtcdLinks(harness.Healthy)
	require.Zero(t, f.replicas[0].Wait(t))
	require.NotContains(t, f.replicas[1].Logs(), "passing over", "it was not seen to leave")
	harness.WaitFor(t, "new leases", func() bool { return countKeys(t, etcd, "/rlsd/cluster/members/") == 2 })
	f.settle()
	load.flow(100)
	load.requireExact(limit)
}

func TestAReplicaThatLosesEtcdAloneForwards(t *testing.T) {
	t.Parallel()
	f := startFleet(t, setup{limits: perDay(10), peerTimeout: brisk, proxied: true})
	accounts, loner := names("account", 30), f.replicas[0]
	f.requireAdmitted(accounts, 2, 2)
	f.settle()
	loner.etcdLink.Set(harness.Stalled)
	f.requireAdmitted(accounts, 1, 1) // only a peer can write these
	f.waitPassedOver(loner)
	require.Equal(t, "standby", loner.stateOf(t, loner))
	require.True(t, loner.Ready())
	f.requireAdmitted(accounts, 3, 3)
	for _, account := range accounts {
		require.EqualValues(t, 6, loner.usage(t, account).GetUsed().GetDay())
	}

	// It cannot learn of new members, yet still reaches them through the old.
	f.stop(f.replicas[1])
	f.replicas[1] = f.newReplica()
	f.start(f.replicas[1])
	f.requireAdmitted(accounts, 3, 3)

	loner.etcdLink.Set(harness.Healthy)
	f.settle()
	f.requireAdmitted(accounts, 6, 1)
	require.Zero(t, f.total("rlsd_ownerless_decisions_total"))
}

func TestAStartWithNoEtcdAllowsNothingAndSaysWhy(t *testing.T) {
	t.Parallel()
	f := &fleet{t: t, etcd: newEtcd(t, 1)}
	r := f.newReplica()
	r.Launch(t)
	harness.WaitFor(t, "the cause in the log", func() bool { return strings.Contains(r.Logs(), "connection refused") })
	require.Contains(t, r.Logs(), f.etcd.Members[0].Address)
	require.False(t, r.Ready())
	require.Equal(t, codes.Unavailable, status.Code(r.ask("acme").err))

	f.etcd.Start(t)
	r.WaitReady(t)
	require.True(t, r.Hit(t, "acme"))
}

func TestAReplicaStoppedWhileEtcdIsDownGivesItsUsageToItsPeers(t *testing.T) {
	t.Parallel()
	f := startFleet(t, setup{limits: perDay(10)})
	spent, started := names("spent", 60), names("started", 30)
	f.etcd.Kill()
	f.requireAdmitted(spent, 10, 10)
	f.requireAdmitted(started, 4, 4)
	for _, leaver := range f.replicas[:2] {
		f.stop(leaver)
		f.requireAdmitted(spent, 2, 0)
		f.requireAdmitted(started, 1, 1)
	}

	// The last one writes it all, once.
	f.etcd.Start(t)
	f.settle()
	f.stop(f.replicas[2])
	f.start(f.replicas...)
	f.requireAdmitted(spent, 2, 0)
	f.requireAdmitted(started, 10, 4)
}

func TestAReplicaThatStartsUnderANoSpaceAlarmForwardsAndLaterJoins(t *testing.T) {
	t.Parallel()
	f := startFleet(t, setup{limits: perDay(10)})
	etcd, accounts, restarted := f.etcd.Client(t), names("account", 30), f.replicas[0]
	health, err := etcd.Status(t.Context(), f.etcd.Members[0].Address)
	require.NoError(t, err)
	setAlarm := func(action etcdserverpb.AlarmRequest_AlarmAction) {
		_, err := etcdserverpb.NewMaintenanceClient(etcd.ActiveConnection()).Alarm(t.Context(),
			&etcdserverpb.AlarmRequest{Action: action, MemberID: health.Header.MemberId, Alarm: etcdserverpb.AlarmType_NOSPACE})
		require.NoError(t, err)
	}
	setAlarm(etcdserverpb.AlarmRequest_ACTIVATE)
	f.requireAdmitted(accounts, 3, 3)
	f.stop(restarted)
	f.start(restarted)
	require.Equal(t, "standby", restarted.stateOf(t, restarted))
	f.requireAdmitted(accounts, 3, 3)

	setAlarm(etcdserverpb.AlarmRequest_DEACTIVATE)
	f.settle()
	f.requireAdmitted(accounts, 10, 4)
}
