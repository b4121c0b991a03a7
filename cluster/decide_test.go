package cluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"example.com/rlsd/cluster/peer"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/etcdspace"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/test/harness"
)

const forwarded = "rlsd_forwarded_calls_total"

func TestCountersOfSeveralOwnersAreChargedTogetherOrNotAtAll(t *testing.T) {
	r := newRig(t)
	nodes := r.startThree()
	roomy, tight := nodes[0].owned(), nodes[1].owned()
	for round := range int64(10) {
		r.second.Add(60)
		var passed atomic.Int64
		var calls errgroup.Group
		for i := range 60 {
			calls.Go(func() error {
				call := counters.Call{Requests: []counters.Request{request(roomy, counters.Charge, 1), request(tight, counters.Charge, 1)}}
				call.Requests[0].Limits[0].Amount = 1000
				if nodes[i%3].Decide(t.Context(), &call, r.now()) == nil && !call.Denied {
					passed.Add(1)
				}
				return call.Err
			})
		}
		require.NoError(t, calls.Wait())
		require.EqualValues(t, 10, passed.Load())
		r.share(nodes...)
		for _, n := range nodes {
			require.Equal(t, []int64{10 * (round + 1), 10 * (round + 1)}, n.copyOf(roomy, tight))
		}
	}
}

// One table that decides each call whole is the twin of three replicas.
func TestThreeReplicasDecideAsOneTableWould(t *testing.T) {
	r := newRig(t)
	nodes, random := r.startThree(), rand.New(rand.NewPCG(1, 0))
	twin, accounts := counters.NewTable(counters.Config{}), names(12)
	randomCall := func() *counters.Call {
		call := &counters.Call{}
		for _, i := range random.Perm(len(accounts))[:1+random.IntN(4)] {
			next := request(accounts[i], counters.Charge, 1+random.Int64N(3))
			switch random.IntN(12) {
			case 0:
				next.Kind = counters.Look
			case 1:
				next.Kind = counters.ChargeLate
			case 2:
				next.Mode = counters.Shadow
			case 3, 4, 5:
				next.Mode = counters.AnyOf
			}
			call.Requests = append(call.Requests, next)
		}
		return call
	}
	for step := range 600 {
		if step%12 == 0 {
			r.second.Add(60)
		}
		call, n := randomCall(), nodes[random.IntN(3)]
		awaitVerdicts(nodes...)
		require.NoError(t, n.Decide(t.Context(), call, r.now()))
		want := make([]counters.Decision, len(call.Requests))
		require.Equal(t, !twin.DecideGroup(call.Requests, want, r.second.Load(), true), call.Denied, "step %d", step)
		require.Equal(t, want, call.Decisions, "step %d", step)
	}
}

func TestADeniedCallCostsTheRestOfItsBatchNothing(t *testing.T) {
	r := newRig(t)
	nodes := r.startThree()
	shared, tight := nodes[1].owned(), nodes[2].owned()
	// The first call is denied by one owner, while the other holds all the quota that the rest need.
	calls := []*counters.Call{{Requests: []counters.Request{request(shared, counters.Charge, 10), request(tight, counters.Charge, 11)}}}
	for range 12 {
		calls = append(calls, &counters.Call{Requests: []counters.Request{request(shared, counters.Charge, 1)}})
	}
	nodes[0].DecideBatch(t.Context(), calls, r.now())
	for i, call := range calls {
		require.NoError(t, call.Err)
		require.Equal(t, i == 0 || i > 10, call.Denied, i)
		require.EqualValues(t, min(i, 10), call.Decisions[0].Usage[day].Used, i)
	}
}

func TestACallWithMoreCountersThanAMessageHoldsIsStillAllOrNothing(t *testing.T) {
	r := newRig(t)
	nodes, accounts := r.startThree(), names(8*peer.MaxCounters)
	for _, lastCost := range []int64{11, 1} {
		var call counters.Call
		for _, account := range accounts {
			call.Requests = append(call.Requests, request(account, counters.Charge, 1))
		}
		call.Requests[len(accounts)-1].Cost = lastCost
		require.NoError(t, nodes[0].Decide(t.Context(), &call, r.now()))
		require.Equal(t, lastCost == 11, call.Denied)
	}
	r.share(nodes...)
	require.Equal(t, each(accounts, 1), r.stored(accounts...))
}

