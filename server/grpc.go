package server

import (
	"context"
	"errors"
	"io"
	"runtime"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	// Reflection describes the services from these packages.
	_ "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"

	_ "example.com/rlsd/gen/rlsd/batch/v1"
	"example.com/rlsd/internal/vtcodec"
	"example.com/rlsd/server/envoy"
)

const (
	rateLimitService     = "envoy.service.ratelimit.v3.RateLimitService"
	authorizationService = "envoy.service.auth.v3.Authorization"
	batchService         = "rlsd.batch.v1.BatchService"

	// ratelimitHealthName is the service that health checks of envoyproxy/ratelimit ask about.
	ratelimitHealthName = "ratelimit"

	// maxStreamsPerConnection is where a client starts to queue, or opens another connection.
	maxStreamsPerConnection = 1024
)

// NewGRPC returns a gRPC server that is tuned for many small calls, with the
// gateways' services, health and reflection. Other services may be added to it,
// and must then see to their own callers.
func (s *Server) NewGRPC(options ...grpc.ServerOption) *GRPC {
	server := grpc.NewServer(append([]grpc.ServerOption{
		grpc.ForceServerCodecV2(codec{vtcodec.New()}),
		grpc.InTapHandle(s.screen),
		// Workers keep their grown stacks; a call that finds none free costs half as
		// much again. A forwarded call holds one while it waits.
		grpc.NumStreamWorkers(uint32(max(256, 64*runtime.GOMAXPROCS(0)))),
		// Fixed windows turn off the pings that estimate bandwidth.
		grpc.StaticStreamWindowSize(256 << 10),
		grpc.StaticConnWindowSize(4 << 20),
		grpc.MaxRecvMsgSize(MaxRequestBytes),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.MaxConcurrentStreams(maxStreamsPerConnection),
		grpc.ConnectionTimeout(10 * time.Second),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 20 * time.Second, Timeout: 10 * time.Second}),
		// The default hangs up on a client that pings more often than every five minutes.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Millisecond, PermitWithoutStream: true}),
	}, options...)...)

	adapter := envoy.New(s.config.Limiter, s.config.Headers)
	s.register(server, rateLimitService, "ShouldRateLimit", bytesPerCall, adapter.ShouldRateLimit)
	s.register(server, authorizationService, "Check", bytesPerCall, adapter.Check)
	s.register(server, batchService, "ShouldRateLimit", batchBytesPerCall, adapter.Batch)
	healthv1.RegisterHealthServer(server, s.health)
	reflection.Register(server)
	return &GRPC{server, s.backPressure}
}

// screen refuses a gateway's call on its headers alone, before it has a
// goroutine or a buffer. It runs on the connection's reader, so it must not block.
func (s *Server) screen(ctx context.Context, call *tap.Info) (context.Context, error) {
	conn := connOf(ctx)
	// grpc-go finds a method with or without the leading slash.
	service, _, _ := strings.Cut(strings.TrimPrefix(call.FullMethodName, "/"), "/")
	if service != rateLimitService && service != authorizationService && service != batchService {
		return ctx, nil
	}
	conn.carriesDecisions = true
	// checkToken would pass too, but only after two lookups on every call.
	if s.config.GatewayToken != "" {
		if err := s.checkToken(call.Header[TokenHeader], call.Header["authorization"]); err != nil {
			return ctx, s.refuseCall(err)
		}
	}
	ctx, inTime := conn.deductWait(ctx)
	if !inTime || s.shedder.full() {
		return ctx, s.refuseCall(errBusy)
	}
	conn.writes.callRead()
	return envoy.WithStage(ctx, call.Header), nil
}

// register adds a service whose one method takes and returns a message's bytes.
func (s *Server) register(server *grpc.Server, service, method string, bytesPerCall int, handle func(ctx context.Context, request, response []byte) ([]byte, error)) {
	answer := func(_ any, stream grpc.ServerStream) error {
		ctx, message := stream.Context(), &rawMessage{}
		connOf(ctx).writes.callBegun()
		if err := s.receive(stream, message); errors.Is(err, io.EOF) {
			return status.Error(codes.Internal, "the call has no request")
		} else if err != nil {
			return err
		}
		defer message.request.Free()
		pass, err := s.admit(ctx, loadOf(message.request.Len(), bytesPerCall))
		if err == nil {
			message.response, err = handle(ctx, message.request.ReadOnlyData(), message.scratch[:0])
			s.shedder.leave(pass)
		}
		if err != nil {
			return s.refuseCall(err)
		}
		return stream.SendMsg(message)
	}
	// The method is unary, and looks no different to a correct client. Declared as a stream of requests,
	// it spares each call a second read, with which grpc-go would check that no other request follows.
	description := grpc.StreamDesc{StreamName: method, Handler: answer, ClientStreams: true}
	server.RegisterService(&grpc.ServiceDesc{ServiceName: service, Streams: []grpc.StreamDesc{description}}, nil)
}

func (s *Server) refuseCall(err error) error { return status.Error(s.countRefusal(err), err.Error()) }
