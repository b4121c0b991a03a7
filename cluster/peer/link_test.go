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
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
)

func TestAForwardIsDecidedAndThenForgotten(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		charge := request(counters.Charge, 4)
		f := r.send(time.Second, charge)()
		require.Equal(t, Decided, f.Result)
		require.Equal(t, counters.NewTable(counters.Config{}).Decide(&charge, someSecond), f.Decisions[0])
		r.link.Keep(f)
		time.Sleep(2 * ownership.TickEvery)
		synctest.Wait()
		require.Empty(t, r.link.window)
		require.Empty(t, r.server.sessions[r.link.name].groups)
	})
}

// That happens when the peer stays frozen until its lease runs out, and then registers again.
func TestANewLinkToTheSamePeerIsAnswered(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.link.Keep(r.send(time.Second, request(counters.Charge, 1))())
		r.link.Close()
		link := NewLink(r.link.config)
		var running sync.WaitGroup
		t.Cleanup(running.Wait)
		running.Go(func() { link.Run(t.Context()) })
		r.link = link

		f := r.send(time.Second, request(counters.Charge, 2))()
		require.Equal(t, Decided, f.Result)
		require.EqualValues(t, 3, f.Decisions[0].Usage[day].Used)
	})
}

func TestACallWhoseAnswerWasLostInAResetAppliesOnce(t *testing.T) {
	for kind, want := range map[counters.Kind]int64{counters.Charge: 7, counters.ChargeLate: 7, counters.Refund: 3} {
		withRig(t, func(t *testing.T, r *rig) {
			r.link.Keep(r.send(time.Second, request(counters.Charge, 5))())
			r.acks.close()
			wait := r.send(time.Second, request(kind, 2))
			synctest.Wait()
			require.Equal(t, want, r.used())
			r.resetConnections()
			r.acks.open()
			f := wait()
			require.Equal(t, Decided, f.Result)
			require.Equal(t, want, f.Decisions[0].Usage[day].Used)
			require.Equal(t, want, r.used())
			require.Zero(t, r.lost.Load(), "a reset is not a lost peer")
		})
	}
}

func TestAnExpiredCallIsNeverCharged(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.calls.close()
		began := time.Now()
		short, long := r.send(20*time.Millisecond, request(counters.Refund, 1), request(counters.ChargeOrFill, 50)), r.send(time.Second, request(counters.Charge, 1))
		require.Equal(t, Overloaded, short().Result)
		require.Equal(t, 20*time.Millisecond, time.Since(began))
		time.Sleep(100 * time.Millisecond)
		r.calls.open()
		require.Equal(t, Decided, long().Result, "one short deadline does not shorten its batch")
		require.EqualValues(t, 1, r.used())
	})
}

func TestAChargeWhoseCallerGaveUpIsUndone(t *testing.T) {
	for name, delay := range map[string]func(*rig){
		"its answer was late": func(r *rig) { r.acks.close() },
		"it was still routed": func(r *rig) { r.routeFor.Store(int64(150 * time.Millisecond)) },
	} {
		withRig(t, func(t *testing.T, r *rig) {
			delay(r)
			require.Equal(t, Overloaded, r.send(100*time.Millisecond, request(counters.Charge, 3), request(counters.ChargeLate, 2))().Result)
			r.acks.open()
			time.Sleep(200 * time.Millisecond)
			require.Zero(t, r.used(), name)
			require.Zero(t, r.lost.Load(), "a slow peer is not a lost one")
		})
	}
}

func TestASilentPeerIsLostAndUndoesWhenItReturns(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.acks.close()
		began := time.Now()
		require.Equal(t, Lost, r.send(time.Minute, request(counters.Charge, 3))().Result)
		require.Equal(t, timeout, time.Since(began))
		require.Equal(t, Retry, r.send(time.Minute, request(counters.Charge, 1))().Result)
		require.EqualValues(t, 3, r.used())

		r.acks.open()
		time.Sleep(time.Second)
		require.Zero(t, r.used())
		require.Equal(t, Decided, r.send(time.Minute, request(counters.Charge, 1))().Result)
	})
}

// A replica that was frozen goes on admitting for up to the timeout less a tick, so no peer may take its counters before that.
func TestAnIdlePeerIsLostNoSoonerThanABusyOne(t *testing.T) {
	for phase := time.Millisecond; phase < idlePingEvery; phase += 10 * time.Millisecond {
		withRig(t, func(t *testing.T, r *rig) {
			time.Sleep(time.Second + phase)
			r.acks.close()
			time.Sleep(timeout - ownership.TickEvery)
			require.Zero(t, r.lost.Load())
			time.Sleep(idlePingEvery)
			require.NotZero(t, r.lost.Load())
		})
	}
}

