package envoy_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/deploy/envoy"
	"example.com/rlsd/test/harness"
)

// meteredRoutes look as if they replaced the host's descriptors or the guard.
const meteredRoutes = `
- match: { path: /own-descriptor }
  route: { cluster: upstream, rate_limits: [{ actions: [{ generic_key: { descriptor_value: costly } }] }] }
- match: { path: /absent-header }
  route: { cluster: upstream, rate_limits: [{ actions: [{ request_headers: { header_name: x-team, descriptor_key: team } }] }] }
- match: { path: /weighted }
  route: { weighted_clusters: { clusters: [{ name: upstream, weight: 1 }] } }
- match: { path: /guard-off }
  route: { cluster: upstream }
  typed_per_filter_config:
    rlsd.guard: { "@type": type.googleapis.com/envoy.config.route.v3.FilterConfig, disabled: true }
- match: { path: /own-rbac }
  route: { cluster: upstream }
  typed_per_filter_config:
    envoy.filters.http.rbac: { "@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBACPerRoute }
`

// unmeteredRoutes are those for which Envoy sends rlsd no account, or does not call it.
const unmeteredRoutes = `
- match: { path: /direct }
  direct_response: { status: 200, body: { inline_string: secret } }
- match: { path: /redirect }
  redirect: { path_redirect: /listings }
- match: { path: /limiter-off }
  route: { cluster: upstream }
  typed_per_filter_config:
    envoy.filters.http.ratelimit: { "@type": type.googleapis.com/envoy.config.route.v3.FilterConfig, disabled: true }
- match: { path: /replaced }
  route: { cluster: upstream }
  typed_per_filter_config:
    envoy.filters.http.ratelimit:
      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimitPerRoute
      rate_limits: [{ actions: [{ remote_address: {} }] }]
- match: { path: /ignoring }
  route: { cluster: upstream }
  typed_per_filter_config:
    envoy.filters.http.ratelimit:
      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimitPerRoute
      vh_rate_limits: IGNORE
`

func withSecondHost() [2]string {
	const hosts = "virtual_hosts:\n"
	return [2]string{hosts, hosts + "            - { name: second, domains: [second], routes: [{ match: { prefix: '' }, route: { cluster: upstream } }] }\n"}
}

func TestNoSlipInARouteOpensTheAPI(t *testing.T) {
	t.Parallel()
	b, issuer := startBackend(t), newIssuer(t)
	for variant, credential := range map[envoy.Variant]string{
		envoy.Keys: b.CreateKey(t, "keys"), envoy.JWT: issuer.token(t, claims{"sub": "jwt"}),
	} {
		gateway := harness.StartPatientEnvoy(t, issuer.trustedBy(b.config(t, variant)), withRoutes(meteredRoutes), withRoutes(unmeteredRoutes), withSecondHost())
		for i, path := range []string{"/own-descriptor", "/absent-header", "/weighted", "/guard-off", "/own-rbac"} {
			requireUnauthorized(t, gateway.Get(t, path, ""))
			require.Equal(t, http.StatusOK, gateway.Get(t, path, credential).Status, path)
			require.Equal(t, i+1, b.usedThisMinute(t, string(variant)), path)
		}

		served := b.upstream.Served()
		for _, path := range []string{"/direct", "/redirect", "/limiter-off", "/replaced", "/ignoring"} {
			requireNotApproved(t, gateway.Get(t, path, credential))
			stranger := send(t, gateway, http.MethodGet, path, "X-Account-Id", "acme")
			require.Contains(t, []int{http.StatusUnauthorized, http.StatusForbidden}, stranger.Status, path)
		}
		request := gateway.NewRequest(t, http.MethodGet, "/", credential, nil)
		request.Host = "second"
		requireNotApproved(t, harness.Do(t, request))
		require.Equal(t, served, b.upstream.Served())
	}

	minimal := harness.StartPatientEnvoy(t, b.config(t, envoy.Minimal), withRoutes(unmeteredRoutes))
	require.Equal(t, http.StatusForbidden, minimal.Get(t, "/replaced", "").Status)
}

