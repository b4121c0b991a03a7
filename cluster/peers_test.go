package cluster

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
	"example.com/rlsd/internal/etcdspace"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/internal/record"
	"example.com/rlsd/test/harness"
)

func viewOf(addresses ...string) *view {
	v := &view{}
	for _, address := range addresses {
		v.candidates = append(v.candidates, newCandidate(address, nil))
	}
	return v
}

// Two releases that disagreed on these would both admit during an upgrade.
func TestOwnersArePinned(t *testing.T) {
	v, owners := viewOf("a:8081", "b:8081", "c:8081"), ""
	for _, account := range append(names(30), Shared, leaderKey) {
		owners += v.owner(account).address[:1]
	}
	require.Equal(t, "accbbcaabbcabbccacabaaabcbaabcbc", owners)
}

func TestOwnersShareEvenlyAndALeaverMovesOnlyItsOwn(t *testing.T) {
	all, rest := viewOf("10.0.0.1:8081", "10.0.0.2:8081", "10.0.0.3:8081"), viewOf("10.0.0.3:8081", "10.0.0.1:8081")
	for _, share := range all.shares() {
		require.InDelta(t, 1.0/3, share, 0.03)
	}
	for _, account := range names(1000) {
		if owner := all.owner(account).address; owner != "10.0.0.2:8081" {
			require.Equal(t, owner, rest.owner(account).address)
		}
	}
}

func TestOnlyAPeerWithTheSecretIsServed(t *testing.T) {
	r := newRig(t)
	n := r.start()
	conn, err := n.dial(n.config.Address)
	require.NoError(t, err)
	defer conn.Close()
	client := peerv1.NewPeerServiceClient(conn)
	forward := func(ctx context.Context) error {
		stream, err := client.Forward(ctx)
		require.NoError(t, err)
		batch, charge := &peerv1.ForwardRequest{}, request("acme", meter.Charge, 1)
		appendCall(batch, 1, 1, &charge)
		_ = stream.Send(batch) // Recv reports the cause
		_, err = stream.Recv()
		return err
	}
	as := func(secret, callee string) context.Context {
		return metadata.AppendToOutgoingContext(t.Context(), secretHeader, secret, calleeHeader, callee)
	}
	for ctx, want := range map[context.Context]codes.Code{
		t.Context():                             codes.Unauthenticated,
		as("", n.self.Incarnation):              codes.Unauthenticated,
		as("wrong", n.self.Incarnation):         codes.Unauthenticated,
		as(n.currentSecret(), "an earlier run"): codes.FailedPrecondition,
	} {
		require.Equal(t, want, status.Code(forward(ctx)))
		_, err = client.Claim(ctx, &peerv1.ClaimRequest{})
		require.Equal(t, want, status.Code(err))
		relay, err := client.Relay(ctx)
		require.NoError(t, err)
		_, err = relay.CloseAndRecv()
		require.Equal(t, want, status.Code(err))
		_, err = client.MostDenied(ctx, &peerv1.MostDeniedRequest{})
		require.Equal(t, want, status.Code(err))
	}
	require.Equal(t, []int64{0}, n.copyOf("acme"))
	require.NoError(t, forward(as(n.currentSecret(), n.self.Incarnation)))
	require.Equal(t, []int64{1}, n.copyOf("acme"))
}

func FuzzPeerMessages(f *testing.F) {
	batch := &peerv1.ForwardRequest{}
	for kind := range meter.Undo + 1 {
		r := request("acme", kind, 2)
		appendCall(batch, int64(kind), 1, &r)
	}
	for _, seed := range []proto.Message{batch, &peerv1.ForwardResponse{Answers: appendAnswer(nil, answer{id: 1})}} {
		data, err := proto.Marshal(seed)
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var batch peerv1.ForwardRequest
		if proto.Unmarshal(data, &batch) == nil {
			table := meter.NewTable()
			_ = eachCall(&batch, func(c call) {
				require.NotEmpty(t, c.Account)
				require.True(t, 1 <= c.hops && c.hops <= maxHops)
				decision, _ := table.Decide(&c.Request, someSecond)
				sent := answer{c.id, decided, decision}
				require.NoError(t, eachAnswer(appendAnswer(nil, sent), func(a answer) { require.Equal(t, sent, a) }))
			})
		}
		var response peerv1.ForwardResponse
		if proto.Unmarshal(data, &response) == nil {
			_ = eachAnswer(response.Answers, func(a answer) { require.Less(t, a.Binding, meter.Windows) })
		}
	})
}

func TestSeveralAccountsAreChargedTogetherOrNotAtAll(t *testing.T) {
	r := newRig(t)
	nodes := r.startThree()
	roomy, tight := nodes[0].owned(), nodes[1].owned()
	for round := range int64(10) {
		r.second.Add(60)
		passed := make([]bool, 60)
		var calls errgroup.Group
		for i := range passed {
			calls.Go(func() error {
				// The roomy one comes first, so that a denial has its charge to take back.
				requests := []meter.Request{request(roomy, meter.Charge, 1), request(tight, meter.Charge, 1)}
				requests[0].Limits[meter.Minute] = 1000
				decisions, err := nodes[i%3].TakeAll(t.Context(), requests, r.now())
				passed[i] = err == nil && decisions[0].Allowed && decisions[1].Allowed
				return err
			})
		}
		require.NoError(t, calls.Wait())
		require.Equal(t, 10, len(slices.DeleteFunc(passed, func(ok bool) bool { return !ok })))
		r.share(nodes...)
		for _, n := range nodes {
			require.Equal(t, []int64{10 * (round + 1), 10 * (round + 1)}, n.copyOf(roomy, tight))
		}
	}
}

