package harness

import (
	"context"
	"crypto/tls"
	"strings"
	"testing"
	"time"

	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

func dial(t testing.TB, address string, config *tls.Config) *grpc.ClientConn {
	t.Helper()
	security := insecure.NewCredentials()
	if config != nil {
		security = credentials.NewTLS(config)
	}
	const redial = 20 * time.Millisecond
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(security), grpc.WithConnectParams(grpc.ConnectParams{
		Backoff:           backoff.Config{BaseDelay: redial, MaxDelay: redial, Multiplier: 1},
		MinConnectTimeout: patience,
	}))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// Request is the ShouldRateLimit request that Envoy sends for an account.
func Request(account string) *rlsv3.RateLimitRequest {
	return &rlsv3.RateLimitRequest{Domain: "api", Descriptors: []*ratelimitv3.RateLimitDescriptor{
		{Entries: []*ratelimitv3.RateLimitDescriptor_Entry{{Key: "account", Value: account}}},
	}}
}

// RateLimit returns a ShouldRateLimit client of this replica, safe for any goroutine.
func (r *Rlsd) RateLimit() rlsv3.RateLimitServiceClient {
	return rlsv3.NewRateLimitServiceClient(r.Conn)
}

// Hit charges the account one request, and reports whether it was admitted.
func (r *Rlsd) Hit(t testing.TB, account string) bool {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	response, err := r.RateLimit().ShouldRateLimit(ctx, Request(account), grpc.WaitForReady(true))
	require.NoError(t, err)
	return response.GetOverallCode() == rlsv3.RateLimitResponse_OK
}

// Describe makes a request from descriptors, each written as "key=value key=value".
func Describe(domain string, descriptors ...string) *rlsv3.RateLimitRequest {
	request := &rlsv3.RateLimitRequest{Domain: domain}
	for _, text := range descriptors {
		descriptor := &ratelimitv3.RateLimitDescriptor{}
		for _, field := range strings.Fields(text) {
			key, value, _ := strings.Cut(field, "=")
			descriptor.Entries = append(descriptor.Entries, &ratelimitv3.RateLimitDescriptor_Entry{Key: key, Value: value})
		}
		request.Descriptors = append(request.Descriptors, descriptor)
	}
	return request
}
