package envoy_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/deploy/envoy"
	"example.com/rlsd/test/harness"
)

func TestOnlyTheStartOfAnAnswerHasADeadline(t *testing.T) {
	t.Parallel()
	b := startBackend(t)
	routes := http.NewServeMux()
	routes.Handle("/", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: b.upstream.Address}))
	routes.HandleFunc("/silent", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	api := httptest.NewServer(routes)
	t.Cleanup(api.Close)
	config := b.config(t, envoy.Keys)
	config.Upstream, config.UpstreamTimeout = api.Listener.Addr().String(), 3*time.Second
	gateway, key := harness.StartPatientEnvoy(t, config), b.CreateKey(t, "acme")

	stream := b.upstream.OpenStream(t, gateway.NewRequest(t, http.MethodGet, harness.StreamPath, key, nil))
	require.Equal(t, http.StatusGatewayTimeout, gateway.Get(t, "/silent", key).Status)
	// The stream began first, so it has now run for longer than the timeout.
	stream.Finish(t)
}
