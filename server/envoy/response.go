package envoy

import (
	"context"
	"math"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/proto"

	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/answer"
	"example.com/rlsd/server/limiter"
)

// The fields of envoy.service.ratelimit.v3.RateLimitResponse.
const (
	overallCodeField     = 1
	statusesField        = 2
	responseHeadersField = 3
	requestHeadersField  = 4
	rawBodyField         = 5
	dynamicMetadataField = 6
)

// respond appends the RateLimitResponse to a call that has a verdict.
func (x *exchange) respond(ctx context.Context, call *limiter.Call, style answer.HeaderStyle) {
	verdict := &call.Verdict
	denied := verdict.Outcome != limiter.Allowed
	var requestID string
	if denied {
		requestID = answer.RequestID(header(ctx, answer.RequestIDHeader), call)
	}
	x.answer.Render(verdict, style, requestID)

	// Envoy's enable_x_ratelimit_headers makes the same headers from each current_limit,
	// and would add them to ours.
	withLimits := style != answer.XRateLimit || len(verdict.Limits) == 0 || !fromEnvoy(ctx)
	x.code(overallCodeField, denied)
	for i := range verdict.Statuses {
		status := x.open(statusesField)
		x.status(&verdict.Statuses[i], withLimits)
		x.close(status)
	}
	for _, h := range x.answer.Headers {
		x.header(responseHeadersField, h.Name, h.Value)
	}
	if denied {
		x.bytes(rawBodyField, x.answer.Body)
	}
	for name, value := range answer.ForAPI(verdict) {
		header := x.open(requestHeadersField)
		x.string(1, name)
		x.string(2, value)
		x.close(header)
	}
	x.dynamicMetadata(call)
}

func (w *writer) code(field byte, over bool) {
	if over {
		w.number(field, int64(rlsv3.RateLimitResponse_OVER_LIMIT))
	} else {
		w.number(field, int64(rlsv3.RateLimitResponse_OK))
	}
}

// status writes a DescriptorStatus.
func (w *writer) status(status *limiter.DescriptorStatus, withLimit bool) {
	const code, currentLimit, limitRemaining, durationUntilReset = 1, 2, 3, 4
	w.code(code, status.Over)
	if status.Exempt {
		w.number(limitRemaining, math.MaxUint32)
	}
	if !status.Metered {
		return
	}
	if withLimit {
		limit := w.open(currentLimit)
		w.rateLimit(status)
		w.close(limit)
	}
	w.number(limitRemaining, saturate(status.State.Remaining))
	w.wrapped(durationUntilReset, status.State.Reset)
}

func (w *writer) rateLimit(status *limiter.DescriptorStatus) {
	const requestsPerUnit, unit, name, unitMultiplier = 1, 2, 3, 4
	w.number(requestsPerUnit, saturate(status.State.Enforced()))
	// Envoy has no unit for requests in flight, so they get UNKNOWN.
	w.number(unit, int64(quota.WindowFromEnvoy(int32(status.State.Window.Unit()))))
	if status.Name != "" {
		w.string(name, status.Name)
	}
	if multiplier := status.State.Window.Multiplier(); multiplier > 1 {
		w.wrapped(unitMultiplier, int64(multiplier))
	}
}

// saturate fits an amount into one of Envoy's 32-bit fields.
func saturate(amount int64) int64 { return min(amount, math.MaxUint32) }

// wrapped writes a message whose first field is a number, such as a Duration of whole seconds.
func (w *writer) wrapped(field byte, value int64) {
	wrapper := w.open(field)
	w.number(1, value)
	w.close(wrapper)
}

// dynamicMetadata writes nothing for a request that simply passes, since Envoy pays dearly to parse and keep a Struct.
func (x *exchange) dynamicMetadata(call *limiter.Call) {
	verdict := &call.Verdict
	plain := verdict.Outcome == limiter.Allowed && !verdict.ShadowDenied
	// A gateway needs a sign that rlsd has approved the request. With an API key, that is the
	// account's header. With none, it is the account in the metadata.
	approval := plain && call.Stage == limiter.Before && verdict.KeyOwner == "" && verdict.Account != ""
	if plain && !approval && verdict.Ticket == "" && verdict.Metadata == nil {
		return
	}
	metadata := x.open(dynamicMetadataField)
	if approval {
		x.structField("account", verdict.Account)
	}
	for name, value := range x.answer.Metadata(verdict) {
		x.structField(name, value)
	}
	if verdict.Metadata != nil {
		nested, _ := proto.Marshal(verdict.Metadata) // The rules' loader has checked its strings.
		x.structField("metadata", nested)
	}
	x.close(metadata)
}
