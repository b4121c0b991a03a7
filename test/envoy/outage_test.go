package envoy_test

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"example.com/rlsd/deploy/envoy"
	"example.com/rlsd/test/harness"
)

func failingOpen(config envoy.Config) envoy.Config {
	config.FailOpen = true
	return config
}

// onlyRateLimitCallsFail sends those calls, but not key checks, to a cluster with no hosts.
func onlyRateLimitCallsFail() [][2]string {
	const after = " }\n                  initial_metadata"
	return [][2]string{{"rlsd" + after, "down" + after}, {"\n  clusters:\n", "\n  clusters:\n  - name: down\n"}}
}

// withoutHealthChecks leaves Envoy believing its first check.
func withoutHealthChecks() [2]string { return [2]string{"interval: 0.25s", "interval: 600s"} }

func TestWhenTheRateLimitCallFails(t *testing.T) {
	t.Parallel()
	b := startBackend(t)
	key := b.CreateKey(t, "acme")

	closed := harness.StartPatientEnvoy(t, b.config(t, envoy.Keys), onlyRateLimitCallsFail()...)
	response := closed.Get(t, "/", key)
	requireUnavailable(t, response)
	require.Equal(t, "RLSE", closed.AccessLog(t, response.Header.Get("X-Request-Id"))["flags"])
	require.Zero(t, b.upstream.Served())

	open := harness.StartPatientEnvoy(t, failingOpen(b.config(t, envoy.Keys)), onlyRateLimitCallsFail()...)
	require.Equal(t, 15, admitted(t, open, key, 15))
	require.EqualValues(t, 15, open.Metric(t, "envoy_cluster_ratelimit_error"))
	requireUnauthorized(t, open.Get(t, "/", "unknown"))
}

func TestWhenRlsdIsDown(t *testing.T) {
	t.Parallel()
	b, issuer := startBackend(t), newIssuer(t)
	key, token := b.CreateKey(t, "acme"), issuer.token(t, claims{"sub": "acme"})
	closed := b.gateway(t, envoy.Keys)
	b.Kill()
	start := func(variant envoy.Variant, edits ...[2]string) *harness.Envoy {
		return harness.StartPatientEnvoy(t, issuer.trustedBy(b.config(t, variant)), edits...)
	}
	startOpen := func(variant envoy.Variant, admitUnchecked bool) *harness.Envoy {
		config := failingOpen(issuer.trustedBy(b.config(t, variant)))
		config.AdmitUnchecked = admitUnchecked
		return harness.StartPatientEnvoy(t, config)
	}

	requireUnavailable(t, closed.Get(t, "/", key))
	requireUnavailable(t, start(envoy.JWT).Get(t, "/", token))
	require.Equal(t, http.StatusServiceUnavailable, start(envoy.Minimal).Get(t, "/", "").Status)
	// Failing open does not waive the key check.
	requireUnavailable(t, startOpen(envoy.Keys, false).Get(t, "/", key))
	// Nor does changing the filter's line by hand.
	byHand := [2]string{"failure_mode_deny: true", "failure_mode_deny: false"}
	requireNotApproved(t, start(envoy.Keys, byHand).Get(t, "/", "unknown"))
	require.Zero(t, b.upstream.Served())

	// Where rlsd checks no key, that line is all it takes.
	require.Equal(t, 15, admitted(t, start(envoy.JWT, byHand), token, 15))
	require.Equal(t, 15, admitted(t, start(envoy.Minimal, byHand), "", 15))

	signed := startOpen(envoy.JWT, false)
	require.Equal(t, 15, admitted(t, signed, token, 15))
	requireUnauthorized(t, signed.Get(t, "/", "not.a.token"))
	require.Equal(t, 15, admitted(t, startOpen(envoy.Minimal, false), "", 15))
	unchecked := startOpen(envoy.Keys, true)
	request := unchecked.NewRequest(t, http.MethodGet, "/", "", nil)
	request.Header.Set("X-Account-Id", "acme")
	require.Empty(t, seenByUpstream(t, harness.Do(t, request)).Header.Values("X-Account-Id"))

	// A change in health reaches the next request, even right after another change.
	closed.WaitHealthy(t, 0)
	b.Start(t)
	closed.WaitHealthy(t, 1)
	require.Equal(t, http.StatusOK, closed.Get(t, "/", key).Status)

	// The door closes again with rlsd's return.
	unchecked.WaitHealthy(t, 1)
	requireUnauthorized(t, unchecked.Get(t, "/", ""))
	require.Equal(t, 9, admitted(t, unchecked, key, 15))
}

func TestALostReplicaCostsNoRequest(t *testing.T) {
	t.Parallel()
	options := harness.RlsdOptions{Etcd: harness.StartEtcd(t, 1).Endpoints()}
	staying, frozen, killed := harness.StartRlsd(t, options), harness.StartRlsd(t, options), harness.StartRlsd(t, options)
	b := backend{staying, harness.StartUpstream(t)}
	// With this many accounts, each replica owns some.
	var keys []string
	for i := range 12 {
		b.addContract(t, fmt.Sprint("account-", i), "unlimited")
		keys = append(keys, b.CreateKey(t, fmt.Sprint("account-", i)))
	}
	// Each try gets 3 s, for the sake of a busy machine.
	gateway := harness.StartEnvoy(t, harness.EnvoyConfig(t, b.upstream, staying, frozen, killed),
		[2]string{"timeout: 2s", "timeout: 6s"}, [2]string{"timeout: 1s", "timeout: 3s"}, [2]string{`value: "1000"`, `value: "3000"`})
	gateway.WaitHealthy(t, 3)
	for _, key := range keys {
		harness.WaitFor(t, "every replica to know the key", func() bool { return slices.Max(statuses(t, gateway, "/", key, 3)) == http.StatusOK })
	}

	requireAllPassDuring(t, gateway, keys, func() {
		frozen.Freeze(t)
		gateway.WaitHealthy(t, 2)
	})
	require.Positive(t, gateway.Metric(t, "envoy_cluster_upstream_rq_per_try_timeout", "envoy_cluster_name=rlsd"))
	requireAllPassDuring(t, gateway, keys, func() {
		killed.Kill()
		gateway.WaitHealthy(t, 1)
	})
}

