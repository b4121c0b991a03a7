package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/rlsd/internal/meter"
)

// TakeAll decides requests for distinct accounts as one: if any is denied, none
// is charged. Refunds always apply.
func (c *Cluster) TakeAll(ctx context.Context, requests []meter.Request, now time.Time) ([]meter.Decision, error) {
	// Looking first means that a denial seldom has any charge to take back.
	decisions := make([]meter.Decision, len(requests))
	for i, look := range requests {
		if look.Kind == meter.Charge {
			look.Kind = meter.Look
		}
		var err error
		if decisions[i], err = c.Take(ctx, &look, now); err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(decisions, func(d meter.Decision) bool { return !d.Allowed }) {
		return decisions, nil
	}

	for i := range requests {
		if requests[i].Kind != meter.Charge {
			continue
		}
		var err error
		if decisions[i], err = c.Take(ctx, &requests[i], now); err != nil || !decisions[i].Allowed {
			return decisions, errors.Join(err, c.undo(context.WithoutCancel(ctx), requests[:i], decisions, now))
		}
	}
	return decisions, nil
}

func (c *Cluster) undo(ctx context.Context, requests []meter.Request, decisions []meter.Decision, now time.Time) error {
	for i, undo := range requests {
		if undo.Kind != meter.Charge {
			continue
		}
		undo.Kind, undo.Second = meter.Undo, decisions[i].Second
		var err error
		if decisions[i], err = c.Take(ctx, &undo, now); err != nil {
			return err
		}
	}
	return nil
}