func TestAPeerThatCannotGetToItsPingsIsSlowAndOnlyMuchLaterLost(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.calls.close()
		require.Equal(t, Overloaded, r.send(time.Second, request(counters.Charge, 1))().Result)
		require.Less(t, r.link.Silence(), timeout/2)
		require.Equal(t, Lost, r.send(LongestBacklog, request(counters.Charge, 1))().Result)
	})
}

func TestAnUndoAppliesOnceAndSparesKeyedLateCosts(t *testing.T) {
	for _, routeFor := range []time.Duration{0, time.Millisecond} {
		withRig(t, func(t *testing.T, r *rig) {
			r.routeFor.Store(int64(routeFor))
			late := request(counters.ChargeLate, 5)
			late.Once = counters.Once{ID: 1, Until: someSecond + 60}
			f := r.send(time.Second, late, request(counters.Charge, 2))()
			r.acks.close()
			var waiter sync.WaitGroup
			r.link.Undo(f, &waiter)
			synctest.Wait()
			r.resetConnections()
			r.acks.open()
			waiter.Wait()
			require.EqualValues(t, 5, r.used())
			require.True(t, f.concluded.Load())
		})
	}
}

// Under any mix of delays, resets and silences, the owner ends with exactly the charges that their callers kept.
func TestTheCountIsWhatCallersKept(t *testing.T) {
	for seed := range uint64(30) {
		withRig(t, func(t *testing.T, r *rig) {
			random := rand.New(rand.NewPCG(seed, 0))
			r.partial = seed%2 == 0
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
					f := r.send(patience, counters.Request{Key: "acme", Cost: 1})()
					if f.Result == Decided && keep {
						kept.Add(1)
						r.link.Keep(f)
					} else if f.Result == Decided {
						r.undo(f)
					}
				})
				time.Sleep(time.Duration(random.IntN(4)) * time.Millisecond)
			}
			r.calls.open()
			r.acks.open()
			callers.Wait()
			time.Sleep(5 * time.Second)
			require.Equal(t, kept.Load(), r.used(), "seed %d", seed)
			require.Zero(t, r.undecided.Load())
			require.True(t, r.link.closeIfIdle(), "everything is concluded")
		})
	}
}

func TestTooManyWaitingCallsAreRefusedAtOnce(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.acks.close()
		for range maxWaiting {
			r.send(time.Minute, request(counters.Look, 1))
		}
		synctest.Wait()
		began := time.Now()
		require.Equal(t, Overloaded, r.send(time.Minute, request(counters.Charge, 1))().Result)
		require.LessOrEqual(t, time.Since(began), ownership.TickEvery)
		require.Zero(t, r.used())
	})
}

func TestTheLargestGroupsFitInMessages(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		var waits []func() *Forward
		for size := 1; size <= MaxCounters; size += 3 {
			waits = append(waits, r.send(time.Second, largestRequests(size)...), r.send(time.Second, largestRequests(MaxCounters)...))
		}
		for _, wait := range waits {
			require.Equal(t, Decided, wait().Result)
		}
	})
}

func largestRequests(count int) []counters.Request {
	requests, billing := make([]counters.Request, count), counters.Billing{Included: -1, Overage: -1, Epoch: -1}
	for i := range requests {
		key := counters.AppendRuleKey(nil, counters.RuleID{}, quota.Day, strings.Repeat("a", counters.MaxAccountBytes), fmt.Sprintf("%250d", i))
		requests[i] = counters.Request{
			Key: string(key), Periods: &quota.Periods{}, Kind: counters.Look, Mode: counters.AnyOf, Cost: quota.Unlimited,
			Receipt: counters.Receipt{Second: -1, Amount: -1, Month: billing, Year: billing}, Once: counters.Once{ID: 1, Until: -1},
		}
		for n := range uint32(counters.MaxLimits) {
			limit := quota.Limit{Meter: fmt.Sprintf("%64d", i), Window: quota.Day.Times(1<<31 + n), Amount: quota.Unlimited, Overage: quota.Unlimited}
			requests[i].Limits = append(requests[i].Limits, limit)
		}
	}
	return requests
}

