package envoy

import (
	"context"
	"slices"
	"testing"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	batchv1 "example.com/rlsd/gen/rlsd/batch/v1"
	"example.com/rlsd/internal/quota"
)

func startRoomy(t testing.TB) service {
	s := start(t).with("content-type", "application/grpc", ":authority", "rlsd", "user-agent", "test")
	s.SetLimits("acme", quota.RequestLimits(quota.MaxAmount, quota.MaxAmount, quota.MaxAmount))
	s.AddKey("secret", "acme")
	s.SetRules(t, `domain: api
descriptors:
- {key: remote_address, rate_limit: {unit: minute, requests_per_unit: 4000000000}}
- {key: all, value: "1", rate_limit: {unit: second, requests_per_unit: 4000000000}}`)
	return s
}

// The race detector empties pools at random, so this takes the best of several calls.
func TestAnAccountsDecisionAllocatesOnlyItsID(t *testing.T) {
	s, data := startRoomy(t), marshal(t, request(account("acme")))
	least, room := 100.0, make([]byte, 0, 256)
	for range 20 {
		least = min(least, testing.AllocsPerRun(1, func() { _, _ = s.ShouldRateLimit(s.ctx, data, room) }))
	}
	require.LessOrEqual(t, least, 1.0)
}

func BenchmarkAdapter(b *testing.B) {
	s := startRoomy(b)
	run := func(name string, method func(context.Context, []byte, []byte) ([]byte, error), message proto.Message) {
		b.Run(name, func(b *testing.B) {
			data, room := marshal(b, message), make([]byte, 0, 256)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := method(s.ctx, data, room); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("account", s.ShouldRateLimit, request(account("acme")))
	run("key", s.ShouldRateLimit, request(entries("rlsd.key", "Bearer secret", "rlsd.key", "-")))
	run("mixed", s.ShouldRateLimit, request(account("acme"), entries("remote_address", "203.0.113.7"), entries("all", "1")))
	run("denied", s.ShouldRateLimit, request(costing("small", 11)))
	run("batch of 100", s.Batch, &batchv1.ShouldRateLimitRequest{Requests: slices.Repeat([]*rlsv3.RateLimitRequest{request(account("acme"))}, 100)})
}
