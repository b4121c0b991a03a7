package envoy_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

// lateCostRoute is from the second release's manual: a free look, then the cost that the API reports.
const lateCostRoute = `
- match: { path: /search }
  route: { cluster: upstream }
  typed_per_filter_config:
    envoy.filters.http.ratelimit:
      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimitPerRoute
      rate_limits:
      - { actions: *account, hits_addend: { number: 0 } }
      - actions: [{ request_headers: { header_name: x-account-id, descriptor_key: account } }]
        apply_on_stream_done: true
        hits_addend: { format: "%RESP(x-cost)%" }
`

// refundRoute reserves 5 and gives back 3. Its second call names the account
// by the key, so Envoy makes it after a denial too.
const refundRoute = `
- match: { path: /export }
  route: { cluster: upstream }
  typed_per_filter_config:
    envoy.filters.http.ratelimit:
      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimitPerRoute
      rate_limits:
      - { actions: *account, hits_addend: { number: 5 } }
      - { actions: *account, hits_addend: { number: 3, is_negative_hits: true }, apply_on_stream_done: true }
`

// requireAcmeUsed waits, since Envoy makes the second call after the client has its answer.
func (b backend) requireAcmeUsed(t *testing.T, used int) {
	t.Helper()
	harness.WaitFor(t, "the second call to be counted", func() bool { return b.usedThisMinute(t, "acme") == used })
}

func TestALateCostIsChargedEvenPastTheLimit(t *testing.T) {
	skipBeforeEnvoy(t, "1.40")
	t.Parallel()
	b := startBackend(t)
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("X-Cost", "4") }))
	defer api.Close()
	gateway, key := b.startReleased(t, secondRelease, api.Listener.Addr().String(), withRoutes(lateCostRoute)), b.CreateKey(t, "acme")

	for _, used := range []int{4, 8, 12} {
		require.Equal(t, http.StatusOK, gateway.Get(t, "/search", key).Status)
		b.requireAcmeUsed(t, used)
	}
	requireDenial(t, gateway, gateway.Get(t, "/search", key), "acme", "launch")
	requireUnauthorized(t, gateway.Get(t, "/search", "unknown"))
	require.Equal(t, 12, b.usedThisMinute(t, "acme"))
}

func TestADeniedRequestEarnsNoRefund(t *testing.T) {
	skipBeforeEnvoy(t, "1.38")
	t.Parallel()
	b := startBackend(t)
	gateway, key := b.startReleased(t, secondRelease, b.upstream.Address, withRoutes(refundRoute)), b.CreateKey(t, "acme")
	for _, used := range []int{2, 4, 6} {
		require.Equal(t, http.StatusOK, gateway.Get(t, "/export", key).Status)
		b.requireAcmeUsed(t, used)
	}
	for range 10 {
		require.Equal(t, http.StatusTooManyRequests, gateway.Get(t, "/export", key).Status)
	}
	harness.WaitFor(t, "both calls of each request", func() bool {
		return gateway.Metric(t, "envoy_cluster_upstream_rq_completed", "envoy_cluster_name=rlsd") >= 2*13
	})
	require.Equal(t, 6, b.usedThisMinute(t, "acme"))
}

func TestAClientThatHangsUpStillPaysALateCost(t *testing.T) {
	t.Parallel()
	b := startBackend(t)
	arrived := make(chan struct{})
	api := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		close(arrived)
		<-r.Context().Done()
	}))
	defer api.Close()
	gateway := b.startReleased(t, secondRelease, api.Listener.Addr().String(), withRoutes(strings.Replace(lateCostRoute, `format: "%RESP(x-cost)%"`, "number: 25", 1)))

	conn := sendOnly(t, gateway.Address, "GET /search HTTP/1.1\r\nHost: api\r\nX-Api-Key: "+b.CreateKey(t, "acme")+"\r\n\r\n")
	select {
	case <-arrived:
	case <-time.After(time.Minute):
		t.Fatal("the request did not reach the API")
	}
	require.NoError(t, conn.Close())
	b.requireAcmeUsed(t, 25)
}
