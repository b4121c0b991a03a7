package envoy_test

import (
	"net"
	"net/http"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/deploy/envoy"
	"example.com/rlsd/test/harness"
)

// failOpen and admitUnchecked are the lines that docs/envoy.md says to change.
func failOpen() [2]string { return [2]string{"failure_mode_deny: true", "failure_mode_deny: false"} }

func admitUnchecked() [2]string {
	return [2]string{"failure_mode_allow: false", "failure_mode_allow: true"}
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

	closed := harness.StartEnvoy(t, b.config(t, envoy.Keys), onlyRateLimitCallsFail()...)
	response := closed.Get(t, "/", key)
	requireUnavailable(t, response)
	require.Equal(t, "RLSE", closed.AccessLog(t, response.Header.Get("X-Request-Id"))["flags"])
	require.Zero(t, b.upstream.Served())

	open := harness.StartEnvoy(t, b.config(t, envoy.Keys), append(onlyRateLimitCallsFail(), failOpen())...)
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
		return harness.StartEnvoy(t, issuer.trustedBy(b.config(t, variant)), edits...)
	}

	requireUnavailable(t, closed.Get(t, "/", key))
	requireUnavailable(t, start(envoy.JWT).Get(t, "/", token))
	require.Equal(t, http.StatusServiceUnavailable, start(envoy.Minimal).Get(t, "/", "").Status)
	// Failing open does not waive the key check.
	requireUnavailable(t, start(envoy.Keys, failOpen()).Get(t, "/", key))
	require.Zero(t, b.upstream.Served())

	signed := start(envoy.JWT, failOpen())
	require.Equal(t, 15, admitted(t, signed, token, 15))
	requireUnauthorized(t, signed.Get(t, "/", "not.a.token"))
	require.Equal(t, 15, admitted(t, start(envoy.Minimal, failOpen()), "", 15))
	unchecked := start(envoy.Keys, failOpen(), admitUnchecked())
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

func TestACallThatMayHaveCountedIsNotRepeated(t *testing.T) {
	t.Parallel()
	b := startBackend(t)
	gateway := harness.StartEnvoy(t, b.config(t, envoy.Minimal), withoutHealthChecks(),
		// More time than one try has, so that Envoy could repeat the call.
		[2]string{"domain: api\n              timeout: 1s", "domain: api\n              timeout: 5s"})
	require.Equal(t, 1, admitted(t, gateway, "", 1))
	b.Freeze(t)
	require.Equal(t, http.StatusServiceUnavailable, gateway.Get(t, "/", "").Status)
	require.Zero(t, gateway.Metric(t, "envoy_cluster_upstream_rq_retry", "envoy_cluster_name=rlsd"))
}

func TestEnvoyAvoidsReplicasThatLeave(t *testing.T) {
	t.Parallel()
	options := harness.RlsdOptions{Etcd: harness.StartEtcd(t, 1).Endpoints(), Flags: []string{"--drain", "20s"}}
	staying, leaving := harness.StartRlsd(t, options), harness.StartRlsd(t, options)
	config := func(variant envoy.Variant) envoy.Config {
		config := harness.EnvoyConfig(t, harness.StartUpstream(t), staying)
		_, port, err := net.SplitHostPort(leaving.Address)
		require.NoError(t, err)
		config.Variant, config.Rlsd = variant, append(config.Rlsd, "localhost:"+port)
		return config
	}
	key := staying.CreateKey(t, "acme")
	idle := harness.StartEnvoy(t, config(envoy.Keys))
	idle.WaitHealthy(t, 2)
	unaware := harness.StartEnvoy(t, config(envoy.Keys), withoutHealthChecks())
	unawareMinimal := harness.StartEnvoy(t, config(envoy.Minimal), withoutHealthChecks())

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
