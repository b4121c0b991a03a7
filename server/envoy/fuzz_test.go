package envoy

import (
	"encoding/json"
	"strings"
	"testing"

	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/limiter"
	"example.com/rlsd/tiers/rules"
)

func addSeeds(f *testing.F, seeds ...proto.Message) {
	for _, seed := range seeds {
		data := marshal(f, seed)
		f.Add(data)
		f.Add(data[:len(data)-1])
	}
}

// FuzzShouldRateLimit holds the adapter's own decoding and encoding to the generated code's.
func FuzzShouldRateLimit(f *testing.F) {
	s := start(f)
	s.AddKey("secret", "acme")
	s.SetRules(f, "domain: api\ndescriptors: [{key: x, rate_limits: [{unit: minute, requests_per_unit: 2}, {unit: year, requests_per_unit: 9}]}]")
	own := entries("x", "y")
	own.Limit = &ratelimitv3.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: 2, Unit: typev3.RateLimitUnit_YEAR, UnitMultiplier: wrapperspb.UInt32(1 << 31)}
	addSeeds(f, request(account("acme")), request(costing("a", 11), refunding("b", 2), entries("request_id", "r"), costing("a", 0)),
		request(own, entries("x", "y"), entries("rlsd.key", "API secret")),
		&rlsv3.RateLimitRequest{Domain: "d", HitsAddend: 3, Descriptors: []*descriptor{entries("x", "y", "account", "")}})
	f.Fuzz(func(t *testing.T, data []byte) {
		var want rlsv3.RateLimitRequest
		wellFormed := proto.Unmarshal(data, &want) == nil &&
			want.Domain != "" && len(want.Descriptors) > 0 && len(want.Descriptors) <= limiter.MaxDescriptors
		answer, err := s.ShouldRateLimit(t.Context(), data, nil)
		if err != nil {
			require.False(t, wellFormed, err)
			return
		}
		var response rlsv3.RateLimitResponse
		require.NoError(t, proto.Unmarshal(answer, &response))
		require.Equal(t, response.OverallCode == overLimit, json.Valid(response.RawBody))
		if wellFormed {
			require.Len(t, response.Statuses, len(want.Descriptors))
			requireDecodedAs(t, &want, data)
		}
	})
}

func requireDecodedAs(t *testing.T, want *rlsv3.RateLimitRequest, data []byte) {
	var call limiter.Call
	require.NoError(t, decodeRequest(data, &call))
	require.Equal(t, []any{want.Domain, want.HitsAddend}, []any{string(call.Domain), call.Cost})
	for i, d := range want.Descriptors {
		got := call.Descriptors[i]
		require.Equal(t, []any{d.HitsAddend.GetValue(), d.HitsAddend != nil, d.IsNegativeHits}, []any{got.Cost, got.HasCost, got.Refund})
		require.Equal(t, rules.Limit{
			Requests: d.Limit.GetRequestsPerUnit(), Window: quota.WindowFromEnvoy(int32(d.Limit.GetUnit())).Times(d.Limit.GetUnitMultiplier().GetValue()),
		}, got.Limit)
		require.Len(t, got.Entries, len(d.Entries))
		for e, entry := range d.Entries {
			require.Equal(t, []string{entry.Key, entry.Value}, []string{string(got.Entries[e].Key), string(got.Entries[e].Value)})
		}
	}
}

// FuzzCheck wants the answer that the headers deserve when the generated code reads them.
func FuzzCheck(f *testing.F) {
	s := start(f)
	s.AddKey("secret", "acme")
	addSeeds(f, sending("authorization", "API secret"), sending("x-api-key", "secret"), sending("authorization", "API guess"), sending("authorization", "Bearer"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var request authv3.CheckRequest
		wellFormed := proto.Unmarshal(data, &request) == nil
		answer, err := s.Check(t.Context(), data, nil)
		if err != nil {
			require.False(t, wellFormed, err)
			return
		}
		var response authv3.CheckResponse
		require.NoError(t, proto.Unmarshal(answer, &response))
		accepted := response.GetOkResponse() != nil
		if accepted {
			require.Equal(t, map[string]any{"account": "acme", "key_id": "k-1"}, response.DynamicMetadata.AsMap())
			require.True(t, strings.Contains(string(data), "secret") || strings.Contains(strings.ToLower(string(data)), "basic"))
		} else {
			require.Equal(t, "UNAUTHORIZED", parseError(t, []byte(response.GetDeniedResponse().GetBody())).Code)
		}
		if http := request.GetAttributes().GetRequest().GetHttp(); wellFormed && http.GetHeaderMap() == nil {
			want := s.CheckKey([]byte(http.GetHeaders()["authorization"]), []byte(http.GetHeaders()["x-api-key"]))
			require.Equal(t, want.Outcome == limiter.Allowed, accepted)
		}
	})
}
