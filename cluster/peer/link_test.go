package peer

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"example.com/rlsd/cluster/journal"
	"example.com/rlsd/cluster/ownership"
	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/internal/timeunit"
)

func TestAForwardIsDecidedAndThenForgotten(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		charge := request(meter.Charge, 4)
		f := r.send(time.Second, charge)()
		require.Equal(t, Decided, f.Outcome)
		require.Equal(t, meter.NewTable(meter.Room{}).Decide(&charge, someSecond), f.Decisions[0])
		r.settle(f, Keep)
		time.Sleep(2 * ownership.TickEvery)
		synctest.Wait()
		require.Empty(t, r.link.window)
		require.Empty(t, r.server.sessions[r.link.name].calls)
	})
}

// That happens when the peer stays frozen until its lease runs out, and then registers again.
func TestANewLinkToTheSamePeerIsAnswered(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.settle(r.send(time.Second, request(meter.Charge, 1))(), Keep)
		r.link.Close()
		link := NewLink(r.link.config)
		var running sync.WaitGroup
		t.Cleanup(running.Wait)
		running.Go(func() { link.Run(t.Context()) })
		r.link = link

		f := r.send(time.Second, request(meter.Charge, 2))()
		require.Equal(t, Decided, f.Outcome)
		require.EqualValues(t, 3, f.Decisions[0].Used[meter.Day])
	})
}

func TestACallWhoseAnswerWasLostInAResetAppliesOnce(t *testing.T) {
	for kind, want := range map[meter.Kind]int64{meter.Charge: 7, meter.ChargeLate: 7, meter.Refund: 3} {
		withRig(t, func(t *testing.T, r *rig) {
			r.settle(r.send(time.Second, request(meter.Charge, 5))(), Keep)
			r.acks.close()
			wait := r.send(time.Second, request(kind, 2))
			synctest.Wait()
			require.Equal(t, want, r.used())
			r.resetConnections()
			r.acks.open()
			f := wait()
			require.Equal(t, Decided, f.Outcome)
			require.Equal(t, want, f.Decisions[0].Used[meter.Day])
			require.Equal(t, want, r.used())
			require.Zero(t, r.lost.Load(), "a reset is not a lost peer")
		})
	}
}

func TestAnExpiredCallIsNeverCharged(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.calls.close()
		began := time.Now()
		short, long := r.send(20*time.Millisecond, request(meter.Refund, 1), request(meter.ChargeOrFill, 50)), r.send(time.Second, request(meter.Charge, 1))
		require.Equal(t, Overloaded, short().Outcome)
		require.Equal(t, 20*time.Millisecond, time.Since(began))
		time.Sleep(100 * time.Millisecond)
		r.calls.open()
		require.Equal(t, Decided, long().Outcome, "one short deadline does not shorten its batch")
		require.EqualValues(t, 1, r.used())
	})
}

func TestAChargeWhoseCallerGaveUpIsTakenBack(t *testing.T) {
	for name, delay := range map[string]func(*rig){
		"its answer was late": func(r *rig) { r.acks.close() },
		"it was still routed": func(r *rig) { r.routeFor.Store(int64(150 * time.Millisecond)) },
	} {
		withRig(t, func(t *testing.T, r *rig) {
			delay(r)
			require.Equal(t, Overloaded, r.send(100*time.Millisecond, request(meter.Charge, 3), request(meter.ChargeLate, 2))().Outcome)
			r.acks.open()
			time.Sleep(200 * time.Millisecond)
			require.Zero(t, r.used(), name)
			require.Zero(t, r.lost.Load(), "a slow peer is not a lost one")
		})
	}
}

func TestASilentPeerIsLostAndTakesBackWhenItReturns(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.acks.close()
		began := time.Now()
		require.Equal(t, Lost, r.send(time.Minute, request(meter.Charge, 3))().Outcome)
		require.Equal(t, timeout, time.Since(began))
		require.Equal(t, Retry, r.send(time.Minute, request(meter.Charge, 1))().Outcome)
		require.EqualValues(t, 3, r.used())

		r.acks.open()
		time.Sleep(time.Second)
		require.Zero(t, r.used())
		require.Equal(t, Decided, r.send(time.Minute, request(meter.Charge, 1))().Outcome)
	})
}

