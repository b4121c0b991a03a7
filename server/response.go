package server

import (
	"context"
	"slices"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"example.com/rlsd/internal/meter"
)

// The fields of envoy.service.ratelimit.v3.RateLimitResponse.
const (
	overallCodeField     = 1
	statusesField        = 2
	responseHeadersField = 3
	rawBodyField         = 5
	dynamicMetadataField = 6
)

func (c *charge) denied() bool { return !c.decision.Allowed && !c.grant.Shadow }

func (c *charge) remaining(w meter.Window) int64 { return c.Limits.Remaining(w, c.decision.Used[w]) }

// binds reports whether c rather than other is what the client should hear about.
func (c *charge) binds(other *charge) bool {
	switch {
	case c.denied() != other.denied():
		return c.denied()
	case c.denied():
		return c.decision.Wait > other.decision.Wait
	default:
		return c.remaining(c.decision.Binding) < other.remaining(other.decision.Binding)
	}
}

// respond writes the RateLimitResponse.
func (x *exchange) respond(ctx context.Context, style HeaderStyle, now int64) *encoded {
	var binding *charge
	for i := range x.charges {
		if c := &x.charges[i]; binding == nil || c.binds(binding) {
			binding = c
		}
	}
	w := &x.writer
	w.out = w.out[:0]
	denied := binding != nil && binding.denied()
	w.code(overallCodeField, denied)
	for _, place := range x.descriptors {
		status := w.open(statusesField)
		if place == unmetered {
			w.code(1, false)
		} else {
			w.status(&x.charges[place])
		}
		w.close(status)
	}
	if binding != nil {
		w.quotaHeaders(style, binding, now)
	}
	if denied {
		w.denial(binding, correlationID(ctx, x.requestID))
	}
	return &encoded{data: slices.Clone(w.out)}
}

func (w *writer) code(field byte, denied bool) {
	if denied {
		w.number(field, int64(rlsv3.RateLimitResponse_OVER_LIMIT))
	} else {
		w.number(field, int64(rlsv3.RateLimitResponse_OK))
	}
}

// status writes a DescriptorStatus for the binding window.
func (w *writer) status(c *charge) {
	w.code(1, c.denied())
	window := c.decision.Binding
	if c.Limits[window] == meter.Unlimited {
		return
	}
	limit := w.open(2)
	w.number(1, c.Limits[window])
	w.number(2, int64(rlsv3.RateLimitResponse_RateLimit_MINUTE)+int64(window))
	w.string(3, window.String())
	w.close(limit)
	w.number(3, c.remaining(window))
	reset := w.open(4)
	w.number(1, c.decision.Reset[window])
	w.close(reset)
}

// denial writes the 429 for a gateway to pass on, and the metadata from which
// Envoy's response filter builds the same.
func (w *writer) denial(c *charge, correlationID string) {
	wait := c.decision.Wait
	w.header(func() { w.text("content-type") }, func() { w.text("application/json") })
	w.header(func() { w.text("retry-after") }, func() { w.decimal(wait) })
	body := w.open(rawBodyField)
	w.rateLimitedBody(wait, correlationID)
	w.close(body)

	account := c.Key
	const numberValue, stringValue = 2, 3
	metadata := w.open(dynamicMetadataField)
	w.structField("retry_after_seconds", func() { w.double(numberValue, float64(wait)) })
	w.structField("window", func() { w.string(stringValue, c.decision.Binding.String()) })
	w.structField("account", func() { w.string(stringValue, account) })
	w.structField("plan", func() { w.string(stringValue, c.grant.Plan) })
	w.close(metadata)
}

// structField writes one entry of a google.protobuf.Struct.
func (w *writer) structField(name string, writeValue func()) {
	entry := w.open(1)
	w.string(1, name)
	value := w.open(2)
	writeValue()
	w.close(value)
	w.close(entry)
}
