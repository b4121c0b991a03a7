package tracing

import (
	"context"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/metadata"
)

const (
	requestIDHeader = "x-request-id"
	// maxRequestID is the longest id that becomes a correlation id.
	maxRequestID = 128
)

// setCorrelationID lets the id that a customer quotes lead to a trace.
func setCorrelationID(span trace.Span, id string) {
	// One string that is not UTF-8 would fail its whole batch of spans.
	if id != "" && len(id) <= maxRequestID && utf8.ValidString(id) {
		span.SetAttributes(attribute.String("rlsd.correlation_id", id))
	}
}

// requestIDs gives the span of a gRPC call its correlation id.
type requestIDs struct{}

func (requestIDs) OnStart(call context.Context, span sdktrace.ReadWriteSpan) {
	if ids := metadata.ValueFromIncomingContext(call, requestIDHeader); len(ids) > 0 {
		setCorrelationID(span, ids[0])
	}
}

func (requestIDs) OnEnd(sdktrace.ReadOnlySpan)      {}
func (requestIDs) Shutdown(context.Context) error   { return nil }
func (requestIDs) ForceFlush(context.Context) error { return nil }