func TestARepeatedRefundOrLateCostAppliesOnceEvenAfterItsOwnerIsLost(t *testing.T) {
	r := newRig(t)
	nodes := r.startThree()
	account := nodes[0].owned()
	nodes[0].take(account, counters.Charge, 10)
	sendAll := func(through []*node) {
		var calls errgroup.Group
		for i := range 10 {
			for _, n := range through {
				calls.Go(func() error {
					call := counters.Call{Requests: []counters.Request{request(account, []counters.Kind{counters.Refund, counters.ChargeLate}[i%2], int64(1+2*(i%2)))}}
					call.Requests[0].Once = r.once(i + 1)
					if n.Decide(t.Context(), &call, r.now()) == nil && call.Denied {
						t.Error("a repeat was denied")
					}
					return call.Err
				})
			}
		}
		require.NoError(t, calls.Wait())
		r.share(through...)
		require.Equal(t, []int64{10 - 5 + 5*3}, through[0].copyOf(account))
	}
	sendAll(nodes)
	nodes[0].crash()
	sendAll(nodes[1:])
}

func TestASlowOwnerIsWaitedForAndThenRefusedUncounted(t *testing.T) {
	r := newRig(t)
	nodes := r.startThree()
	slow, quick := nodes[0].owned(), nodes[1].owned()
	nodes[0].holdCalls()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	call := counters.Call{Requests: []counters.Request{request(slow, counters.Charge, 1), request(quick, counters.Charge, 1)}}
	require.Contains(t, []error{counters.ErrOverloaded, context.DeadlineExceeded}, nodes[2].Decide(ctx, &call, r.now()))
	harness.WaitFor(t, "the charge to be undone", func() bool { return nodes[1].copyOf(quick)[0] == 0 })
	r.share(nodes...)
	require.Equal(t, []int64{0, 0}, r.stored(slow, quick))
	require.Zero(t, nodes[2].metric("rlsd_ownerless_decisions_total"))
}

func TestACallThatAnOwnerDoesNotUnderstandSaysSoAndChargesNothing(t *testing.T) {
	r := newRig(t)
	entry, owner := r.start(), r.start()
	call := callOf(request(entry.owned(), counters.Charge, 1), request(owner.owned(), counters.Charge, 1))
	call.Requests[1].Limits = quota.Limits{{Window: quota.Concurrent + 1, Amount: 1}}
	require.ErrorIs(t, entry.Decide(t.Context(), call, r.now()), counters.ErrUnavailable)
	require.ErrorContains(t, call.Err, "finish the upgrade")
	require.Equal(t, []int64{0}, entry.copyOf(entry.owned()))
}

func TestACallWhoseClientHasGoneChargesNothing(t *testing.T) {
	r := newRig(t)
	owner, other := r.start(), r.start()
	account := owner.owned()
	ctx, cancel := context.WithCancel(t.Context())
	round, call := other.newRound(ctx, 1), &counters.Call{Requests: []counters.Request{request(account, counters.Charge, 1)}, Decisions: make([]counters.Decision, 1)}
	round.add(call, false, r.second.Load())
	cancel()
	round.finish()
	require.ErrorIs(t, call.Err, context.Canceled)
	require.ErrorIs(t, owner.Decide(ctx, call, r.now()), context.Canceled)
	require.Equal(t, []int64{0}, owner.copyOf(account))
}

func TestARefundWithAKeyAppliesOnceThoughItsClientHasGone(t *testing.T) {
	r := newRig(t)
	nodes := r.startThree()
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	for _, owner := range nodes[:2] {
		account := owner.owned()
		owner.take(account, counters.Charge, 10)
		refund := func(id int) *counters.Call {
			call := callOf(request(account, counters.Refund, 3))
			call.Requests[0].Once = r.once(id)
			return call
		}
		for _, ctx := range []context.Context{gone, t.Context()} {
			require.NoError(t, nodes[0].Decide(ctx, refund(1), r.now()))
			batch := []*counters.Call{refund(2), {Requests: []counters.Request{request(account, counters.Charge, 1)}}}
			nodes[0].DecideBatch(ctx, batch, r.now())
			require.NoError(t, batch[0].Err)
			require.Equal(t, ctx.Err(), batch[1].Err)
		}
		require.Equal(t, []int64{10 - 3 - 3 + 1}, owner.copyOf(account))
	}
}