func TestARefundOrResetThroughAnyReplicaReachesAll(t *testing.T) {
	r := newRig(t)
	nodes := r.startThree()
	account := nodes[0].owned()
	for i, n := range nodes {
		n.chargeEach([]string{account}, 10)
		r.share(nodes...)
		require.EqualValues(t, 7, n.take(account, meter.Refund, 3).Used[meter.Day])
		r.share(nodes...)
		require.True(t, nodes[(i+1)%3].take(account, meter.Charge, 3).Allowed)

		r.second.Add(3600)
		r.share(nodes...)
		require.NoError(t, n.Reset(t.Context(), account))
		used, err := nodes[(i+1)%3].Usage(t.Context(), account)
		require.NoError(t, err)
		require.Zero(t, used)
		r.share(nodes...)
		require.Equal(t, []int64{0}, r.stored(account))
	}
}

func TestASpentAccountIsDeniedWithNoHop(t *testing.T) {
	r := newRig(t)
	owner, other := r.start(), r.start()
	account := owner.owned()
	owner.take(account, meter.Charge, 10)
	r.share(owner, other)
	harness.WaitFor(t, "a denial from the copy", func() bool {
		before := testutil.ToFloat64(other.metrics.forwarded)
		require.Equal(t, int64(60), other.take(account, meter.Charge, 1).Wait)
		return testutil.ToFloat64(other.metrics.forwarded) == before
	})
	owner.take(account, meter.Charge, 1)
	ranking := other.MostDenied(t.Context(), 5)
	require.Len(t, ranking, 1)
	require.GreaterOrEqual(t, ranking[0].Denied, int64(2))
}

func TestAResetIsEnforcedEverywhereWhileTheJournalYields(t *testing.T) {
	r := newRig(t)
	r.configure = func(c *Config) { c.Space = func() etcdspace.Space { return etcdspace.Space{InUse: 1, Quota: 1} } }
	owner, other := r.start(), r.start()
	account := owner.owned()
	owner.take(account, meter.Charge, 10)
	r.share(owner, other)
	require.NoError(t, owner.Reset(t.Context(), account))
	harness.WaitFor(t, "an admission", func() bool { return other.take(account, meter.Charge, 1).Allowed })
}

func TestOneFailedCatchUpDoesNotUnseatAnOwner(t *testing.T) {
	r := newRig(t)
	n := r.startThree()[0]
	harness.WaitFor(t, "the peers' standing", func() bool { return !n.mayOwn(false) })
	expired, cancel := context.WithCancel(t.Context())
	cancel()
	n.claim(expired)
	require.Equal(t, owning, n.view.Load().role)
}

func TestAStandbyAnswerFromBeforeAClaimIsIgnored(t *testing.T) {
	r := newRig(t)
	n, claimant := r.start(), r.start()
	n.peerHeard(n.reachablePeers()[0], &peerv1.Standing{Standby: true})
	require.False(t, n.view.Load().owns(claimant.owned()))
}

func TestALeaverGoesOnAdmittingWhileEtcdIsDown(t *testing.T) {
	r := newRig(t)
	leaver, heir := r.start(), r.start()
	account := leaver.owned()
	leaver.failJournal()
	leaver.take(account, meter.Charge, 1)
	var leaving errgroup.Group
	leaving.Go(func() error { return leaver.Leave(t.Context()) })
	harness.WaitFor(t, "its attempts", func() bool { return leaver.metric("rlsd_journal_write_failures_total") > 5 })
	require.Equal(t, owning, leaver.view.Load().role)
	heir.take(account, meter.Charge, 1)

	leaver.fault.Store(nil)
	require.NoError(t, leaving.Wait())
	require.EqualValues(t, 3, heir.take(account, meter.Charge, 1).Used[meter.Day])
}

func TestAnAddressOnThisHostIsTakenOnlyFromARunThatIsGone(t *testing.T) {
	r := newRig(t)
	holder := r.start()
	r.configure = func(c *Config) { c.Address = holder.config.Address }
	twin := r.newNode()
	twin.secret.Store(holder.secret.Load())
	ctx, cancel := context.WithTimeout(t.Context(), twin.config.PeerTimeout)
	defer cancel()
	require.ErrorContains(t, twin.register(ctx, clientv3.NoLease, true), "give each its own --advertise")

	holder.crash()
	require.False(t, twin.answersAtOwnAddress(t.Context(), holder.self))
	r.start()
}

func TestAnAddressThatAnotherHostHoldsIsRefused(t *testing.T) {
	r := newRig(t)
	n := r.newNode()
	holder, err := record.Encode(&journalv1.Member{Incarnation: "other", Hostname: "elsewhere"})
	require.NoError(t, err)
	r.put(n.memberKey(), holder)
	require.ErrorContains(t, n.register(t.Context(), 0, true), fmt.Sprintf("a replica on elsewhere also advertises %s", n.config.Address))
}
