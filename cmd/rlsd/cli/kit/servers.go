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
	// Every address is checked first, so that a mistake in the last one does not stay hidden until the day that it is needed.
	var targets []target
	for _, server := range servers {
		target, err := c.newTarget(server)
		if err != nil {
			return err
		}
		targets = append(targets, target)
	}
	if len(targets) == 1 {
		c.use(targets[0])
		return nil
	}
	var failures []string
	for _, target := range targets {
		c.use(target)
		err := c.checkReady(ctx)
		if err == nil {
			return nil
		}
		failures = append(failures, fmt.Sprintf("\n  %s: %v", target.address, err))
	}
	return NoAnswer("answer from any replica's admin API", strings.Join(failures, ""), "admin address with --server")
}

// use sends the calls that follow to a target.
func (c *AdminClient) use(t target) {
	c.AdminServiceClient, c.server, c.TokenSource = t.client, t.address, t.tokenSource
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
