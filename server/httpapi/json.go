package httpapi

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"strconv"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/encoding/protojson"

	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/answer"
	"example.com/rlsd/server/limiter"
	"example.com/rlsd/tiers/rules"
)

// maxPooledBytes is the largest request whose working memory is kept for the next.
const maxPooledBytes = 64 << 10

// JSON is ShouldRateLimit with both messages in protobuf's JSON form.
func (a *API) JSON(w http.ResponseWriter, r *http.Request, body []byte) error {
	var request rlsv3.RateLimitRequest
	if err := protojson.Unmarshal(body, &request); err != nil {
		return fmt.Errorf("%w: the body is not a RateLimitRequest in JSON: %w", limiter.ErrInvalid, err)
	}
	x := a.borrow()
	if len(body) <= maxPooledBytes {
		defer a.exchanges.Put(x)
	}
	fillCall(&x.call, &request)
	if x.call.NeedsIdempotency() {
		x.call.IdempotencyKey = r.Header.Get(answer.IdempotencyHeader)
	}
	if err := a.limiter.Decide(r.Context(), &x.call); err != nil {
		return err
	}
	var requestID string
	if x.call.Verdict.Outcome != limiter.Allowed {
		requestID = answer.RequestID(r.Header.Get(answer.RequestIDHeader), &x.call)
	}
	x.answer.Render(&x.call.Verdict, a.style, requestID)
	writeJSON(w, x.answer.Status, newResponse(&x.call.Verdict, &x.answer))
	return nil
}

func fillCall(call *limiter.Call, request *rlsv3.RateLimitRequest) {
	call.Domain, call.Cost = []byte(request.GetDomain()), request.GetHitsAddend()
	for _, given := range request.GetDescriptors() {
		d := call.AddDescriptor()
		for _, entry := range given.GetEntries() {
			d.Add([]byte(entry.GetKey()), []byte(entry.GetValue()))
		}
		d.Cost, d.HasCost, d.Refund = given.GetHitsAddend().GetValue(), given.GetHitsAddend() != nil, given.GetIsNegativeHits()
		limit := given.GetLimit()
		d.Limit = rules.Limit{
			Requests: limit.GetRequestsPerUnit(), Window: quota.WindowFromEnvoy(int32(limit.GetUnit())).Times(limit.GetUnitMultiplier().GetValue()),
		}
	}
}

// response is a RateLimitResponse as protojson writes one. Building the message
// for protojson to walk would cost more than the decision and the request together.
type response struct {
	OverallCode          string         `json:"overallCode"`
	Statuses             []status       `json:"statuses"`
	ResponseHeadersToAdd []header       `json:"responseHeadersToAdd,omitempty"`
	RequestHeadersToAdd  []header       `json:"requestHeadersToAdd,omitempty"`
	RawBody              []byte         `json:"rawBody,omitempty"`
	DynamicMetadata      map[string]any `json:"dynamicMetadata,omitempty"`
}

type status struct {
	Code               string    `json:"code"`
	CurrentLimit       rateLimit `json:"currentLimit,omitzero"`
	LimitRemaining     int64     `json:"limitRemaining,omitempty"`
	DurationUntilReset string    `json:"durationUntilReset,omitempty"`
}

type rateLimit struct {
	Name            string `json:"name,omitempty"`
	RequestsPerUnit int64  `json:"requestsPerUnit,omitempty"`
	Unit            string `json:"unit"`
	UnitMultiplier  uint32 `json:"unitMultiplier,omitempty"`
}

type header struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

func newResponse(verdict *limiter.Verdict, rendered *answer.Answer) *response {
	denied := verdict.Outcome != limiter.Allowed
	r := &response{
		OverallCode: codeName(denied), RawBody: rendered.Body,
		Statuses: make([]status, len(verdict.Statuses)), ResponseHeadersToAdd: make([]header, len(rendered.Headers)),
	}
	for i := range verdict.Statuses {
		r.Statuses[i] = newStatus(&verdict.Statuses[i])
	}
	for i, h := range rendered.Headers {
		r.ResponseHeadersToAdd[i] = header{h.Name, string(h.Value)}
	}
	if !denied && verdict.KeyOwner != "" {
		r.RequestHeadersToAdd = []header{{answer.AccountHeader, verdict.KeyOwner}}
	}
	if denied || verdict.ShadowDenied || verdict.Metadata != nil {
		r.DynamicMetadata = maps.Collect(rendered.Metadata(verdict))
	}
	if verdict.Metadata != nil {
		r.DynamicMetadata["metadata"] = verdict.Metadata.AsMap()
	}
	return r
}

func newStatus(given *limiter.Status) status {
	s := status{Code: codeName(given.Over)}
	if given.Exempt {
		s.LimitRemaining = math.MaxUint32
	}
	if window := &given.Window; given.Metered {
		unit := rlsv3.RateLimitResponse_RateLimit_Unit_name[int32(window.Span.Unit)]
		s.CurrentLimit = rateLimit{Name: given.Name, RequestsPerUnit: window.Limit, Unit: unit}
		if window.Span.Multiplier > 1 {
			s.CurrentLimit.UnitMultiplier = window.Span.Multiplier
		}
		s.LimitRemaining, s.DurationUntilReset = window.Remaining, strconv.FormatInt(window.Reset, 10)+"s"
	}
	return s
}

func codeName(over bool) string {
	if over {
		return "OVER_LIMIT"
	}
	return "OK"
}
