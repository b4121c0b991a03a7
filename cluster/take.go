package cluster

import (
	"context"
	"time"

	"example.com/rlsd/internal/meter"
)

// Take is Decide for one counter.
func (c *Cluster) Take(ctx context.Context, r *meter.Request, now time.Time) (meter.Decision, error) {
	decisions, err := c.TakeAll(ctx, []meter.Request{*r}, now)
	return decisions[0], err
}

// TakeAll is Decide for a caller that has no meter.Call.
func (c *Cluster) TakeAll(ctx context.Context, requests []meter.Request, now time.Time) ([]meter.Decision, error) {
	call := meter.Call{Requests: requests}
	err := c.Decide(ctx, &call, now)
	return call.Decisions, err
}
