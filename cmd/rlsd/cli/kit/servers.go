package kit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"
)

// replicaWait is how long one of several replicas has to answer, before the next is tried.
const replicaWait = 2 * time.Second

// connect chooses the first of the servers that is ready, and sends the whole command to that one.
// It finds it with a call that changes nothing, so no write is ever sent to two replicas.
func (c *AdminClient) connect(ctx context.Context) error {
	servers := strings.Split(strings.ReplaceAll(c.server, " ", ""), ",")
	if slices.Contains(servers, "") {
		return fmt.Errorf("--server %q has an empty address; give HOST:PORT, or several with commas between them", c.server)
	}
	if len(servers) == 1 {
		return c.connectTo(servers[0])
	}
	// A mistake in the last address must not stay hidden until the day that it is needed.
	for _, server := range servers {
		if err := c.connectTo(server); err != nil {
			return err
		}
	}
	var failures []string
	for _, server := range servers {
		if err := c.connectTo(server); err != nil {
			return err
		}
		err := c.checkReady(ctx)
		if err == nil {
			return nil
		}
		failures = append(failures, fmt.Sprintf("\n  %s: %v", server, err))
	}
	return NoAnswer("answer from any replica's admin API", strings.Join(failures, ""), "admin address with --server")
}

// checkReady counts a replica that refuses the token as ready. Every other replica would refuse it
// too, and the command then reports the refusal.
func (c *AdminClient) checkReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, replicaWait)
	defer cancel()
	failure, failed := errors.AsType[*connect.Error](c.CheckAccess(ctx))
	if !failed || failure.Code() == connect.CodeUnauthenticated && connect.IsWireError(failure) {
		return nil
	}
	return errors.New(failure.Message())
}
