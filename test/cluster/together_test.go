package cluster_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/rlsd/test/harness"
)

// TestCallsWithSeveralCountersThroughKillsAndRestarts charges an account, an
// address and a route in each call, so that most calls have several owners.
func TestCallsWithSeveralCountersThroughKillsAndRestarts(t *testing.T) {
	t.Parallel()
	const limit = 15
	rules := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(rules, "api.yaml"), fmt.Appendf(nil, `
domain: api
descriptors:
  - {key: address, rate_limit: {unit: day, requests_per_unit: %[1]d}}
  - {key: route, rate_limit: {unit: day, requests_per_unit: %[1]d}}
`, limit), 0o600))
	f := startFleet(t, setup{limits: perDay(limit), peerTimeout: brisk, flags: []string{"--rules", rules}})
	s := &storm{fleet: f, load: f.startLoad(), random: rand.New(rand.NewPCG(*seed, 2)), promise: promise{limit: limit, lag: *journalLag, together: true}}
	faults := []func(victim, other *replica){func(_, _ *replica) { s.load.flow(200) }, s.restart, s.crash, s.swap, s.crash}
	for round := range cmp.Or(*rounds, len(faults)) {
		var picks []func(*rand.Rand) string
		for _, kind := range []string{"", "address=", "route="} {
			picks = append(picks, skewed(names(fmt.Sprint(kind, "round", round), 12)))
		}
		s.load.turnTo(func(random *rand.Rand) string {
			return strings.Join([]string{picks[0](random), picks[1](random), picks[2](random)}, " ")
		})
		s.flow()
		order := s.random.Perm(len(f.replicas))
		faults[round%len(faults)](f.replicas[order[0]], f.replicas[order[1]])
		f.settle()
		s.load.flow(200)
	}

	history := s.load.finish()
	require.NoError(t, s.promise.check(history))
	require.True(t, slices.ContainsFunc(history, func(c call) bool { return c.spared }), "no call was denied by only some of its counters")
	for _, calls := range byAccount(history) {
		require.False(t, !s.promise.metLapse(calls) && slices.ContainsFunc(calls, func(c call) bool { return c.err != nil }), describe(calls))
	}
}

func TestTheCheckerRejectsBadHistoriesOfSeveralCounters(t *testing.T) {
	at := time.UnixMilli
	passed := func(millis int64, used int) call {
		return call{began: at(millis), ended: at(millis + 10), admitted: true, used: used}
	}
	spared := func(millis int64) call { return call{began: at(millis), ended: at(millis + 10), spared: true} }
	denied := func(millis int64) call { return call{began: at(millis), ended: at(millis + 10), used: 2} }
	for name, test := range map[string]struct {
		history []call
		verdict string
	}{
		"another counter's denial costs nothing": {[]call{spared(0), passed(20, 1), passed(40, 2), denied(60)}, ""},
		"its charge denies for an instant":       {[]call{passed(0, 1), spared(20), denied(25), passed(40, 2)}, ""},
		"its charge outlasts it":                 {[]call{passed(0, 1), spared(20), denied(40)}, "under-admission"},
		"it is taken back twice":                 {[]call{passed(0, 1), spared(20), passed(40, 1)}, "over-admission"},
		"three at once":                          {[]call{passed(0, 1), passed(1, 2), passed(2, 2)}, "over-admission"},
	} {
		err := (promise{limit: 2, together: true}).check(test.history)
		if test.verdict == "" {
			require.NoError(t, err, name)
		} else {
			require.ErrorContains(t, err, test.verdict, name)
		}
	}
}

func TestARefundOrLateCostRepeatedThroughAnotherReplicaAppliesOnce(t *testing.T) {
	t.Parallel()
	f := startFleet(t, setup{limits: perDay(10)})
	accounts := names("account", 30)
	f.requireAdmitted(accounts, 8, 8)
	streamDone := func(r *replica, account string, cost uint64, refund bool) {
		request := harness.Request(account)
		request.Descriptors[0].HitsAddend, request.Descriptors[0].IsNegativeHits = wrapperspb.UInt64(cost), refund
		ctx := metadata.AppendToOutgoingContext(t.Context(), "x-rlsd-response", "200 -", "x-request-id", "request of "+account)
		response, err := r.RateLimit().ShouldRateLimit(ctx, request)
		require.NoError(t, err)
		require.Equal(t, rlsv3.RateLimitResponse_OK, response.GetOverallCode())
	}
	for _, r := range f.replicas {
		for _, account := range accounts {
			streamDone(r, account, 3, true)
			streamDone(r, account, 7, false)
		}
		if r == f.replicas[0] {
			f.settle()
			r.kill()
		}
	}
	for _, account := range accounts {
		require.EqualValues(t, 8-3+7, f.replicas[1].usage(t, account).GetUsed().GetDay(), account)
	}
}