func TestTheOwnerSoonHearsThatAPartialGroupIsKept(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.partial = true
		older, f := r.send(time.Second, request(counters.Charge, 1))(), r.send(time.Second, request(counters.Charge, 1))()
		r.link.Keep(f)
		time.Sleep(keepDelay)
		synctest.Wait()
		require.EqualValues(t, 1, r.undecided.Load())
		r.undo(older)
		require.Zero(t, r.undecided.Load())
		require.EqualValues(t, 1, r.used())
	})
}

func TestTheChargesOfACallerThatIsGoneStopBeingUndecided(t *testing.T) {
	for name, vanish := range map[string]func(*rig){
		"its connection ends": (*rig).resetConnections,
		"it falls silent":     func(r *rig) { r.calls.close(); time.Sleep(LongestBacklog + time.Second) },
	} {
		withRig(t, func(t *testing.T, r *rig) {
			r.partial = true
			f := r.send(time.Minute, request(counters.Charge, 1))()
			vanish(r)
			synctest.Wait()
			require.Zero(t, r.undecided.Load(), name)
			require.EqualValues(t, 1, r.used())

			r.calls.open()
			r.undo(f)
			time.Sleep(time.Second)
			require.Zero(t, r.used(), "it came back, and its call had been denied")
		})
	}
}

func TestOnlyTheGroupThatNeedsALaterReleaseFails(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		newWindow, newKind, newMeter := request(counters.Charge, 1), request(counters.Kinds, 1), request(counters.Charge, 1)
		newWindow.Limits = quota.Limits{{Window: quota.Concurrent + 1, Amount: 1}}
		newMeter.Key = counters.MeterKey("acme", "", "unheard_of")
		var results []Result
		for _, wait := range []func() *Forward{r.send(time.Second, newWindow), r.send(time.Second, newKind), r.send(time.Second, newMeter)} {
			results = append(results, wait().Result)
		}
		require.Equal(t, []Result{NotUnderstood, NotUnderstood, Decided}, results)
		require.Zero(t, r.used())
	})
}

func TestAClosedLinkStaysUntilItsForwardsAreConcluded(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		f := r.send(time.Minute, request(counters.Charge, 1))()
		r.link.Close()
		time.Sleep(time.Second)
		r.undo(f)
		require.Zero(t, r.used())
		time.Sleep(time.Second)
		require.Equal(t, Retry, r.send(time.Minute, request(counters.Charge, 1))().Result)
	})
}

func TestAClosedLinkDeliversItsLastVerdict(t *testing.T) {
	for name, meanwhile := range map[string]func(*rig){"nothing": func(*rig) {}, "a reset": (*rig).resetConnections} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				r.routeFor.Store(int64(time.Millisecond))
				f := r.send(time.Minute, request(counters.Charge, 1))()
				r.link.Keep(f)
				r.link.Close()
				meanwhile(r)
				time.Sleep(time.Second)
				require.Zero(t, r.server.sessions[r.link.name].routing.Load(), "a routed group still waits for its verdict")
				require.Equal(t, Retry, r.send(time.Minute, request(counters.Charge, 1))().Result)
			})
		})
	}
}

func TestAClosedLinkRepeatsALastVerdictThatAResetHasLost(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.routeFor.Store(int64(time.Millisecond))
		f := r.send(time.Minute, request(counters.Charge, 1))()
		synctest.Wait()
		r.link.Keep(f)
		r.link.Close()
		// The last ping is taken for sending, and never arrives.
		r.link.ping.Store(&peerv1.Ping{})
		require.True(t, r.link.fillBatch(new(peerv1.ForwardRequest)))

		r.acks.close()
		r.resetConnections()
		time.Sleep(ownership.TickEvery + time.Millisecond)
		r.acks.open()
		time.Sleep(time.Second)
		require.Zero(t, r.server.sessions[r.link.name].routing.Load(), "a routed group still waits for its verdict")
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
			{Run: "caller", Sequence: 7, Value: bytes.Repeat([]byte("x"), 1000<<10)},
			{Run: "gone", Sequence: 2, Value: []byte("y")},
			{Run: "caller", Sequence: 8, Value: []byte("z")},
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
	r, look := newRig(b), request(counters.Look, 1)
	b.SetParallelism(64)
	b.ReportAllocs()
	b.RunParallel(func(pb *testing.PB) {
		group := Group{Requests: []counters.Request{look}, Decisions: make([]counters.Decision, 1), Hops: 1, Expiry: time.Now().Add(time.Hour)}
		var waiter sync.WaitGroup
		for pb.Next() {
			f := &Forward{Group: group}
			r.link.Send(f, &waiter)
			waiter.Wait()
			if f.Result == Decided {
				r.link.Keep(f)
			}
		}
	})
}
