package envoy_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/deploy/envoy"
	"example.com/rlsd/test/harness"
)

func TestQuotaHeadersComeOnce(t *testing.T) {
	t.Parallel()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for _, name := range []string{"RateLimit", "RateLimit-Policy", "X-RateLimit-Limit", "X-RateLimit-Remaining", "X-RateLimit-Reset", "X-RateLimit-Hour-Limit"} {
			w.Header().Set(name, "the API's")
		}
	}))
	defer api.Close()
	envoysOwn := [2]string{"rate_limited_as_resource_exhausted: true", "enable_x_ratelimit_headers: DRAFT_VERSION_03"}

	for form, header := range map[string]string{"ietf": "RateLimit", "x-ratelimit": "X-RateLimit-Limit"} {
		b := startBackend(t, "--headers", form)
		config := b.config(t, envoy.Keys)
		config.Upstream = api.Listener.Addr().String()
		gateway, key := harness.StartPatientEnvoy(t, config, envoysOwn), b.CreateKey(t, "acme")
		for range 11 {
			response := gateway.Get(t, "/", key)
			require.NotEmpty(t, response.Header.Get(header))
			for name, values := range response.Header {
				require.Len(t, values, 1, "%s with --headers %s", name, form)
				require.NotEqual(t, "the API's", values[0], name)
			}
		}
	}

	b := startBackend(t, "--headers", "none")
	config := b.config(t, envoy.Keys)
	config.Upstream, config.KeepQuotaHeaders = api.Listener.Addr().String(), true
	require.Equal(t, []string{"the API's"}, harness.StartPatientEnvoy(t, config).Get(t, "/", b.CreateKey(t, "acme")).Header.Values("RateLimit"))
}

func TestBrowsersPreflightForFreeAndReadTheQuota(t *testing.T) {
	t.Parallel()
	const origin = "https://app.example.com"
	b := startBackend(t)
	b.addContract(t, "acme", "1")
	key := b.CreateKey(t, "acme")
	start := func(origins ...string) func(method, origin string, headers ...string) (int, http.Header) {
		config := b.config(t, envoy.Keys)
		config.CORSOrigins = origins
		gateway := harness.StartPatientEnvoy(t, config)
		return func(method, origin string, headers ...string) (int, http.Header) {
			response := send(t, gateway, method, "/listings", append(headers, "Origin", origin)...)
			return response.Status, response.Header
		}
	}
	preflight := []string{"Access-Control-Request-Method", "DELETE", "Access-Control-Request-Headers", "authorization,content-type"}
	fetch := start(origin)

	status, header := fetch(http.MethodOptions, origin, preflight...)
	require.Equal(t, http.StatusOK, status)
	require.Equal(t, origin, header.Get("Access-Control-Allow-Origin"))
	require.Equal(t, "DELETE", header.Get("Access-Control-Allow-Methods"))
	// A browser would not take * to include Authorization.
	require.Equal(t, "authorization,content-type", header.Get("Access-Control-Allow-Headers"))
	_, header = fetch(http.MethodOptions, "https://other.example.com", preflight...)
	require.Empty(t, header.Get("Access-Control-Allow-Origin"))
	_, header = start("*")(http.MethodOptions, "https://other.example.com", preflight...)
	require.Equal(t, "https://other.example.com", header.Get("Access-Control-Allow-Origin"))
	status, _ = fetch(http.MethodOptions, origin)
	require.Equal(t, http.StatusUnauthorized, status, "an OPTIONS that is no preflight needs a key")
	require.Zero(t, b.upstream.Served())

	for _, want := range []struct {
		key    string
		status int
	}{{key, http.StatusOK}, {key, http.StatusTooManyRequests}, {"unknown", http.StatusUnauthorized}} {
		status, header := fetch(http.MethodGet, origin, "X-Api-Key", want.key)
		require.Equal(t, want.status, status)
		require.Equal(t, origin, header.Get("Access-Control-Allow-Origin"))
		require.Subset(t, strings.Split(header.Get("Access-Control-Expose-Headers"), ","),
			[]string{"ratelimit", "ratelimit-policy", "x-ratelimit-minute-remaining", "retry-after", "x-request-id"})
	}
}
