package envoy_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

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

	t.Run("HTTP/1.0 and offers to upgrade are metered like any request", func(t *testing.T) {
		for account, head := range map[string]string{
			"nginx":  "GET / HTTP/1.0\r\n",
			"apache": "GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: TLS/1.2\r\n",
			"java":   "GET / HTTP/1.1\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n",
		} {
			head += "Host: api\r\n"
			require.Equal(t, http.StatusUnauthorized, sendRaw(t, gateway.Address, head+"\r\n"), account)
			request := head + "Authorization: API " + b.CreateKey(t, account) + "\r\n\r\n"
			for range 10 {
				require.Equal(t, http.StatusOK, sendRaw(t, gateway.Address, request), account)
			}
			require.Equal(t, http.StatusTooManyRequests, sendRaw(t, gateway.Address, request), account)
		}
	})

	t.Run("a gRPC client's refusal has the matching code, and the JSON", func(t *testing.T) {
		key := b.CreateKey(t, "grpc")
		require.Equal(t, 10, admitted(t, gateway, key, 10))
		conn, err := grpc.NewClient(gateway.Address, grpc.WithTransportCredentials(insecure.NewCredentials()))
		require.NoError(t, err)
		defer conn.Close()
		requireRefusal := func(key string, code codes.Code, name string) {
			ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "API "+key)
			refusal := status.Convert(conn.Invoke(ctx, "/listings.Listings/Get", &emptypb.Empty{}, &emptypb.Empty{}))
			require.Equal(t, code, refusal.Code())
			require.Contains(t, refusal.Message(), `{"error":{"code":"`+name)
		}
		requireRefusal(key, codes.ResourceExhausted, "RATE_LIMITED")
		requireRefusal("unknown", codes.Unauthenticated, "UNAUTHORIZED")
		b.Run(t, "account", "suspend", "grpc")
		requireRefusal(key, codes.PermissionDenied, "ACCOUNT_SUSPENDED")
	})

	t.Run("the log has neither key nor query", func(t *testing.T) {
		key := b.CreateKey(t, `a "quoted" \ 名`)
		response := gateway.Get(t, "/listings?key="+key, key)
		require.Subset(t, gateway.AccessLog(t, response.Header.Get("X-Request-Id")),
			map[string]any{"path": "/listings", "account": `a "quoted" \ 名`})
		require.NotContains(t, gateway.Logs()+b.Logs(), key)
	})
}
