package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/rlsd/internal/meter"
)

// TakeAll decides requests for distinct accounts as one: if any is denied, none
// is charged. Refunds always apply. Like Take, it may change an account to Shared.
func (c *Cluster) TakeAll(ctx context.Context, requests []meter.Request, now time.Time) ([]meter.Decision, error) {
	decisions := make([]meter.Decision, len(requests))
	take := func(ctx context.Context, i int, kind meter.Kind) (err error) {
		r := requests[i]
		r.Kind, r.Second = kind, decisions[i].Second
		decisions[i], err = c.Take(ctx, &r, now)
		return err
	}

	// The charges that a look refuses go first, so a denial seldom has any to take back.
	var refused, admitted []int
	lookDenied := false
	for i, r := range requests {
		kind := r.Kind
		if kind == meter.Charge {
			kind = meter.Look
		}
		switch err := take(ctx, i, kind); {
		case err != nil:
			return nil, err
		case r.Kind != meter.Charge:
			lookDenied = lookDenied || !decisions[i].Allowed
		case decisions[i].Allowed:
			admitted = append(admitted, i)
		default:
			refused = append(refused, i)
		}
	}
	if lookDenied {
		return decisions, nil
	}

	charges := slices.Concat(refused, admitted)
	for done, i := range charges {
		if err := take(ctx, i, meter.Charge); err != nil || !decisions[i].Allowed {
			for _, charged := range charges[:done] {
				err = errors.Join(err, take(context.WithoutCancel(ctx), charged, meter.Undo))
			}
			return decisions, err
		}
	}
	return decisions, nil
}
