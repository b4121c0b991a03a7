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

func facts() *descriptor {
	return entries("rlsd.key", "Bearer secret", "rlsd.key", "-", "rlsd.key", "-", "remote_address", "203.0.113.7",
		"rlsd.method", "GET", "rlsd.path", "/v1/listings?page=2", "rlsd.reports_end", "true")
}

// A call may allocate its account's id or its key, and the key of each rule's counter.
// The race detector empties pools at random, so this takes the best of several calls.
func TestADecisionAllocatesOnlyItsKeys(t *testing.T) {
	s, buffer := startRoomy(t), make([]byte, 0, 256)
	for d, most := range map[*descriptor]float64{account("acme"): 1, entries("rlsd.key", "Bearer secret"): 1, facts(): 2} {
		data, least := marshal(t, request(d)), 100.0
		for range 20 {
			least = min(least, testing.AllocsPerRun(1, func() { _, _ = s.ShouldRateLimit(s.ctx, data, buffer) }))
		}
		require.LessOrEqual(t, least, most, d)
	}
}

func BenchmarkAdapter(b *testing.B) {
	s := startRoomy(b)
	run := func(name string, method func(context.Context, []byte, []byte) ([]byte, error), message proto.Message) {
		b.Run(name, func(b *testing.B) {
			data, buffer := marshal(b, message), make([]byte, 0, 256)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := method(s.ctx, data, buffer); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("account", s.ShouldRateLimit, request(account("acme")))
	run("key", s.ShouldRateLimit, request(entries("rlsd.key", "Bearer secret", "rlsd.key", "-")))
	run("mixed", s.ShouldRateLimit, request(account("acme"), entries("remote_address", "203.0.113.7"), entries("all", "1")))
	const key, address = "rlsd.key", "203.0.113.7"
	run("three descriptors", s.ShouldRateLimit, request(entries(key, "Bearer secret", key, "-", key, "-"), entries(key, "-", "remote_address", address), entries("remote_address", address)))
	run("facts", s.ShouldRateLimit, request(facts()))
	run("denied", s.ShouldRateLimit, request(costing("small", 11)))
	run("batch of 100", s.Batch, &batchv1.ShouldRateLimitRequest{Requests: slices.Repeat([]*rlsv3.RateLimitRequest{request(account("acme"))}, 100)})
}
