package ops_test

import (
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"

	"example.com/rlsd/test/harness"
)

func TestCallsOverHTTPMakeSpansWithNoneOfTheClientsText(t *testing.T) {
	t.Parallel()
	spans := &collector{spans: map[string][]*tracev1.Span{}}
	server := httptest.NewServer(spans)
	t.Cleanup(server.Close)
	address := harness.FreeAddress(t)
	replica := harness.StartRlsd(t, harness.RlsdOptions{Flags: []string{"--http-listen", address}, Env: []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + server.URL}})
	key, traceID := replica.CreateKey(t, "acme"), strings.Repeat("a", 32)

	requestIDs := map[string]string{}
	for _, path := range []string{"/healthcheck", "/auth", "/quota"} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+path+"?password=hunter2", nil)
		require.NoError(t, err)
		request.Header = http.Header{"X-Api-Key": {key}, "User-Agent": {"\xff"}, "Traceparent": {"00-" + traceID + "-1234567812345678-01"}}
		response := harness.Do(t, request)
		require.Equal(t, http.StatusOK, response.Status)
		requestIDs[path] = response.Header.Get("X-Request-Id")
	}
	require.Zero(t, replica.Stop(t))

	harness.WaitFor(t, "the spans", func() bool { return len(spans.of("rlsd")) >= 2 })
	var names []string
	for _, span := range spans.of("rlsd") {
		names = append(names, span.GetName())
		require.Equal(t, traceID, hex.EncodeToString(span.GetTraceId()))
		require.Contains(t, span.String(), requestIDs[strings.TrimPrefix(span.GetName(), "GET ")])
		require.NotContains(t, span.String(), key)
		require.NotContains(t, span.String(), "hunter2")
	}
	require.ElementsMatch(t, []string{"/auth", "GET /quota"}, names)
}
