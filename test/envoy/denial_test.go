package envoy_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/deploy/envoy"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/test/harness"
)

func TestLaunchGetsTenOf25OverKeysAndProducts(t *testing.T) {
	t.Parallel()
	b := startBackend(t)
	gateway := b.gateway(t, envoy.Keys)
	b.Run(t, "account", "subscribe", "acme", "listings", "launch")
	authorizations := []string{"API " + b.CreateKey(t, "acme"), "Bearer " + b.CreateKey(t, "acme")}
	paths := []string{"/listings", "/social/posts", "/listings/7?fields=name"}
	rows := "[" + strings.Repeat(`{"text":"a post"},`, 499) + `{"text":"the last"}]`

	harness.AvoidHourBoundary(15 * time.Second)
	for i := range 25 {
		request, body := gateway.NewRequest(t, http.MethodGet, paths[i%len(paths)], "", nil), ""
		if i == 3 {
			request, body = gateway.NewRequest(t, http.MethodPost, "/social/bulk-posts", "", strings.NewReader(rows)), rows
		}
		request.Header.Set("Authorization", authorizations[i%2])
		response := harness.Do(t, request)
		require.Equal(t, `"minute";q=10;w=60, "hour";q=600;w=3600, "day";q=7200;w=86400`, response.Header.Get("RateLimit-Policy"))
		require.Regexp(t, fmt.Sprintf(`^"minute";r=%d;t=\d+$`, max(9-i, 0)), response.Header.Get("RateLimit"))
		if i < 10 {
			require.Equal(t, body, seenByUpstream(t, response).Body)
			require.Empty(t, response.Header.Values("Retry-After"))
			require.Len(t, response.Header.Values("Content-Type"), 1)
		} else {
			requireDenial(t, gateway, response, "acme", "launch")
		}
	}
	require.Equal(t, 10, b.upstream.Served())
	usage, err := b.Admin().GetUsage(t.Context(), &adminv1.GetUsageRequest{Account: "acme"})
	require.NoError(t, err)
	require.EqualValues(t, 590, usage.GetUsage().GetRemaining().GetPerHour().GetNumberValue())
}

func TestTheResponseFilterAndTheServiceGiveTheSameJSON(t *testing.T) {
	t.Parallel()
	b := startBackend(t)
	filtered, minimal := b.gateway(t, envoy.Keys), b.gateway(t, envoy.Minimal)
	key := b.CreateKey(t, "anonymous")
	require.Equal(t, 10, admitted(t, filtered, key, 4)+admitted(t, minimal, "", 10))

	fromFilter, fromService := filtered.Get(t, "/", key), minimal.Get(t, "/", "")
	requireDenial(t, filtered, fromFilter, "anonymous", "launch")
	requireDenial(t, minimal, fromService, "anonymous", "launch")
	// Envoy sorts keys and rlsd does not, which shows who wrote each.
	require.Less(t, strings.Index(fromFilter.Body, "doc_url"), strings.Index(fromFilter.Body, "message"))
	require.Greater(t, strings.Index(fromService.Body, "doc_url"), strings.Index(fromService.Body, "message"))
}

func TestOtherAnswers(t *testing.T) {
	t.Parallel()
	b := startBackend(t)
	gateway := b.gateway(t, envoy.Keys)

	t.Run("the upstream's own 429 is untouched", func(t *testing.T) {
		response := gateway.Get(t, "/busy", b.CreateKey(t, "busy"))
		require.Equal(t, http.StatusTooManyRequests, response.Status)
		require.Equal(t, harness.BusyBody, response.Body)
		require.Equal(t, []string{harness.BusyRetryAfter}, response.Header.Values("Retry-After"))
		require.Equal(t, []string{"text/plain; charset=utf-8"}, response.Header.Values("Content-Type"))
	})

	t.Run("HEAD is metered, and its denial has the headers alone", func(t *testing.T) {
		key := b.CreateKey(t, "head")
		head := func() harness.Response { return harness.Do(t, gateway.NewRequest(t, http.MethodHead, "/", key, nil)) }
		for range 10 {
			require.Equal(t, http.StatusOK, head().Status)
		}
		response := head()
		require.Equal(t, http.StatusTooManyRequests, response.Status)
		require.NotEmpty(t, response.Header.Get("Retry-After"))
		require.Equal(t, "head", gateway.AccessLog(t, response.Header.Get("X-Request-Id"))["account"])
		// A stray body would spoil this, the next response on the connection.
		requireDenial(t, gateway, gateway.Get(t, "/", key), "head", "launch")
	})

	t.Run("the log has neither key nor query", func(t *testing.T) {
		key := b.CreateKey(t, `a "quoted" \ 名`)
		response := gateway.Get(t, "/listings?key="+key, key)
		require.Subset(t, gateway.AccessLog(t, response.Header.Get("X-Request-Id")),
			map[string]any{"path": "/listings", "account": `a "quoted" \ 名`})
		require.NotContains(t, gateway.Logs()+b.Logs(), key)
	})
}
