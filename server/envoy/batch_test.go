package envoy

import (
	"slices"
	"testing"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	batchv1 "example.com/rlsd/gen/rlsd/batch/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/server/limiter"
)

func (s service) batch(requests ...*rlsv3.RateLimitRequest) []*rlsv3.RateLimitResponse {
	var response batchv1.ShouldRateLimitResponse
	s.exchange(s.Batch, &batchv1.ShouldRateLimitRequest{Requests: requests}, &response)
	require.Len(s.t, response.Responses, len(requests))
	return response.Responses
}

func TestABatchAnswersAsSingleCallsWould(t *testing.T) {
	requests := slices.Repeat([]*rlsv3.RateLimitRequest{
		request(account("acme")), request(entries("rlsd.key", "secret"), entries("a", "1")), request(entries("rlsd.key", "guess")),
		request(costing("globex", 4), account("acme")), request(refunding("acme", 1)), request(entries("other", "1")),
	}, 8)
	single, batched := start(t).with("x-request-id", "r"), start(t).with("x-request-id", "r")
	for _, s := range []service{single, batched} {
		s.AddKey("secret", "acme")
		s.SetRules(t, "domain: api\ndescriptors: [{key: a, rate_limit: {unit: minute, requests_per_unit: 2}}]")
	}
	for _, part := range [][]*rlsv3.RateLimitRequest{requests, nil, requests[:5]} {
		for i, response := range batched.batch(part...) {
			want := single.send(part[i])
			require.True(t, proto.Equal(want, response), "request %d\nwant %v\ngot  %v", i, want, response)
		}
	}
}

func TestARequestThatFailsSpoilsNoOtherInItsBatch(t *testing.T) {
	s := start(t)
	s.BeforeDecide = func(call *counters.Call) error {
		if call.Requests[0].Key == "far" {
			return counters.ErrOverloaded
		}
		return nil
	}
	var outcomes []string
	for _, response := range s.batch(request(account("acme")), request(), request(account("far")), request(account("acme"))) {
		outcomes = append(outcomes, response.OverallCode.String()+" "+response.DynamicMetadata.GetFields()["code"].GetStringValue())
	}
	require.Equal(t, []string{"OK ", "UNKNOWN INVALID_ARGUMENT", "UNKNOWN RESOURCE_EXHAUSTED", "OK "}, outcomes)
}

func TestABatchPastTheLimitIsRefusedWhole(t *testing.T) {
	s := start(t)
	requests := slices.Repeat([]*rlsv3.RateLimitRequest{request(account("acme"))}, MaxBatch+1)
	_, err := s.Batch(s.ctx, marshal(t, &batchv1.ShouldRateLimitRequest{Requests: requests}), nil)
	require.ErrorIs(t, err, limiter.ErrInvalid)
	require.Zero(t, s.Used("acme"))
	s.batch(requests[:MaxBatch]...)
	require.Equal(t, 10, s.Used("acme"))
}
