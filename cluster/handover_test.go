package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"example.com/rlsd/cluster/peer"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
)

func TestAHandoverWaitsForVerdicts(t *testing.T) {
	for _, event := range []string{"join", "leave"} {
		t.Run(event, func(t *testing.T) {
			r := newRig(t)
			nodes := r.startThree()
			giver, accounts := nodes[0], slices.DeleteFunc(names(200), func(account string) bool { return !nodes[0].Owns(account) })
			requests := []counters.Request{daily(nodes[1].owned(), 10, 11)}
			for _, account := range accounts {
				requests = append(requests, daily(account, 10, 10))
			}
			deny := nodes[2].leaveUndecided(requests...)

			// The verdict comes well after the handover has begun, so that one which did not wait would be over.
			var verdict sync.WaitGroup
			defer verdict.Wait()
			verdict.Go(func() {
				for !slices.ContainsFunc(accounts, func(account string) bool { return !giver.Owns(account) }) && t.Context().Err() == nil {
					time.Sleep(time.Millisecond)
				}
				time.Sleep(200 * time.Millisecond)
				deny()
			})
			taker := nodes[1]
			if event == "join" {
				taker = r.start()
			} else {
				require.NoError(t, giver.Leave(t.Context()))
				require.NoError(t, taker.mirror.Sync(t.Context()))
			}
			moved := slices.DeleteFunc(slices.Clone(accounts), giver.Owns)
			require.NotEmpty(t, moved)
			require.Equal(t, each(moved, 0), taker.copyOf(moved...))
		})
	}
}

// The handover waits for the calls' verdicts, so a round that waited for the handover with its charges in place would run out of time.
func TestCallsWithSeveralOwnersPassThroughHandovers(t *testing.T) {
	accounts := names(24)
	requests := func(accounts []string, kind counters.Kind) (requests []counters.Request) {
		for _, account := range accounts {
			requests = append(requests, counters.Request{Key: account, Limits: noLimits(), Kind: kind, Cost: 1})
		}
		return requests
	}
	var mixedBatch [][]counters.Request
	for three := range slices.Chunk(accounts, 3) {
		mixedBatch = append(mixedBatch, requests(three[:2], counters.Charge), requests(three[2:], counters.Charge))
	}
	for name, batch := range map[string][][]counters.Request{
		"one call":     {requests(accounts, counters.Charge)},
		"a batch":      mixedBatch,
		"with refunds": {append(requests(accounts[:12], counters.Charge), requests(accounts[12:], counters.Refund)...)},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.configure = func(c *Config) { c.PeerTimeout = 5 * time.Minute }
			nodes := r.startThree()
			const usedBefore = 1_000_000
			for _, account := range accounts {
				require.NoError(t, nodes[0].Decide(t.Context(), callOf(daily(account, quota.Unlimited, usedBefore)), r.now()))
			}

			stop := r.flood(batch, nodes[0], nodes[1])
			for range 3 {
				nodes = append(nodes, r.start())
				require.NoError(t, nodes[len(nodes)-2].Leave(t.Context()))
			}
			sent := stop()
			r.share(nodes...)
			for _, request := range slices.Concat(batch...) {
				want := usedBefore + sent
				if request.Kind == counters.Refund {
					want = usedBefore - sent
				}
				require.Equal(t, []int64{want}, nodes[0].copyOf(request.Key), request.Key)
			}
		})
	}
}

// flood sends a batch over and over, with new idempotency keys for its charges. stop returns how often it was sent.
func (r *rig) flood(batch [][]counters.Request, callers ...*node) (stop func() int64) {
	var sent atomic.Int64
	var done atomic.Bool
	var senders errgroup.Group
	send := func(caller *node) (err error) {
		once := r.once(int(sent.Add(1)))
		var calls []*counters.Call
		for _, requests := range batch {
			call := callOf(slices.Clone(requests)...)
			for i, request := range requests {
				if request.Kind.Charges() {
					call.Requests[i].Once = once
				}
			}
			calls = append(calls, call)
		}
		ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
		defer cancel()
		caller.DecideBatch(ctx, calls, r.now())
		for _, call := range calls {
			err = errors.Join(err, call.Err)
		}
		return err
	}
	for i := range 8 {
		senders.Go(func() (err error) {
			for err == nil && !done.Load() {
				err = send(callers[i%len(callers)])
			}
			return err
		})
	}
	return func() int64 {
		done.Store(true)
		require.NoError(r.t, senders.Wait())
		return sent.Load()
	}
}

