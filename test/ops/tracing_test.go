package ops_test

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	collectorv1 "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"example.com/rlsd/test/harness"
)

// collector keeps the spans that it is sent, by service.
type collector struct {
	collectorv1.UnimplementedTraceServiceServer
	mu    sync.Mutex
	spans map[string][]*tracev1.Span
}

func (c *collector) Export(_ context.Context, request *collectorv1.ExportTraceServiceRequest) (*collectorv1.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, batch := range request.GetResourceSpans() {
		for _, attribute := range batch.GetResource().GetAttributes() {
			for _, scope := range batch.GetScopeSpans() {
				service := attribute.GetValue().GetStringValue()
				if attribute.GetKey() == "service.name" {
					c.spans[service] = append(c.spans[service], scope.GetSpans()...)
				}
			}
		}
	}
	return &collectorv1.ExportTraceServiceResponse{}, nil
}

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request collectorv1.ExportTraceServiceRequest
	if body, err := io.ReadAll(r.Body); err != nil || proto.Unmarshal(body, &request) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	_, _ = c.Export(r.Context(), &request) // It cannot fail.
}

func (c *collector) of(service string) []*tracev1.Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.spans[service])
}

const envoyTracing = `stat_prefix: api
          tracing:
            provider:
              name: envoy.tracers.opentelemetry
              typed_config:
                "@type": type.googleapis.com/envoy.config.trace.v3.OpenTelemetryConfig
                service_name: envoy
                grpc_service: { envoy_grpc: { cluster_name: collector } }`

const collectorCluster = `
  clusters:
  - name: collector
    http2_protocol_options: {}
    load_assignment:
      cluster_name: collector
      endpoints: [{ lb_endpoints: [{ endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: %d } } } }] }]`

func TestSpansContinueEnvoysTrace(t *testing.T) {
	t.Parallel()
	spans, server := &collector{spans: map[string][]*tracev1.Span{}}, grpc.NewServer()
	collectorv1.RegisterTraceServiceServer(server, spans)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go server.Serve(listener) //nolint:errcheck // It ends with Stop.
	t.Cleanup(server.Stop)

	replica := harness.StartRlsd(t, harness.RlsdOptions{Env: []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + listener.Addr().String(), "OTEL_EXPORTER_OTLP_PROTOCOL=grpc", "OTEL_BSP_SCHEDULE_DELAY=50",
	}})
	gateway := harness.StartPatientEnvoy(t, harness.EnvoyConfig(t, harness.StartUpstream(t), replica),
		[2]string{"stat_prefix: api", envoyTracing},
		[2]string{"\n  clusters:", fmt.Sprintf(collectorCluster, listener.Addr().(*net.TCPAddr).Port)},
		[2]string{"static_resources:", "layered_runtime: { layers: [{ name: fast, static_layer: { tracing.opentelemetry.min_flush_spans: 1 } }] }\nstatic_resources:"})
	gateway.WaitHealthy(t, 1)
	key := replica.CreateKey(t, "acme")
	response := gateway.Get(t, "/listings", key)
	require.Equal(t, http.StatusOK, response.Status)

	harness.WaitFor(t, "rlsd's spans", func() bool { return len(spans.of("rlsd")) > 0 })
	var names []string
	for _, span := range spans.of("rlsd") {
		names = append(names, span.GetName())
		harness.WaitFor(t, "its parent among Envoy's spans", func() bool {
			return slices.ContainsFunc(spans.of("envoy"), func(parent *tracev1.Span) bool {
				return slices.Equal(parent.GetTraceId(), span.GetTraceId()) && slices.Equal(parent.GetSpanId(), span.GetParentSpanId())
			})
		})
		require.NotContains(t, span.String(), key)
		if strings.HasSuffix(span.GetName(), "ShouldRateLimit") {
			require.Contains(t, span.String(), response.Header.Get("X-Request-Id"))
		}
	}
	require.ElementsMatch(t, []string{"envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit"}, names)
}

func TestTheCallersSamplingHoldsAndAStopSendsTheLastSpans(t *testing.T) {
	t.Parallel()
	spans := &collector{spans: map[string][]*tracev1.Span{}}
	server := httptest.NewServer(spans)
	t.Cleanup(server.Close)
	replica := harness.StartRlsd(t, harness.RlsdOptions{Env: []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + server.URL, "OTEL_SERVICE_NAME=limits"}})

	sampled, unsampled := strings.Repeat("a", 32), strings.Repeat("b", 32)
	for trace, flags := range map[string]string{sampled: "01", unsampled: "00"} {
		ctx := metadata.AppendToOutgoingContext(t.Context(), "traceparent", "00-"+trace+"-1234567812345678-"+flags)
		_, err := replica.RateLimit().ShouldRateLimit(ctx, harness.Request("acme"), grpc.WaitForReady(true))
		require.NoError(t, err)
	}
	require.Zero(t, replica.Stop(t))
	harness.WaitFor(t, "the span", func() bool { return len(spans.of("limits")) > 0 })
	require.Len(t, spans.of("limits"), 1)
	require.Equal(t, sampled, hex.EncodeToString(spans.of("limits")[0].GetTraceId()))
}
