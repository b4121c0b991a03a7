package bench

import (
	"context"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
)

// NewFloor returns a tuned grpc-go server that admits every call and does
// nothing else: the cost of the transport and the generated codec alone.
func NewFloor() *grpc.Server {
	server := grpc.NewServer(
		// More workers than calls in flight, so that no call starts a goroutine and grows its stack.
		grpc.NumStreamWorkers(256),
		// Static windows turn off the pings that estimate bandwidth.
		grpc.StaticStreamWindowSize(1<<20),
		grpc.StaticConnWindowSize(16<<20),
	)
	rlsv3.RegisterRateLimitServiceServer(server, floor{})
	return server
}

type floor struct{}

func (floor) ShouldRateLimit(context.Context, *rlsv3.RateLimitRequest) (*rlsv3.RateLimitResponse, error) {
	return &rlsv3.RateLimitResponse{OverallCode: rlsv3.RateLimitResponse_OK}, nil
}
