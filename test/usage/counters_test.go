package usage_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/test/harness"
)

// flood charges so many new ids the same cost each, many to a call.
func (f *fleet) flood(prefix string, ids int, cost uint32) {
	const perCall = 250
	var calls errgroup.Group
	calls.SetLimit(2)
	for first := 0; first < ids; first += perCall {
		calls.Go(func() error {
			request := harness.Request("")
			request.HitsAddend, request.Descriptors = cost, []*ratelimitv3.RateLimitDescriptor{}
			for i := first; i < min(first+perCall, ids); i++ {
				request.Descriptors = append(request.Descriptors, harness.Request(fmt.Sprint(prefix, i)).Descriptors...)
			}
			_, err := f.replicas[0].RateLimit().ShouldRateLimit(f.t.Context(), request)
			return err
		})
	}
	require.NoError(f.t, calls.Wait())
}

func TestAFloodOfIDsLocksNobodyOutAndFreesNobody(t *testing.T) {
	f := startFleet(t, 2, "2031-03-10 12:00:00", "--max-unregistered", "50")
	f.replicas[0].Run(t, "plan", "set", "launch", "--minute", "10", "--hour", "10", "--day", "10")
	f.replicas[1].Run(t, "account", "subscribe", "customer", "listings", "launch")
	require.Equal(t, []int{10, 1}, []int{f.hit("spent", 12), f.hit("customer", 1)})
	const ids = 30_000
	f.flood("one-off-", ids, 1)

	require.Positive(t, f.replicas[0].Metric(t, "rlsd_counters_forgotten_total", "kind=account"))
	long := strings.Repeat("x", 300)
	for _, newcomer := range []string{"newcomer", long + "a", long + "b"} {
		require.Equal(t, 10, f.hit(newcomer, 12))
	}
	for _, r := range f.replicas {
		require.Less(t, r.Metric(t, "rlsd_counters"), ids/3.0)
		r.Stop(t)
	}
	f.replicas[0].Start(t)
	require.Equal(t, []int{0, 9, 10}, []int{f.hit("spent", 1), f.hit("customer", 12), f.hit("after-the-restart", 12)})
}

func TestAClockThatRanAheadLocksOutForAMinuteAtMostAndKeepsTheHour(t *testing.T) {
	f := startFleet(t, 1, "2031-03-10 12:00:00")
	r := f.replicas[0]
	r.Run(t, "plan", "set", "launch", "--minute", "10", "--hour", "25", "--day", "1000")
	require.Equal(t, 10, f.hit("acme-0", 10))

	f.clock.Jump(t, 2*time.Hour)
	f.flood("acme-", 1, 10)
	f.setClock("2031-03-10 12:02:00")
	f.clock.Jump(t, 0)
	require.Zero(t, f.hit("acme-0", 2))
	harness.WaitFor(t, "the hour's usage to be back", func() bool {
		usage, err := r.Admin().GetUsage(t.Context(), &adminv1.GetUsageRequest{Account: "acme-0"})
		return err == nil && usage.GetUsage().GetUsed().GetHour() == 20
	})
	f.setClock("2031-03-10 12:04:00")
	require.Equal(t, 5, f.hit("acme-0", 12))
}

func TestTopListsEveryAccountOverAShareOfItsLimit(t *testing.T) {
	f := startFleet(t, 1, "2031-03-10 12:00:00")
	r := f.replicas[0]
	r.Run(t, "plan", "set", "launch", "--minute", "1000", "--hour", "1000", "--day", "100")
	f.flood("near-", 1200, 80)
	f.flood("nearer-", 30, 99)
	f.flood("far-", 100, 79)

	var top struct{ Accounts []struct{ Account string } }
	require.NoError(t, json.Unmarshal([]byte(r.Run(t, "usage", "top", "--over", "80%", "--window", "day", "-o", "json")), &top))
	listed := map[string]bool{}
	for i, ranked := range top.Accounts {
		require.Equal(t, i < 30, strings.HasPrefix(ranked.Account, "nearer-"))
		listed[ranked.Account] = true
	}
	require.Len(t, listed, 1230)
	require.Len(t, top.Accounts, 1230)
	require.Equal(t, 1, strings.Count(r.Run(t, "usage", "top", "--over", "80%", "--window", "hour"), "\n"))
	require.Equal(t, 1+1330, strings.Count(r.Run(t, "usage", "history"), "\n"))

	// A start counts them at once, where a running replica does so every few seconds.
	r.Stop(t)
	r.Start(t)
	harness.WaitFor(t, "the metric", func() bool { return r.Metric(t, "rlsd_accounts_near_limit") == 1230 })
}
