package tracing

import (
	"context"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"google.golang.org/grpc/metadata"
)

// maxRequestID is the longest id that becomes a correlation id.
const maxRequestID = 128

// requestIDs lets the id that a customer quotes lead to a trace.
type requestIDs struct{}

func (requestIDs) OnStart(call context.Context, span sdktrace.ReadWriteSpan) {
	// One string that is not UTF-8 would fail its whole batch of spans.
	if ids := metadata.ValueFromIncomingContext(call, "x-request-id"); len(ids) > 0 && len(ids[0]) <= maxRequestID && utf8.ValidString(ids[0]) {
		span.SetAttributes(attribute.String("rlsd.correlation_id", ids[0]))
	}
}

func (requestIDs) OnEnd(sdktrace.ReadOnlySpan)      {}
func (requestIDs) Shutdown(context.Context) error   { return nil }
func (requestIDs) ForceFlush(context.Context) error { return nil }
