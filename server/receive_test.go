package server

import (
	"context"
	"testing"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func TestStalledCallsAreBoundedAndCrowdNobodyOut(t *testing.T) {
	s := start(t)
	ctx, vanish := context.WithCancel(s.ctx)
	defer vanish()
	stall := func(conn *grpc.ClientConn) grpc.ClientStream {
		stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, rlsv3.RateLimitService_ShouldRateLimit_FullMethodName)
		require.NoError(t, err)
		return stream
	}
	requireStalled := func(calls int64) {
		require.Eventually(t, func() bool { return s.receiving.Load() == calls }, time.Minute, time.Millisecond)
	}
	slow := s.dial(t)
	for range maxStalledCalls {
		stall(slow)
	}
	requireStalled(maxStalledCalls)

	err := stall(s.dial(t)).RecvMsg(&rlsv3.RateLimitResponse{})
	require.Equal(t, codes.ResourceExhausted, status.Code(err))
	require.Eventually(t, func() bool {
		response, _ := s.send(s.ctx, request(account("acme")))
		return response.GetOverallCode() == ok
	}, time.Minute, time.Millisecond)

	vanish()
	requireStalled(0)
}
