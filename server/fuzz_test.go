package server

import (
	"encoding/json"
	"testing"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"example.com/rlsd/cluster"
	"example.com/rlsd/internal/meter"
)

func addSeeds(f *testing.F, seeds ...proto.Message) {
	for _, seed := range seeds {
		data, err := proto.Marshal(seed)
		require.NoError(f, err)
		f.Add(data)
		f.Add(data[:len(data)-1])
	}
}

func decoding(data []byte) func(any) error {
	return func(message any) error { return message.(selfDecoding).decode(data) }
}

// FuzzShouldRateLimit holds the handler's own decoding and encoding to the generated code's.
func FuzzShouldRateLimit(f *testing.F) {
	s := start(f)
	addSeeds(f, request(account("acme")), request(costing("a", 11), refunding("b", 2), entries("request_id", "r"), costing("a", 0)),
		&rlsv3.RateLimitRequest{Domain: "d", HitsAddend: 3, Descriptors: []*descriptor{entries("x", "y", "account", "")}})
	f.Fuzz(func(t *testing.T, data []byte) {
		var want rlsv3.RateLimitRequest
		wellFormed := proto.Unmarshal(data, &want) == nil && len(data) <= maxRequestBytes &&
			want.Domain != "" && len(want.Descriptors) > 0 && len(want.Descriptors) <= maxDescriptors
		answer, err := s.shouldRateLimit(s.ctx, decoding(data))
		if err != nil {
			require.False(t, wellFormed, err)
			return
		}
		var response rlsv3.RateLimitResponse
		require.NoError(t, proto.Unmarshal(answer.(*encoded).data, &response))
		require.Equal(t, response.OverallCode == overLimit, json.Valid(response.RawBody))
		if wellFormed {
			require.Len(t, response.Statuses, len(want.Descriptors))
			requireSameCharges(t, &want, data)
		}
	})
}

func requireSameCharges(t *testing.T, want *rlsv3.RateLimitRequest, data []byte) {
	got, naive := &exchange{accountKey: "account"}, &exchange{}
	require.NoError(t, got.decode(data))
	for _, d := range want.Descriptors {
		hits := uint64(max(want.HitsAddend, 1))
		if d.HitsAddend != nil {
			hits = d.HitsAddend.Value
		}
		for _, entry := range d.Entries {
			if entry.Key != "account" {
				continue
			}
			r := meter.Request{Account: entry.Value, Cost: int64(min(max(hits, 1), meter.Everything))}
			if len(r.Account) == 0 || len(r.Account) > 256 {
				r.Account = cluster.Shared
			}
			if hits == 0 {
				r.Kind = meter.Look
			} else if d.IsNegativeHits {
				r.Kind = meter.Refund
			}
			naive.merge(r)
			break
		}
	}
	require.Equal(t, naive.charges, got.charges)
}

func FuzzCheck(f *testing.F) {
	s := start(f)
	addSeeds(f, authorizing("API key"), authorizing("Bearer"))
	f.Fuzz(func(t *testing.T, data []byte) {
		answer, err := s.check(s.ctx, decoding(data))
		if err != nil {
			require.Error(t, proto.Unmarshal(data, &authv3.CheckRequest{}))
			return
		}
		var response authv3.CheckResponse
		require.NoError(t, proto.Unmarshal(answer.(*encoded).data, &response))
		require.Equal(t, "UNAUTHORIZED", parseError(t, []byte(response.GetDeniedResponse().GetBody())).Code)
	})
}
