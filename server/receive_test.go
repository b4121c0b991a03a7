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
	inBubble(t, func(t *testing.T, s *service) {
		ctx, vanish := context.WithCancel(t.Context())
		defer vanish()
		stall := func(conn *grpc.ClientConn) grpc.ClientStream {
			stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, rlsv3.RateLimitService_ShouldRateLimit_FullMethodName)
			require.NoError(t, err)
			return stream
		}
		slow := s.dial()
		for range maxStalledCalls {
			stall(slow)
		}
		// The server may pause its reading while the machine is busy. In the bubble, this takes no real time.
		time.Sleep(time.Minute)
		require.EqualValues(t, maxStalledCalls, s.receiving.Load())

		err := stall(s.dial()).RecvMsg(&rlsv3.RateLimitResponse{})
		require.Equal(t, codes.ResourceExhausted, status.Code(err))
		require.NoError(t, s.send(t.Context(), forAccount("acme")))

		vanish()
		time.Sleep(time.Minute)
		require.Zero(t, s.receiving.Load())
	})
}

func TestACallWithNoRequestSaysSo(t *testing.T) {
	stream, err := start(t).conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, rlsv3.RateLimitService_ShouldRateLimit_FullMethodName)
	require.NoError(t, err)
	require.NoError(t, stream.CloseSend())
	require.ErrorContains(t, stream.RecvMsg(&rlsv3.RateLimitResponse{}), "has no request")
}
