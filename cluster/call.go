package cluster

import (
	"context"
	"slices"
	"time"

	"example.com/rlsd/internal/meter"
)

// Decide charges all of a call's counters or none. It returns call.Err.
func (c *Cluster) Decide(ctx context.Context, call *meter.Call, now time.Time) error {
	if len(call.Requests) == 1 {
		call.Decisions = append(call.Decisions[:0], meter.Decision{})
		call.Decisions[0], call.Err = c.Take(ctx, &call.Requests[0], now)
	} else {
		call.Decisions, call.Err = c.TakeAll(ctx, call.Requests, now)
	}
	call.Denied = slices.ContainsFunc(call.Decisions, func(d meter.Decision) bool { return !d.Allowed })
	return call.Err
}

// DecideBatch decides each call on its own.
func (c *Cluster) DecideBatch(ctx context.Context, calls []*meter.Call, now time.Time) {
	for i := range calls {
		_ = c.Decide(ctx, calls[i], now) // it is in the call
	}
}
