package envoy_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/deploy/envoy"
	"example.com/rlsd/test/harness"
)

const shopRules = `
domain: shop
account_quota: true
descriptors:
- key: auth
  value: failed
  descriptors:
  - key: remote_address
    rate_limit: { name: bad-keys, unit: minute, requests_per_unit: 3 }
- key: remote_address
  rate_limit: { name: per-address, unit: minute, requests_per_unit: 2 }
- key: login
  rate_limit: { name: logins, unit: minute, requests_per_unit: 1 }
- key: account
  descriptors:
  - key: route
    rate_limit: { name: reports, unit: minute, requests_per_unit: 1 }
`

// ruledRoutes are the two kinds that docs/envoy.md describes: for each account, and with no key.
const ruledRoutes = `
- match: { path: /report }
  route:
    cluster: upstream
    rate_limits:
    - actions:
      - generic_key: { descriptor_key: rlsd.key, descriptor_value: "-" }
      - generic_key: { descriptor_key: route, descriptor_value: report }
- match: { path: /login }
  route: { cluster: upstream }
  typed_per_filter_config:
    rlsd.guard: { "@type": type.googleapis.com/envoy.config.route.v3.FilterConfig, disabled: true }
    envoy.filters.http.ratelimit:
      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimitPerRoute
      rate_limits: [{ actions: [{ generic_key: { descriptor_key: login, descriptor_value: any } }] }]
`

func TestRulesSeeTheAddressAndARoutesDescriptors(t *testing.T) {
	t.Parallel()
	rules := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(rules, "shop.yaml"), []byte(shopRules), 0o600))
	b := startBackend(t, "--rules", rules)
	config := b.config(t, envoy.Keys)
	config.Domain, config.TrustedHops = "shop", 1
	gateway, key := harness.StartPatientEnvoy(t, config, withRoutes(ruledRoutes)), b.CreateKey(t, "acme")
	from := func(address, key string) harness.Response {
		return send(t, gateway, http.MethodGet, "/", "X-Api-Key", key, "X-Forwarded-For", address)
	}
	requireDeniedBy := func(rule string, response harness.Response) {
		require.Equal(t, "RATE_LIMITED", requireEnvelope(t, response, http.StatusTooManyRequests)["code"])
		require.Equal(t, rule, gateway.AccessLog(t, response.Header.Get("X-Request-Id"))["rule"])
	}

	for range 3 {
		requireUnauthorized(t, from("192.0.2.1", "unknown"))
	}
	requireDeniedBy("bad-keys", from("192.0.2.1", "unknown"))
	requireUnauthorized(t, from("192.0.2.2", "unknown"))

	// The strangers spent nothing of the limit that customers share with them.
	for range 2 {
		require.Equal(t, http.StatusOK, from("192.0.2.1", key).Status)
	}
	requireDeniedBy("per-address", from("192.0.2.1", key))
	require.Equal(t, http.StatusOK, from("192.0.2.2", key).Status)

	require.Equal(t, http.StatusOK, gateway.Get(t, "/report", key).Status)
	requireDeniedBy("reports", gateway.Get(t, "/report", key))
	require.Equal(t, http.StatusOK, gateway.Get(t, "/report", b.CreateKey(t, "other")).Status)
	require.Equal(t, 4, b.usedThisMinute(t, "acme"))

	require.Equal(t, http.StatusOK, gateway.Get(t, "/login", "").Status)
	requireDeniedBy("logins", gateway.Get(t, "/login", ""))
}