func TestARefundOrResetThroughAnyReplicaReachesAll(t *testing.T) {
	r := newRig(t)
	nodes := r.startThree()
	account := nodes[0].owned()
	for i, n := range nodes {
		n.chargeEach([]string{account}, 10)
		r.share(nodes...)
		require.EqualValues(t, 7, n.take(account, counters.Refund, 3).Usage[day].Used)
		require.True(t, n.take(account, counters.Charge, 3).Allowed, "its own copy does not deny")

		r.second.Add(3600)
		r.share(nodes...)
		n.take(account, counters.Reset, 0)
		require.Zero(t, nodes[(i+1)%3].take(account, counters.Look, 1).Usage[day].Used)
		r.share(nodes...)
		require.Equal(t, []int64{0}, r.stored(account))
	}
}

func TestAFloodOnASpentCounterIsDeniedWithNoHop(t *testing.T) {
	r := newRig(t)
	nodes := r.startThree()
	spent, roomy, entry := nodes[0].owned(), nodes[1].owned(), nodes[2]
	nodes[0].take(spent, counters.Charge, 10)
	r.share(nodes...)
	harness.WaitFor(t, "a denial from the copy", func() bool {
		before, call := entry.metric(forwarded), counters.Call{Requests: []counters.Request{request(roomy, counters.Charge, 1), request(spent, counters.Charge, 1)}}
		require.NoError(t, entry.Decide(t.Context(), &call, r.now()))
		require.True(t, call.Denied && call.Decisions[0].Allowed)
		require.EqualValues(t, 60, call.Decisions[1].Wait)
		return entry.metric(forwarded) == before
	})
	require.Equal(t, []int64{0}, nodes[1].copyOf(roomy))
}

func TestAResetIsEnforcedEverywhereWhileTheJournalYields(t *testing.T) {
	r := newRig(t)
	r.configure = func(c *Config) { c.Space = func() etcdspace.Space { return etcdspace.Space{InUse: 1, Quota: 1} } }
	owner, other := r.start(), r.start()
	account := owner.owned()
	owner.take(account, counters.Charge, 10)
	r.share(owner, other)
	for range floodDenials {
		require.False(t, other.take(account, counters.Charge, 1).Allowed)
	}
	owner.take(account, counters.Reset, 0)
	require.True(t, other.take(account, counters.Charge, 1).Allowed)
}

func TestAnOwnersOwnDecisionAllocatesNothing(t *testing.T) {
	n := newSerialRig(t).start()
	call, now := counters.Call{Requests: []counters.Request{{Key: "acme", Limits: noLimits(), Cost: 1}}}, n.rig.now()
	require.Zero(t, testing.AllocsPerRun(1000, func() { _ = n.Decide(t.Context(), &call, now) }))
	require.Equal(t, []int64{1001}, n.copyOf("acme"))
}

// BenchmarkDecide has 128 calls in flight for each core, through three replicas in one process.
func BenchmarkDecide(b *testing.B) {
	r := newSerialRig(b)
	nodes, accounts := r.startThree(), names(10_000)
	for _, shape := range []struct{ calls, counters int }{{1, 1}, {1, 3}, {100, 1}} {
		b.Run(fmt.Sprintf("calls=%d/counters=%d", shape.calls, shape.counters), func(b *testing.B) {
			b.ReportAllocs()
			b.SetParallelism(128)
			b.RunParallel(func(pb *testing.PB) {
				n, calls := nodes[rand.IntN(3)], make([]*counters.Call, shape.calls)
				for i := range calls {
					calls[i] = &counters.Call{Requests: slices.Repeat([]counters.Request{{Limits: noLimits(), Cost: 1}}, shape.counters)}
				}
				for pb.Next() {
					for _, call := range calls {
						for i := range call.Requests {
							call.Requests[i].Key = accounts[rand.IntN(len(accounts))]
						}
					}
					n.DecideBatch(b.Context(), calls, r.now())
					if calls[0].Err != nil {
						b.Error(calls[0].Err)
					}
				}
			})
		})
	}
}

func TestALongerPeerTimeoutDelaysDecisionsFromTheCopy(t *testing.T) {
	for peerTimeout, silence := range map[time.Duration]time.Duration{
		DefaultPeerTimeout: 300 * time.Millisecond,
		2 * time.Second:    1500 * time.Millisecond,
		time.Hour:          2 * time.Second,
	} {
		require.Equal(t, silence, silenceOfLostOwner(peerTimeout), "with a peer timeout of %s", peerTimeout)
	}
}