// requireAllPassDuring keeps a client busy for each key, from before the fault until it returns.
func requireAllPassDuring(t *testing.T, gateway *harness.Envoy, keys []string, fault func()) {
	t.Helper()
	var clients errgroup.Group
	var done atomic.Bool
	defer done.Store(true)
	for _, key := range keys {
		request := gateway.NewRequest(t, http.MethodHead, "/", key, nil)
		clients.Go(func() error {
			for ; !done.Load(); time.Sleep(10 * time.Millisecond) {
				response, err := http.DefaultClient.Do(request)
				if err != nil {
					return err
				}
				if err := response.Body.Close(); err != nil || response.StatusCode != http.StatusOK {
					return errors.Join(err, errors.New(response.Status))
				}
			}
			return nil
		})
	}
	fault()
	done.Store(true)
	require.NoError(t, clients.Wait())
}

func TestBothCallsAreRepeatedAndHoldNothingTwice(t *testing.T) {
	t.Parallel()
	b := startBackend(t, "--rules", endpointRules)
	link := harness.StartProxy(t, b.Address)
	config := b.config(t, envoy.Keys)
	config.Rlsd = []string{link.Address}
	gateway := harness.StartPatientEnvoy(t, config, withoutHealthChecks())
	gateway.WaitHealthy(t, 1)
	c := caller{backend: b, gateway: gateway, account: "acme", credential: b.CreateKey(t, "acme")}
	c.limit(t)
	count := func(name string) int {
		return int(gateway.Metric(t, "envoy_cluster_upstream_rq_"+name, "envoy_cluster_name=rlsd"))
	}
	require.Equal(t, http.StatusOK, c.do(t, http.MethodGet, "/").Status)

	// rlsd decides the first call, and the connection breaks before its answer gets through.
	link.Set(harness.Deaf)
	request := c.request(t, http.MethodPost, harness.StreamPath+"?cost=tokens=7")
	decided := b.Metric(t, "rlsd_decisions_total")
	answered := make(chan *http.Response, 1)
	go func() {
		response, _ := http.DefaultClient.Do(request) //nolint:bodyclose // The test closes it below.
		answered <- response
	}()
	harness.WaitFor(t, "the first call to arrive", func() bool { return b.Metric(t, "rlsd_decisions_total") > decided })
	link.Reset()
	link.Set(harness.Healthy)
	response := <-answered
	require.NotNil(t, response)
	require.Equal(t, http.StatusOK, response.StatusCode, "the repeat is not refused for want of the slot that the first try took")
	require.Equal(t, 1, count("retry"))

	// The second call is lost on its way.
	link.Set(harness.Stalled)
	require.NoError(t, response.Body.Close())
	harness.WaitFor(t, "the second call", func() bool { return count("active") == 1 })
	link.Reset()
	link.Set(harness.Healthy)
	_, remaining := c.chat(t, "")
	require.Equal(t, 1000-7-100, remaining)
	require.Equal(t, 2, count("retry"))
}

func TestEnvoyAvoidsReplicasThatLeave(t *testing.T) {
	t.Parallel()
	options := harness.RlsdOptions{Etcd: harness.StartEtcd(t, 1).Endpoints(), Flags: []string{"--drain", "20s", "--peer-timeout", "10s"}}
	staying, leaving := harness.StartRlsd(t, options), harness.StartRlsd(t, options)
	config := func(variant envoy.Variant) envoy.Config {
		config := harness.EnvoyConfig(t, harness.StartUpstream(t), staying)
		_, port, err := net.SplitHostPort(leaving.Address)
		require.NoError(t, err)
		config.Variant, config.Rlsd = variant, append(config.Rlsd, "localhost:"+port)
		return config
	}
	key := staying.CreateKey(t, "acme")
	idle := harness.StartPatientEnvoy(t, config(envoy.Keys))
	idle.WaitHealthy(t, 2)
	unaware := harness.StartPatientEnvoy(t, config(envoy.Keys), withoutHealthChecks())
	unawareMinimal := harness.StartPatientEnvoy(t, config(envoy.Minimal), withoutHealthChecks())

	// With no traffic, Envoy notices the drain while it lasts.
	leaving.Signal(t, syscall.SIGTERM)
	idle.WaitHealthy(t, 1)
	require.True(t, leaving.Running())

	// Before it notices a death, calls go on to another replica, and count once.
	leaving.Kill()
	for gateway, key := range map[*harness.Envoy]string{unaware: key, unawareMinimal: ""} {
		require.Equal(t, 10, admitted(t, gateway, key, 15))
		require.Positive(t, gateway.Metric(t, "envoy_cluster_upstream_rq_retry", "envoy_cluster_name=rlsd"))
	}
}
