package tracing

import (
	"cmp"
	"net/http"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// HTTP makes a span for each request that mux answers, except for health checks.
//
// It does not use otelhttp, which records the URL and the user agent. A proxy
// copies those from the client, so they may hold secrets or bytes that are not UTF-8.
func (t *Tracer) HTTP(mux http.Handler) http.Handler {
	if t.provider == nil {
		return mux
	}
	tracer := t.provider.Tracer("rlsd/http")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/healthcheck" {
			mux.ServeHTTP(w, r)
			return
		}
		ctx := propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
		ctx, span := tracer.Start(ctx, "HTTP", trace.WithSpanKind(trace.SpanKindServer))
		defer span.End()
		r = r.WithContext(ctx)
		response := &statusRecorder{w, http.StatusOK}
		mux.ServeHTTP(response, r)

		span.SetName(cmp.Or(r.Pattern, "HTTP"))
		span.SetAttributes(attribute.Int("http.response.status_code", response.status))
		// Where the proxy sent no request id, rlsd has made one for the answer.
		setCorrelationID(span, cmp.Or(w.Header().Get(requestIDHeader), r.Header.Get(requestIDHeader)))
		if response.status >= http.StatusInternalServerError {
			span.SetStatus(codes.Error, "")
		}
	})
}

type statusRecorder struct {
	http.ResponseWriter
	status int
}

func (s *statusRecorder) WriteHeader(status int) {
	s.status = status
	s.ResponseWriter.WriteHeader(status)
}
