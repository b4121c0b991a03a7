package etcdclient

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"
)

// maxCauses bounds the lines for one outage, since a cause may hold a port that differs each time.
const maxCauses = 5

// connectionCauses logs why etcd cannot be used, once for each cause in an
// outage. etcd's client turns most into "context deadline exceeded".
type connectionCauses struct {
	log    *slog.Logger
	mu     sync.Mutex
	logged []string
}

func (c *connectionCauses) intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	failure := status.Convert(err)
	unreachable := failure.Code() == codes.DeadlineExceeded && conn.GetState() == connectivity.TransientFailure
	badLogin := failure.Code() == codes.InvalidArgument && method == etcdserverpb.Auth_Authenticate_FullMethodName

	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.logged = nil
	} else if (unreachable || badLogin) && len(c.logged) < maxCauses && !slices.Contains(c.logged, failure.Message()) {
		c.logged = append(c.logged, failure.Message())
		c.log.Warn("cannot connect to etcd; retrying", "cause", failure.Message())
	}
	return err
}

// Unreachable reports whether an error says only that etcd did not answer.
func Unreachable(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || status.Code(err) == codes.Unavailable
}
