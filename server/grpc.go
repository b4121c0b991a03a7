package server

import (
	"net"
	"runtime"
	"time"

	"golang.org/x/net/netutil"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/keepalive"
)

const (
	// maxMessageBytes has room for a Check with Envoy's largest headers, and for a peer's batch.
	maxMessageBytes = 256 << 10
	// maxStreamsPerConnection is where a client starts to queue, or opens another connection.
	maxStreamsPerConnection = 1024
	maxConnections          = 4096
)

// LimitConnections makes further connections wait in the kernel's queue.
func LimitConnections(listener net.Listener) net.Listener {
	return netutil.LimitListener(listener, maxConnections)
}

// NewGRPC returns a gRPC server tuned for many small calls.
func NewGRPC(options ...grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append([]grpc.ServerOption{
		grpc.ForceServerCodecV2(codec{encoding.GetCodecV2(protocodec.Name)}),
		// Workers keep their grown stacks; a call that finds none free costs half as
		// much again. A forwarded call holds one while it waits.
		grpc.NumStreamWorkers(uint32(max(256, 64*runtime.GOMAXPROCS(0)))),
		// Fixed windows turn off the pings that estimate bandwidth.
		grpc.StaticStreamWindowSize(maxMessageBytes),
		grpc.StaticConnWindowSize(4 << 20),
		grpc.MaxRecvMsgSize(maxMessageBytes),
		grpc.MaxHeaderListSize(64 << 10),
		grpc.MaxConcurrentStreams(maxStreamsPerConnection),
		grpc.ConnectionTimeout(10 * time.Second),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 20 * time.Second, Timeout: 10 * time.Second}),
		// The default hangs up on a client that pings more often than every five minutes.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Millisecond, PermitWithoutStream: true}),
	}, options...)...)
}
