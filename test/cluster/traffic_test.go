package cluster_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"example.com/rlsd/test/harness"
)

// ask makes one call, and notes what its client saw.
func (r *replica) ask(account string) call { return r.askTogether(account)[0] }

// askTogether makes one call for several counters, and notes what its client saw
// of each. A counter is named by an account's id, or as a rule's key=value.
func (r *replica) askTogether(counters ...string) []call {
	request := &rlsv3.RateLimitRequest{Domain: "api"}
	for _, counter := range counters {
		descriptor := harness.Request(counter).Descriptors[0]
		if key, value, isRule := strings.Cut(counter, "="); isRule {
			descriptor.Entries[0].Key, descriptor.Entries[0].Value = key, value
		}
		request.Descriptors = append(request.Descriptors, descriptor)
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	began := time.Now()
	response, err := r.RateLimit().ShouldRateLimit(ctx, request, grpc.WaitForReady(false))
	calls := slices.Repeat([]call{{began: began, ended: time.Now(), err: err}}, len(counters))
	for i := range calls {
		c := &calls[i]
		c.account = counters[i]
		if err == nil {
			status := response.GetStatuses()[i]
			c.admitted = response.GetOverallCode() == rlsv3.RateLimitResponse_OK
			c.used = int(status.GetCurrentLimit().GetRequestsPerUnit() - status.GetLimitRemaining())
			c.spared = !c.admitted && status.GetCode() == rlsv3.RateLimitResponse_OK
		}
	}
	// Some counter must answer for a denial.
	if !slices.ContainsFunc(calls, func(c call) bool { return !c.spared }) {
		calls[0].spared = false
	}
	return calls
}

// skewed makes some accounts far busier than others, so that at any moment of a
// test some are spent, some are reaching their limit, and some never will.
func skewed(accounts []string) func(*rand.Rand) string {
	return func(random *rand.Rand) string {
		return accounts[int(float64(len(accounts))*math.Pow(random.Float64(), 3))]
	}
}

// traffic is a steady stream of calls to the serving replicas. A slow answer
// does not hold back the next call.
type traffic struct {
	fleet *fleet
	stop  func()

	mu      sync.Mutex
	pick    func(*rand.Rand) string
	history []call
}

func (f *fleet) startTraffic(every time.Duration, pick func(*rand.Rand) string) *traffic {
	ctx, cancel := context.WithCancel(f.t.Context())
	var calls sync.WaitGroup
	load := &traffic{fleet: f, pick: pick, stop: func() { cancel(); calls.Wait() }}
	replicas, random := slices.Clone(f.replicas), rand.New(rand.NewPCG(*seed, 0))
	calls.Go(func() {
		ticker := time.NewTicker(every)
		defer ticker.Stop()
		for ; ctx.Err() == nil; <-ticker.C {
			r := replicas[random.IntN(len(replicas))]
			r.inFlight.Add(1)
			if !r.serving.Load() {
				r.inFlight.Add(-1)
				continue
			}
			load.mu.Lock()
			counters := strings.Fields(load.pick(random))
			load.mu.Unlock()
			calls.Go(func() {
				defer r.inFlight.Add(-1)
				seen := r.askTogether(counters...)
				load.mu.Lock()
				defer load.mu.Unlock()
				load.history = append(load.history, seen...)
			})
		}
	})
	return load
}

// startLoad is light traffic on accounts that suit a limit of some tens.
func (f *fleet) startLoad() *traffic {
	return f.startTraffic(5*time.Millisecond, skewed(names("busy", 40)))
}

func (load *traffic) turnTo(pick func(*rand.Rand) string) {
	load.mu.Lock()
	defer load.mu.Unlock()
	load.pick = pick
}

func (load *traffic) answered() int {
	load.mu.Lock()
	defer load.mu.Unlock()
	return len(load.history)
}

// flow waits for n more calls.
func (load *traffic) flow(n int) {
	target := load.answered() + n
	harness.WaitFor(load.fleet.t, "traffic", func() bool { return load.answered() >= target })
}

// finish ends the traffic and restarts every replica at once, so that what they
// know comes from etcd alone. One more call for each account then shows any hit
// that was lost or counted twice.
func (load *traffic) finish() []call {
	f := load.fleet
	load.stop()
	f.stop(f.serving()...)
	f.start(f.replicas...)
	f.settle()
	for account := range byAccount(load.history) {
		load.history = append(load.history, f.replicas[0].ask(account))
	}
	return load.history
}

// requireExact finishes, and expects the answers of one counter that never failed.
func (load *traffic) requireExact(limit int) {
	t, history := load.fleet.t, load.finish()
	t.Helper()
	for _, c := range history {
		require.NoError(t, c.err)
	}
	require.NoError(t, promise{limit: limit}.check(history))
	require.True(t, slices.ContainsFunc(history, func(c call) bool { return !c.admitted }), "no account reached its limit")
}
