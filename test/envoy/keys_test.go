package envoy_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/deploy/envoy"
	"example.com/rlsd/test/harness"
)

func TestOneCallChecksTheKeyAndMetersIt(t *testing.T) {
	t.Parallel()
	b := startBackend(t)
	gateway, key := b.gateway(t, envoy.Keys), b.CreateKey(t, "acme")
	forms := [][]string{
		{"Authorization", "API " + key},
		{"Authorization", "bearer " + key},
		{"X-Api-Key", key},
		{"X-Api-Key", key, "Authorization", "Bearer a-token-for-the-api-itself"},
	}
	for _, headers := range forms {
		response := send(t, gateway, http.MethodGet, "/", headers...)
		seen := seenByUpstream(t, response).Header
		require.Equal(t, []string{"acme"}, seen.Values("X-Account-Id"))
		require.Equal(t, headers[1], seen.Get(headers[0]))
		require.Equal(t, "acme", gateway.AccessLog(t, response.Header.Get("X-Request-Id"))["account"])
	}
	require.Equal(t, len(forms), b.usedThisMinute(t, "acme"))
	require.EqualValues(t, len(forms), gateway.Metric(t, "envoy_cluster_upstream_rq_total", "envoy_cluster_name=rlsd"))
}

func TestErrorsFollowTheSettings(t *testing.T) {
	t.Parallel()
	const message, page = `Slow down, "100%" \ 名`, "https://example.com/a%20b"
	b := startBackend(t)
	b.addContract(t, "acme", "0")
	spent, suspended := b.CreateKey(t, "acme"), b.CreateKey(t, "unpaid")
	b.Run(t, "account", "suspend", "unpaid")
	var gateways []*harness.Envoy
	for _, config := range []envoy.Config{b.config(t, envoy.Keys), failingOpen(b.config(t, envoy.Keys))} {
		config.DocURL = page
		gateways = append(gateways, harness.StartPatientEnvoy(t, config))
	}
	b.Run(t, "settings", "set", "--message", message, "--doc-url", page)

	for _, gateway := range gateways {
		denial := gateway.Get(t, "/", spent)
		require.Subset(t, requireEnvelope(t, denial, http.StatusTooManyRequests), map[string]any{"message": message, "doc_url": page + "#rate_limited"})
		require.Equal(t, []string{"true"}, denial.Header.Values("X-Envoy-Ratelimited"))

		stranger, unpaid := gateway.Get(t, "/", "unknown"), gateway.Get(t, "/", suspended)
		require.Subset(t, requireEnvelope(t, stranger, http.StatusUnauthorized), map[string]any{"code": "UNAUTHORIZED", "doc_url": page + "#unauthorized"})
		require.Subset(t, requireEnvelope(t, unpaid, http.StatusForbidden), map[string]any{"code": "ACCOUNT_SUSPENDED", "doc_url": page + "#account_suspended"})
		for _, name := range []string{"Retry-After", "X-Envoy-Ratelimited", "Grpc-Status"} {
			require.Empty(t, stranger.Header.Get(name)+unpaid.Header.Get(name), name)
		}
	}

	b.Run(t, "account", "subscribe", "anonymous", "listings", "launch")
	b.Run(t, "account", "suspend", "anonymous")
	require.Equal(t, "ACCOUNT_SUSPENDED", requireEnvelope(t, b.gateway(t, envoy.Minimal).Get(t, "/", ""), http.StatusForbidden)["code"])

	b.Kill()
	require.Equal(t, page+"#service_unavailable", requireEnvelope(t, gateways[0].Get(t, "/", spent), http.StatusServiceUnavailable)["doc_url"])
}

func TestTheTokenTheQuotaPathAndAStrippedKeyWorkTogether(t *testing.T) {
	t.Parallel()
	const token = `a-gateway-token-with-100%-and-"quotes"-0123456789`
	httpAddress := harness.FreeAddress(t)
	options := harness.RlsdOptions{Flags: []string{"--http-listen", httpAddress}, Env: []string{"RLSD_GATEWAY_TOKEN=" + token}}
	b := backend{harness.StartRlsd(t, options), harness.StartUpstream(t)}
	key := b.CreateKey(t, "acme")
	requireUnavailable(t, b.gateway(t, envoy.Keys).Get(t, "/", key))

	for i, config := range []envoy.Config{b.config(t, envoy.Keys), failingOpen(b.config(t, envoy.Keys))} {
		config.GatewayToken, config.StripKey = token, true
		config.QuotaPath, config.RlsdHTTP = "/v1/me/quota", []string{httpAddress}
		gateway := harness.StartPatientEnvoy(t, config)
		response := send(t, gateway, http.MethodGet, "/", "Authorization", "API "+key, "X-Api-Key", key)
		require.Equal(t, "acme", seenByUpstream(t, response).Header.Get("X-Account-Id"))
		require.NotContains(t, response.Body, key)
		require.NotContains(t, response.Body, "a-gateway-token")

		type window struct {
			Window      string
			Limit, Used int
		}
		var quota struct{ Windows []window }
		shown := gateway.Get(t, config.QuotaPath, key)
		require.NoError(t, json.Unmarshal([]byte(shown.Body), &quota), shown.Body)
		require.Contains(t, quota.Windows, window{"minute", 10, i + 1})
		requireUnauthorized(t, gateway.Get(t, config.QuotaPath, "unknown"))
	}
	require.Equal(t, 2, b.usedThisMinute(t, "acme"))
}
