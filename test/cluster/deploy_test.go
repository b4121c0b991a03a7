package cluster_test

import (
	"context"
	"math/rand/v2"
	"net/http"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"

	"example.com/rlsd/test/harness"
)

func TestParallelCallsThroughThreeReplicasAreExact(t *testing.T) {
	f := startFleet(t, setup{}) // not in parallel: the burst has to fit in Launch's minute
	const callsEach = 15
	accounts := names("launch", 300)
	history := make([]call, len(accounts)*callsEach)
	var burst errgroup.Group
	burst.SetLimit(200)
	for i := range history {
		burst.Go(func() error {
			history[i] = f.replicas[i%3].ask(accounts[i/callsEach])
			return history[i].err
		})
	}
	require.NoError(t, burst.Wait())

	admitted := 0
	for account, calls := range byAccount(history) {
		var remaining []int
		for _, c := range calls {
			if c.admitted {
				admitted, remaining = admitted+1, append(remaining, 10-c.used)
			}
		}
		require.ElementsMatch(t, []int{9, 8, 7, 6, 5, 4, 3, 2, 1, 0}, remaining, account)
	}
	require.Equal(t, 3000, admitted)
	require.Positive(t, f.total("rlsd_forwarded_calls_total"))
	require.Zero(t, f.total("rlsd_ownerless_decisions_total"))
}

func TestReplacingEveryReplicaKeepsTheCount(t *testing.T) {
	t.Parallel()
	f := startFleet(t, setup{limits: perDay(10)})
	quiet, busy := names("quiet", 30), names("busy", 30)
	f.requireAdmitted(quiet, 4, 4)
	f.requireAdmitted(busy, 4, 4)
	for i, old := range f.replicas {
		// A new address moves accounts among all the members.
		f.stop(old)
		f.requireAdmitted(busy, 1, 1)
		f.replicas[i] = f.newReplica()
		f.start(f.replicas[i])
	}
	f.requireAdmitted(quiet, 10, 6)
	f.requireAdmitted(busy, 10, 6-3)
}

func TestStoppingEverythingKeepsTheCount(t *testing.T) {
	t.Parallel()
	f := startFleet(t, setup{limits: perDay(10)})
	accounts := names("account", 30)
	f.requireAdmitted(accounts, 4, 4)
	f.stop(f.replicas...)
	f.etcd.Kill()
	f.etcd.Start(t)
	f.start(f.replicas...)
	f.requireAdmitted(accounts, 10, 6)
}

func TestTheEmbeddedDefaultKeepsTheCount(t *testing.T) {
	t.Parallel()
	harness.AvoidHourBoundary(time.Minute)
	r := &replica{Rlsd: harness.NewRlsd(t, harness.RlsdOptions{})}
	f := &fleet{t: t, replicas: []*replica{r}}
	f.start(r)
	r.addContract(t, "acme", perDay(10))
	require.Equal(t, 2, f.hit("acme", 2))
	f.stop(r)
	f.start(r)
	require.Equal(t, 2, f.hit("acme", 2))
	f.waitFresh(f.replicas, "rlsd_journal_unwritten_seconds")
	r.kill()
	f.start(r)
	require.Equal(t, 6, f.hit("acme", 10))
}

func TestSIGTERMReportsNotServingThenDrainsAndFlushes(t *testing.T) {
	t.Parallel()
	f := startFleet(t, setup{limits: perDay(10), flags: []string{"--drain", "12s"}})
	accounts, leaver := names("account", 30), f.replicas[0]
	leaver.Signal(t, syscall.SIGTERM)
	harness.WaitFor(t, "NOT_SERVING", func() bool {
		health, err := healthv1.NewHealthClient(leaver.Conn).Check(t.Context(), &healthv1.HealthCheckRequest{})
		require.NoError(t, err)
		return health.GetStatus() == healthv1.HealthCheckResponse_NOT_SERVING
	})
	require.False(t, leaver.Ready())
	for _, account := range accounts {
		require.True(t, leaver.Hit(t, account))
	}
	require.Zero(t, leaver.Wait(t))
	leaver.serving.Store(false)
	f.requireAdmitted(accounts, 10, 9)
}

func TestARollingRestartBehindEnvoyFailsNothingAndAdmitsNoMore(t *testing.T) {
	t.Parallel()
	const limit = 60
	f := startFleet(t, setup{limits: perDay(limit), flags: []string{"--drain", "2s"}})
	var keys []string
	for _, account := range names("account", 40) {
		keys = append(keys, f.replicas[0].CreateKey(t, account))
	}
	f.settle()
	upstream := harness.StartUpstream(t)
	config := harness.EnvoyConfig(t, upstream, f.replicas[0].Rlsd, f.replicas[1].Rlsd, f.replicas[2].Rlsd)
	require.False(t, config.FailOpen)
	gateway := harness.StartPatientEnvoy(t, config)
	gateway.WaitHealthy(t, 3)

	var mu sync.Mutex
	statuses := map[string]map[int]int{}
	for _, key := range keys {
		statuses[key] = map[int]int{}
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var clients errgroup.Group
	for client := range uint64(4) {
		clients.Go(func() error {
			for random := rand.New(rand.NewPCG(*seed, client)); ctx.Err() == nil; time.Sleep(15 * time.Millisecond) {
				key := skewed(keys)(random)
				response, err := http.DefaultClient.Do(gateway.NewRequest(t, http.MethodGet, "/listings", key, nil))
				if err != nil {
					return err
				}
				response.Body.Close()
				mu.Lock()
				statuses[key][response.StatusCode]++
				mu.Unlock()
			}
			return nil
		})
	}
	for _, r := range f.replicas {
		f.stop(r)
		f.start(r)
		gateway.WaitHealthy(t, 3)
	}
	stop()
	require.NoError(t, clients.Wait())

	passed, denied := 0, 0
	for _, seen := range statuses {
		require.Subset(t, map[int]int{http.StatusOK: seen[http.StatusOK], http.StatusTooManyRequests: seen[http.StatusTooManyRequests]}, seen)
		require.Equal(t, min(seen[http.StatusOK]+seen[http.StatusTooManyRequests], limit), seen[http.StatusOK])
		passed, denied = passed+seen[http.StatusOK], denied+seen[http.StatusTooManyRequests]
	}
	require.Equal(t, passed, upstream.Served())
	require.Positive(t, denied)
}

func TestStatusTopAndResetCommandsWorkThroughAnyReplica(t *testing.T) {
	t.Parallel()
	f := startFleet(t, setup{limits: perDay(10)})
	status := f.replicas[0].Run(t, "cluster", "status")
	for _, r := range f.replicas {
		require.Regexp(t, r.Address+".*owning", status)
	}
	for _, r := range f.replicas {
		require.Equal(t, 10, f.hit("acme", 12))
		f.settle()
		require.Contains(t, r.Run(t, "usage", "top"), "acme")
		r.Run(t, "usage", "reset", "acme")
		f.settle()
	}
}
