package cluster_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"example.com/rlsd/cluster"
	"example.com/rlsd/test/harness"
)

const (
	overloadLimit    = 100
	overloadInFlight = 24_000
)

// tally is what the clients of one account saw.
type tally struct {
	admitted, denied atomic.Int64
	// refused calls were told that nothing was counted. Unanswered ones may have been.
	refused, unanswered atomic.Int64
}

// flood keeps that many calls in flight over all the replicas, each with a deadline of 1 s, while goOn says so.
func (f *fleet) flood(accounts []string, inFlight int, goOn func(answered int64) bool) []tally {
	const callsPerConnection = 1000
	var clients []rlsv3.RateLimitServiceClient
	for i := range max(inFlight/callsPerConnection, len(f.replicas)) {
		conn, err := grpc.NewClient(f.replicas[i%len(f.replicas)].Address, grpc.WithTransportCredentials(insecure.NewCredentials()))
		require.NoError(f.t, err)
		defer conn.Close()
		clients = append(clients, rlsv3.NewRateLimitServiceClient(conn))
	}
	tallies := make([]tally, len(accounts))
	var answered atomic.Int64
	var callers sync.WaitGroup
	for caller := range inFlight {
		callers.Go(func() {
			for random := rand.New(rand.NewPCG(*seed, uint64(caller))); goOn(answered.Load()); {
				i := random.IntN(len(accounts))
				ctx, cancel := context.WithTimeout(f.t.Context(), time.Second)
				response, err := clients[caller%len(clients)].ShouldRateLimit(ctx, harness.Request(accounts[i]))
				cancel()
				switch seen := &tallies[i]; {
				case status.Code(err) == codes.ResourceExhausted:
					seen.refused.Add(1)
				case err != nil:
					seen.unanswered.Add(1)
				case response.GetOverallCode() == rlsv3.RateLimitResponse_OK:
					seen.admitted.Add(1)
					answered.Add(1)
				default:
					seen.denied.Add(1)
					answered.Add(1)
				}
			}
		})
	}
	callers.Wait()
	return tallies
}

func lasting(duration time.Duration) func(int64) bool {
	end := time.Now().Add(duration)
	return func(int64) bool { return time.Now().Before(end) }
}

// requireFair checks each account's count against what its clients saw, and returns the totals.
func (f *fleet) requireFair(accounts []string, tallies []tally) (total *tally) {
	f.settle()
	total = &tally{}
	var charged int64
	for i, account := range accounts {
		seen, used := &tallies[i], f.replicas[0].usage(f.t, account).GetUsed().GetDay()
		require.LessOrEqual(f.t, used, int64(overloadLimit), "%s was charged over its limit", account)
		require.GreaterOrEqual(f.t, used, seen.admitted.Load(), "%s was admitted uncounted", account)
		require.LessOrEqual(f.t, used, seen.admitted.Load()+seen.unanswered.Load(), "%s was charged twice, or for a refused call", account)
		charged += used
		total.admitted.Add(seen.admitted.Load())
		total.denied.Add(seen.denied.Load())
		total.refused.Add(seen.refused.Load())
		total.unanswered.Add(seen.unanswered.Load())
	}
	f.t.Logf("%d admitted, %d charged, %d denied, %d refused, %d unanswered",
		total.admitted.Load(), charged, total.denied.Load(), total.refused.Load(), total.unanswered.Load())
	for _, r := range f.replicas {
		process, err := procfs.NewProc(r.PID())
		require.NoError(f.t, err)
		memory, err := process.NewStatus()
		require.NoError(f.t, err)
		f.t.Logf("%s peaked at %d MB", r.Address, memory.VmHWM/1e6)
		require.Less(f.t, memory.VmHWM, uint64(600e6))
	}
	return total
}

func TestOverloadAdmitsNothingOverTheLimitAndChargesNothingTwice(t *testing.T) {
	f := startFleet(t, setup{limits: perDay(overloadLimit)}) // not in parallel: it takes every core
	// Few enough accounts that they reach their limits even on a slow machine.
	accounts, long, short := names("account", 100), lasting(time.Minute), lasting(3*time.Second)
	tallies := f.flood(accounts, overloadInFlight, func(answered int64) bool { return short(0) || answered < 15_000 && long(0) })
	require.Positive(t, f.requireFair(accounts, tallies).admitted.Load())
	require.Zero(t, f.total("rlsd_ownerless_decisions_total"))
}

// TestMeasureOverload has the default peer timeout, and compares the rate of answers with that of a light load.
func TestMeasureOverload(t *testing.T) {
	if !*measure {
		t.Skip("a measurement; run it with -measure")
	}
	const duration = 8 * time.Second
	f := startFleet(t, setup{limits: perDay(overloadLimit), peerTimeout: cluster.DefaultPeerTimeout})
	for _, inFlight := range []int{768, overloadInFlight} {
		accounts := names(fmt.Sprint("account-", inFlight), 1000)
		total := f.requireFair(accounts, f.flood(accounts, inFlight, lasting(duration)))
		t.Logf("%d in flight: %.0f answers a second", inFlight, float64(total.admitted.Load()+total.denied.Load())/duration.Seconds())
	}
}