func TestAChargeStaysOnceAHandoverHasGivenUpOnItsVerdict(t *testing.T) {
	for name, id := range map[string]int{"with an idempotency key": 1, "without": 0} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.boundsVerdictWait = true
			r.configure = func(c *Config) { c.PeerTimeout = time.Hour }
			nodes := r.startThree()
			moving, held := nodes[0].owned(), nodes[1].owned()
			call := callOf(daily(moving, 1, 1), daily(held, 1, 1))
			call.Requests[0].Once, call.Decisions = r.once(id), make([]counters.Decision, 2)

			// The caller stalls after one owner has charged the call, and the other has sent it back.
			release := nodes[1].holdCalls()
			round := nodes[2].newRound(t.Context(), len(call.Requests))
			round.add(call, false, r.second.Load())
			round.waiting.Wait()
			release()
			require.NoError(t, nodes[0].Leave(t.Context()))
			r.share(nodes...)

			round.finish()
			require.NoError(t, call.Err)
			require.False(t, call.Denied)
			r.share(nodes...)
			require.Equal(t, []int64{1, 1}, nodes[1].copyOf(moving, held))
		})
	}
}

func TestABlockedCallFailsOnceAHandoverHasGivenUpOnItsVerdict(t *testing.T) {
	r := newRig(t)
	r.boundsVerdictWait = true
	r.configure = func(c *Config) { c.PeerTimeout = time.Hour }
	nodes := r.startThree()
	moving, held := nodes[0].owned(), nodes[1].owned()
	deny := nodes[2].leaveUndecided(daily(held, 1, 1), daily(nodes[2].owned(), 1, 2))
	call := callOf(daily(moving, 1, 1), daily(held, 1, 1))
	call.Requests[0].Once, call.Decisions = r.once(1), make([]counters.Decision, 2)

	// The caller stalls after one owner has charged the call, and the other has found it blocked.
	round := nodes[2].newRound(t.Context(), len(call.Requests))
	round.add(call, false, r.second.Load())
	round.waiting.Wait()
	require.NoError(t, nodes[0].Leave(t.Context()))
	r.share(nodes...)
	deny()

	round.finish()
	require.ErrorIs(t, call.Err, counters.ErrOverloaded)
	r.share(nodes...)
	require.Equal(t, []int64{0, 0}, nodes[1].copyOf(moving, held))
}

func TestACallThatFailsWhileItWaitsForAHandoverShowsNoCharge(t *testing.T) {
	r := newRig(t)
	nodes := r.startThree()
	free, held := nodes[0].owned(), nodes[1].owned()
	defer nodes[1].holdCalls()()
	call := callOf(daily(free, 1, 1), daily(held, 1, 1))
	call.Decisions = make([]counters.Decision, 2)
	round := nodes[2].newRound(t.Context(), len(call.Requests))
	round.add(call, false, r.second.Load())
	round.expiry = time.Now()
	round.finish()
	require.ErrorIs(t, call.Err, counters.ErrOverloaded)
	require.False(t, call.Decisions[0].Charged)
}

func TestAGroupIsNotSentBackOnceOneOfItsRefundsHasApplied(t *testing.T) {
	r := newRig(t)
	nodes := r.startThree()
	free, held := nodes[0].owned(), nodes[1].owned()
	defer nodes[1].holdCalls()()
	result, _ := forPeers{nodes[0].Cluster}.Route(&peer.Group{
		Requests:  []counters.Request{request(free, counters.Refund, 1), request(held, counters.Refund, 1)},
		Decisions: make([]counters.Decision, 2), Hops: 1, Expiry: time.Now().Add(time.Minute),
	})
	require.Equal(t, peer.Lost, result)
}
