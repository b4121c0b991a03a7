package server

import (
	"context"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"
)

// GRPC is a gRPC server whose connections pace their reads and gather their writes.
type GRPC struct {
	*grpc.Server
	pressure *backPressure
}

// Serve accepts connections until the server stops.
func (g *GRPC) Serve(listener net.Listener) error {
	return g.Server.Serve(grpcListener{listener, g.pressure})
}

type grpcListener struct {
	net.Listener
	pressure *backPressure
}

func (l grpcListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return newGRPCConn(conn, l.pressure), nil
}

type grpcConn struct {
	*pacedConn
	writes *gatheringConn
}

func newGRPCConn(conn net.Conn, pressure *backPressure) *grpcConn {
	writes := newGatheringConn(conn)
	return &grpcConn{&pacedConn{Conn: writes, pressure: pressure}, writes}
}

// connAddr is how a call finds its connection: grpc-go gives it only the addresses.
type connAddr struct {
	net.Addr
	conn *grpcConn
}

func (c *grpcConn) LocalAddr() net.Addr { return connAddr{c.pacedConn.LocalAddr(), c} }

// connOf takes the context of a call that came through GRPC.Serve.
func connOf(ctx context.Context) *grpcConn {
	caller, _ := peer.FromContext(ctx)
	return caller.LocalAddr.(connAddr).conn
}