func TestNoSlipInARouteGoesUnmeteredWhenFailingOpen(t *testing.T) {
	t.Parallel()
	b, issuer := startBackend(t), newIssuer(t)
	for _, tc := range []struct {
		variant             envoy.Variant
		account, credential string
	}{
		{envoy.Keys, "keys", b.CreateKey(t, "keys")},
		{envoy.JWT, "jwt", issuer.token(t, claims{"sub": "jwt"})},
		{envoy.Minimal, "anonymous", ""},
	} {
		gateway := harness.StartPatientEnvoy(t, failingOpen(issuer.trustedBy(b.config(t, tc.variant))), withRoutes(unmeteredRoutes), withSecondHost())
		for _, path := range []string{"/direct", "/redirect"} {
			require.Equal(t, http.StatusForbidden, gateway.Get(t, path, tc.credential).Status, path)
		}
		for i, path := range []string{"/", "/limiter-off", "/replaced", "/ignoring"} {
			if tc.variant != envoy.Minimal {
				requireUnauthorized(t, gateway.Get(t, path, ""))
			}
			response := gateway.Get(t, path, tc.credential)
			require.Equal(t, http.StatusOK, response.Status, path)
			require.Len(t, response.Header.Values("Ratelimit"), 1, path)
			require.Equal(t, i+1, b.usedThisMinute(t, tc.account), path)
		}
		request := gateway.NewRequest(t, http.MethodGet, "/", tc.credential, nil)
		request.Host = "second"
		for range 6 {
			require.Equal(t, http.StatusOK, harness.Do(t, request).Status)
		}
		requireDenial(t, gateway, harness.Do(t, request), tc.account, "launch")
	}
}

// publicRoute is the example of docs/envoy.md.
const publicRoute = `
- match: { path: /ping }
  direct_response: { status: 200 }
  typed_per_filter_config:
    envoy.filters.http.ratelimit: &off { "@type": type.googleapis.com/envoy.config.route.v3.FilterConfig, disabled: true }
    rlsd.guard: *off
`

func TestPublicRoutesNeedNeitherAKeyNorRlsd(t *testing.T) {
	t.Parallel()
	b, issuer := startBackend(t), newIssuer(t)
	byHand := harness.StartPatientEnvoy(t, b.config(t, envoy.Keys), withRoutes(publicRoute))
	var gateways []*harness.Envoy
	for _, config := range []envoy.Config{b.config(t, envoy.Keys), failingOpen(b.config(t, envoy.Keys)), issuer.trustedBy(b.config(t, envoy.JWT))} {
		config.Public = []string{"/healthz", "/docs/"}
		gateway := harness.StartPatientEnvoy(t, config)
		for _, path := range []string{"/healthz2", "/healthz/a", "/docsx", "/docs/../listings", "/docs/%2e%2e/listings", "/docs/..%2flistings", "/docs/..;/listings"} {
			require.Equal(t, http.StatusUnauthorized, sendRaw(t, gateway.Address, "GET "+path+" HTTP/1.1\r\nHost: api\r\n\r\n"), path)
		}
		for _, path := range []string{"/docs/..%2fprivate?\xff", "/docs/\xff/..%2f..%2fprivate", "/docs/%252e%252e/private"} {
			// Some versions of Envoy refuse such bytes themselves.
			require.Contains(t, []int{0, http.StatusBadRequest, http.StatusUnauthorized}, statusOverHTTP2(t, gateway, path), "%q", path)
		}
		require.Equal(t, http.StatusOK, statusOverHTTP2(t, gateway, "/docs/a"))
		gateways = append(gateways, gateway)
	}

	b.Kill()
	require.Equal(t, http.StatusOK, byHand.Get(t, "/ping", "").Status)
	for _, gateway := range gateways {
		for _, path := range []string{"/healthz", "/healthz?full", "/docs/", "/docs/v1.2/a.html?range=1..2"} {
			request := gateway.NewRequest(t, http.MethodGet, path, "", nil)
			harness.Forge(request.Header)
			harness.RequireNoForgery(t, seenByUpstream(t, harness.Do(t, request)).Header)
		}
	}
}

// statusOverHTTP2 sends the target's bytes as they are. It returns 0 if Envoy resets the stream.
func statusOverHTTP2(t *testing.T, gateway *harness.Envoy, target string) int {
	transport := &http.Transport{Protocols: &http.Protocols{}}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	request := gateway.NewRequest(t, http.MethodGet, "", "", nil)
	request.URL.Opaque = target
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}
