package main

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"
)

// maxCauses bounds the lines for one outage, since a cause may hold a port that differs each time.
const maxCauses = 5

// connectionCauses logs why etcd cannot be reached, once for each cause in an
// outage. etcd's client turns them all into "context deadline exceeded".
type connectionCauses struct {
	log    *slog.Logger
	mu     sync.Mutex
	logged []string
}

func (c *connectionCauses) intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.logged = nil
	} else if failure := status.Convert(err); failure.Code() == codes.DeadlineExceeded && conn.GetState() == connectivity.TransientFailure &&
		len(c.logged) < maxCauses && !slices.Contains(c.logged, failure.Message()) {
		c.logged = append(c.logged, failure.Message())
		c.log.Warn("cannot connect to etcd; retrying", "cause", failure.Message())
	}
	return err
}