func TestAPeerThatCannotGetToItsPingsIsSlowAndOnlyMuchLaterLost(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.calls.close()
		require.Equal(t, Overloaded, r.send(time.Second, request(meter.Charge, 1))().Outcome)
		require.Less(t, r.link.Silence(), timeout/2)
		require.Equal(t, Lost, r.send(longestBacklog, request(meter.Charge, 1))().Outcome)
	})
}

func TestATakeBackAppliesOnceAndSparesLateCosts(t *testing.T) {
	for _, routeFor := range []time.Duration{0, time.Millisecond} {
		withRig(t, func(t *testing.T, r *rig) {
			r.routeFor.Store(int64(routeFor))
			f := r.send(time.Second, request(meter.ChargeLate, 5), request(meter.Charge, 2))()
			r.acks.close()
			var waiter sync.WaitGroup
			r.link.Settle(f, TakeBackCharges, &waiter)
			synctest.Wait()
			r.resetConnections()
			r.acks.open()
			waiter.Wait()
			require.EqualValues(t, 5, r.used())
			require.True(t, f.settled.Load())
		})
	}
}

// Under any mix of delays, resets and silences, the owner ends with exactly the charges that their callers kept.
func TestTheCountIsWhatCallersKept(t *testing.T) {
	for seed := range uint64(30) {
		withRig(t, func(t *testing.T, r *rig) {
			random := rand.New(rand.NewPCG(seed, 0))
			faults := []func(){
				r.resetConnections, r.calls.open, r.acks.open,
				func() { r.calls.open(); r.calls.close() }, func() { r.acks.open(); r.acks.close() },
				func() { r.routeFor.Store(random.Int64N(2) * int64(30*time.Millisecond)) },
			}
			var kept atomic.Int64
			var callers sync.WaitGroup
			for range 200 {
				if random.IntN(5) == 0 {
					faults[random.IntN(len(faults))]()
				}
				patience, keep := time.Duration(1+random.IntN(600))*time.Millisecond, random.IntN(3) > 0
				callers.Go(func() {
					f := r.send(patience, meter.Request{Key: "acme", Limits: meter.NoLimits(), Cost: 1})()
					if f.Outcome == Decided && keep {
						kept.Add(1)
						r.settle(f, Keep)
					} else if f.Outcome == Decided {
						r.settle(f, TakeBackCharges)
					}
				})
				time.Sleep(time.Duration(random.IntN(4)) * time.Millisecond)
			}
			r.calls.open()
			r.acks.open()
			callers.Wait()
			time.Sleep(5 * time.Second)
			require.Equal(t, kept.Load(), r.used(), "seed %d", seed)
			require.True(t, r.link.closeIfIdle(), "everything is settled")
		})
	}
}

func TestTooManyWaitingCallsAreRefusedAtOnce(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.acks.close()
		for range maxWaiting {
			r.send(time.Minute, request(meter.Look, 1))
		}
		synctest.Wait()
		began := time.Now()
		require.Equal(t, Overloaded, r.send(time.Minute, request(meter.Charge, 1))().Outcome)
		require.LessOrEqual(t, time.Since(began), ownership.TickEvery)
		require.Zero(t, r.used())
	})
}

func TestTheLargestGroupsFitInMessages(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		var waits []func() *Forward
		for range 20 {
			requests := make([]meter.Request, MaxCounters)
			for i := range requests {
				key := meter.AppendRuleKey(nil, meter.RuleID{}, meter.Span{Unit: timeunit.Day}, strings.Repeat("a", meter.MaxAccountBytes), fmt.Sprintf("%250d", i))
				requests[i] = meter.Request{Key: string(key), Limits: meter.RuleLimit(meter.MaxLimit), Kind: meter.Look, Cost: meter.Everything}
			}
			waits = append(waits, r.send(time.Second, requests...))
		}
		for _, wait := range waits {
			require.Equal(t, Decided, wait().Outcome)
		}
	})
}

func TestAClosedLinkStaysUntilItsForwardsAreSettled(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		f := r.send(time.Minute, request(meter.Charge, 1))()
		r.link.Close()
		time.Sleep(time.Second)
		r.settle(f, TakeBackCharges)
		require.Zero(t, r.used())
		time.Sleep(time.Second)
		require.Equal(t, Retry, r.send(time.Minute, request(meter.Charge, 1))().Outcome)
	})
}

func TestAReopenedCounterIsAnnouncedAtOnce(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.server.Reopen(42)
		synctest.Wait()
		require.EqualValues(t, 42, r.reopened.Load())
	})
}

