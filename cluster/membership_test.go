package cluster

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/cluster/ownership"
	"example.com/rlsd/cluster/peer"
	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/test/harness"
)

func TestALeaverThatCannotWriteGivesItsUsageToItsPeers(t *testing.T) {
	r := newRig(t)
	nodes, accounts := r.startThree(), names(30)
	for _, n := range nodes {
		n.journalFails.Store(true)
	}
	nodes[2].chargeEach(accounts, 3)
	// The second leaver passes on what it adopted from the first.
	for _, leaver := range nodes[:2] {
		require.NoError(t, leaver.Leave(t.Context()))
		require.NoError(t, leaver.Flush(t.Context()))
		leaver.crash()
		nodes[2].chargeEach(accounts, 1)
	}
	require.Equal(t, each(accounts, 5), nodes[2].copyOf(accounts...))

	nodes[2].journalFails.Store(false)
	r.share(nodes[2])
	require.Equal(t, each(accounts, 5), nodes[2].copyOf(accounts...))
	require.Equal(t, each(accounts, 5), r.stored(accounts...))
}

func TestALoneLeaverGoesOnAdmittingUntilItCanWrite(t *testing.T) {
	r := newRig(t)
	n := r.start()
	n.journalFails.Store(true)
	n.take("acme", counters.Charge, 1)
	left := make(chan error)
	go func() { left <- n.Leave(t.Context()) }()
	harness.WaitFor(t, "its attempts", func() bool { return n.metric("rlsd_journal_write_failures_total") > 3 })
	n.take("acme", counters.Charge, 1)

	n.journalFails.Store(false)
	require.NoError(t, <-left)
	require.Equal(t, []int64{2}, r.stored("acme"))
}

func TestMembersAndTheirSecretOutliveTheirKeys(t *testing.T) {
	r := newRig(t)
	first, second := r.start(), r.start()
	account, secret := first.owned(), first.secret.Load().value
	deleted, err := r.client.Txn(t.Context()).Then(
		clientv3.OpDelete(layout.Members, clientv3.WithPrefix()), clientv3.OpDelete(layout.Secret), first.mirror.Touch()).Commit()
	require.NoError(t, err)
	require.EqualValues(t, 1, second.take(account, counters.Charge, 1).Usage[day].Used)
	harness.WaitFor(t, "the keys to be written again", func() bool {
		keys, err := r.client.Get(t.Context(), layout.Cluster+"m", clientv3.WithRange(layout.Secret+"\x00"), clientv3.WithMinCreateRev(deleted.Header.Revision))
		return err == nil && len(keys.Kvs) == 3
	})
	third := r.start()
	require.Equal(t, secret, third.secret.Load().value)
	require.EqualValues(t, 2, third.take(account, counters.Charge, 1).Usage[day].Used)
}

func TestADamagedSecretIsReplacedAndANewerMemberStopsTheStart(t *testing.T) {
	r := newRig(t)
	r.put(layout.Secret, []byte("x"))
	r.put(layout.Members+"nobody", []byte("x"))
	first, second := r.start(), r.start()
	require.EqualValues(t, 2, first.metric("rlsd_damaged_cluster_records_total"))
	first.take(second.owned(), counters.Charge, 1)
	require.Equal(t, []int64{1}, second.copyOf(second.owned()))

	r.put(layout.Members+"newer", record.Seal([]byte{record.Version + 1}))
	require.ErrorIs(t, r.newNode().Run(t.Context()), record.ErrTooNew)
}

// Without a tick, nothing but the call's own check can tell that the process stood still.
func TestACallAfterAFreezeIsNotAdmittedBeforeTheNextTick(t *testing.T) {
	n := newRig(t).start()
	g := &peer.Group{Requests: []counters.Request{request("acme", counters.Charge, 1)}, Decisions: make([]counters.Decision, 1)}
	n.mu.Lock()
	defer n.mu.Unlock()
	require.True(t, n.decideAsOwner(g, n.rig.second.Load()))
	n.awakeUntil.Store(int64(n.uptime()) - 1)
	require.Equal(t, ownership.Owning, n.view.Load().Role)
	require.False(t, n.decideAsOwner(g, n.rig.second.Load()))
}

func TestAnAddressOnThisHostIsTakenOnlyFromARunThatIsGone(t *testing.T) {
	r := newRig(t)
	holder := r.start()
	r.configure = func(c *Config) { c.Address = holder.config.Address }
	twin := r.newNode()
	twin.secret.Store(holder.secret.Load())
	ctx, cancel := context.WithTimeout(t.Context(), twin.config.PeerTimeout)
	defer cancel()
	require.ErrorContains(t, (&registration{Cluster: twin.Cluster}).register(ctx), "give each its own --advertise")

	holder.crash()
	require.False(t, twin.answersAtOwnAddress(t.Context(), holder.self.Run))
	r.start()
}

func TestReplicasOfDifferentProtocolsNeverBothAdmit(t *testing.T) {
	r := newRig(t)
	n := r.start()
	foreign, err := record.Encode(&journalv1.Member{Run: "other", Version: "v9", Protocol: peer.Protocol + 1})
	require.NoError(t, err)
	_, err = n.commit(t.Context(), nil, clientv3.OpDelete(n.memberKey()), clientv3.OpPut(layout.Members+"newer:8081", string(foreign)))
	require.NoError(t, err)
	require.NoError(t, n.Sync(t.Context()))
	require.ErrorContains(t, (&registration{Cluster: n.Cluster}).register(t.Context()), "newer:8081 (rlsd v9) speaks version 4 of the peer protocol")
	require.Equal(t, []string{"newer:8081"}, n.Status().Foreign)
	call := counters.Call{Requests: []counters.Request{request("acme", counters.Charge, 1)}}
	require.ErrorIs(t, n.Decide(t.Context(), &call, r.now()), counters.ErrUnavailable)

	_, err = n.commit(t.Context(), nil, clientv3.OpDelete(layout.Members+"newer:8081"))
	require.NoError(t, err)
	harness.WaitFor(t, "the replica to own again", func() bool { return n.Owns("acme") })
}

func TestEveryReplicaIsAskedAndThoseThatDoNotAnswerAreNamed(t *testing.T) {
	r := newRig(t)
	nodes := r.startThree()
	var want [][]byte
	for _, n := range nodes[:2] {
		n.Answer("echo", func(_ context.Context, question []byte) ([]byte, error) {
			return fmt.Appendf(nil, "%s %s", question, n.config.Address), nil
		})
		want = append(want, []byte("hello "+n.config.Address))
	}
	answers, missing := nodes[0].AskAll(t.Context(), "echo", []byte("hello"))
	require.ElementsMatch(t, want, answers)
	require.Equal(t, []string{nodes[2].config.Address}, missing)
}

func TestAnAddressThatAnotherHostHoldsIsRefused(t *testing.T) {
	r := newRig(t)
	n := r.newNode()
	holder, err := record.Encode(&journalv1.Member{Run: "other", Hostname: "elsewhere"})
	require.NoError(t, err)
	r.put(n.memberKey(), holder)
	require.ErrorContains(t, (&registration{Cluster: n.Cluster}).register(t.Context()), fmt.Sprintf("a replica on elsewhere also advertises %s", n.config.Address))
}
