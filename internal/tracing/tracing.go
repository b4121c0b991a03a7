// Package tracing sends a span for each call from a gateway to an OpenTelemetry
// collector, as the standard OTEL_ variables direct.
package tracing

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc/filters"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"google.golang.org/grpc"
)

// flushTimeout keeps a collector that is down from holding up a stop.
const flushTimeout = time.Second

// Tracer makes the spans of a replica's ports. When tracing is off, it leaves them as they are.
type Tracer struct {
	provider *sdktrace.TracerProvider
	log      *slog.Logger
}

// Start turns tracing on if the environment asks for it.
func Start(ctx context.Context, version string, log *slog.Logger) (*Tracer, error) {
	exporter, err := newExporter(ctx, log)
	if exporter == nil || err != nil {
		return &Tracer{}, err
	}
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "rlsd"), attribute.String("service.version", version)),
		resource.WithTelemetrySDK(), resource.WithHost(), resource.WithFromEnv())
	if err != nil {
		log.Warn("ignoring what cannot be read of the service's description; check OTEL_RESOURCE_ATTRIBUTES", "error", err)
	}
	// The SDK has no other way to report, and its default would bypass the log's format and limits.
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("tracing failed", "error", err) }))
	provider := sdktrace.NewTracerProvider(
		sdktrace.WithResource(service), sdktrace.WithSpanProcessor(requestIDs{}), sdktrace.WithBatcher(exporter))
	log.Info("tracing is on")
	return &Tracer{provider, log}, nil
}

// GRPC returns the options that trace a gRPC server.
func (t *Tracer) GRPC() []grpc.ServerOption {
	if t.provider == nil {
		return nil
	}
	return []grpc.ServerOption{grpc.StatsHandler(otelgrpc.NewServerHandler(
		otelgrpc.WithTracerProvider(t.provider),
		otelgrpc.WithMeterProvider(noop.NewMeterProvider()),
		otelgrpc.WithPropagators(propagation.TraceContext{}),
		// Health checks and the peers' endless streams would be noise.
		otelgrpc.WithFilter(filters.Any(filters.ServicePrefix("envoy."), filters.ServicePrefix("rlsd.batch."))),
	))}
}

// Flush sends the last spans, and ends tracing.
func (t *Tracer) Flush() {
	if t.provider == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		t.log.Warn("the last spans were not sent", "error", err)
	}
}

// newExporter returns nil unless the variables ask for traces. As their specification
// says, a choice is read in any case, and an unknown one is logged and ignored.
func newExporter(ctx context.Context, log *slog.Logger) (sdktrace.SpanExporter, error) {
	choices := func(variable string, known ...string) (chosen []string) {
		for value := range strings.SplitSeq(strings.ToLower(os.Getenv(variable)), ",") {
			value = strings.TrimSpace(value)
			if slices.Contains(known, value) {
				chosen = append(chosen, value)
			} else if value != "" {
				log.Warn("ignoring a value that rlsd does not know", "variable", variable, "value", value, "known", strings.Join(known, ", "))
			}
		}
		return chosen
	}
	exporters := choices("OTEL_TRACES_EXPORTER", "otlp", "none")
	wanted := slices.Contains(exporters, "otlp") || len(exporters) == 0 && otlpSetting("ENDPOINT") != ""
	if !wanted || slices.Contains(choices("OTEL_SDK_DISABLED", "true", "false"), "true") {
		return nil, nil
	}
	protocols := slices.Concat(
		choices("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/protobuf", "grpc"),
		choices("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf", "grpc"))
	if cmp.Or(protocols...) == "grpc" {
		return otlptracegrpc.New(ctx)
	}
	return otlptracehttp.New(ctx)
}

func otlpSetting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}