func TestRecordsOfAnySizeAreHandedOffOnce(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		records := []journal.Record{
			{Writer: "caller", Sequence: 7, Value: bytes.Repeat([]byte("x"), 1000<<10)},
			{Writer: "gone", Sequence: 2, Value: []byte("y")},
			{Writer: "caller", Sequence: 8, Value: []byte("z")},
		}
		for _, unwritten := range [][]journal.Record{records[:2], records} {
			caughtUp, err := r.link.HandOff(t.Context(), unwritten)
			require.NoError(t, err)
			require.True(t, caughtUp)
		}
		require.Equal(t, records, r.adopted)
	})
}

func TestAClaimOutlivesAResetButNotARefusal(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.acks.close()
		time.AfterFunc(10*time.Millisecond, func() { r.resetConnections(); r.acks.open() })
		require.NoError(t, r.link.Claim(t.Context(), 1))
		r.refuseClaims = true
		require.Error(t, r.link.Claim(t.Context(), 2))
	})
}

func TestOnlyAPeerWithTheSecretIsServed(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		for _, test := range []struct {
			secret, callee string
			want           codes.Code
		}{{"", "owner", codes.Unauthenticated}, {"wrong", "owner", codes.Unauthenticated}, {"secret", "an earlier run", codes.FailedPrecondition}} {
			self, callee := Identity{"stranger", func() string { return test.secret }, time.Now}, ownership.Member{Run: test.callee}
			ctx, client := self.introduce(t.Context(), callee), r.link.client
			forward, err := client.Forward(ctx)
			require.NoError(t, err)
			_, forwardErr := forward.Recv()
			handOff, err := client.HandOff(ctx)
			require.NoError(t, err)
			_, handOffErr := handOff.CloseAndRecv()
			_, claimErr := client.Claim(ctx, &peerv1.ClaimRequest{})
			_, identifyErr := client.Identify(ctx, &peerv1.IdentifyRequest{})
			_, askErr := client.Ask(ctx, &peerv1.AskRequest{})
			require.False(t, slices.ContainsFunc([]error{askErr, forwardErr, handOffErr, claimErr, identifyErr}, func(err error) bool { return status.Code(err) != test.want }))
		}
		require.True(t, Answers(t.Context(), r.link.config.Self, r.link.config.Peer, r.link.config.DialOptions))
	})
}

func TestAPeerWithAnotherProtocolIsRefusedAndToldWhy(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		ctx := metadata.AppendToOutgoingContext(t.Context(), protocolHeader, "4", secretHeader, "secret", calleeHeader, "owner")
		forward, err := r.link.client.Forward(ctx)
		require.NoError(t, err)
		_, err = forward.Recv()
		require.ErrorContains(t, err, `speaks version 3 of the peer protocol, and not version "4"`)
		_, err = r.link.client.Claim(ctx, &peerv1.ClaimRequest{})
		require.Equal(t, codes.FailedPrecondition, status.Code(err))
	})
}

func TestASlowHeartbeatIsNotAWrongClock(t *testing.T) {
	sent := time.Unix(someSecond, 0)
	lead := func(peerRead, arrived time.Duration) time.Duration {
		message := heartbeatMessage(ownership.Heartbeat{}, &peerv1.Ping{UnixMillis: sent.UnixMilli()}, sent.Add(peerRead))
		return heartbeatFrom(message, sent.Add(arrived)).ClockLead
	}
	require.Zero(t, lead(0, time.Hour))
	require.Zero(t, lead(time.Hour, time.Hour))
	require.Zero(t, lead(-time.Hour, -time.Hour), "both clocks were set back meanwhile")
	require.Equal(t, 59*time.Second, lead(time.Minute, time.Second))
	require.Equal(t, -time.Minute, lead(-time.Minute, time.Second))
}

func BenchmarkForward(b *testing.B) {
	r, look := newRig(b), request(meter.Look, 1)
	b.SetParallelism(64)
	b.ReportAllocs()
	b.RunParallel(func(pb *testing.PB) {
		group := Group{Requests: []meter.Request{look}, Decisions: make([]meter.Decision, 1), Hops: 1, Expiry: time.Now().Add(time.Hour)}
		var waiter sync.WaitGroup
		for pb.Next() {
			f := &Forward{Group: group}
			r.link.Send(f, &waiter)
			if waiter.Wait(); f.Outcome == Decided {
				r.link.Settle(f, Keep, nil)
			}
		}
	})
}
