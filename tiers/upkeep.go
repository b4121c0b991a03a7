package tiers

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

const (
	upkeepEvery    = time.Second
	upkeepLogEvery = time.Minute
)

// keepUp does the writes that nobody asks for. Every replica tries; versions
// see to it that each is made once.
func (s *Store) keepUp(ctx context.Context) {
	select {
	case <-s.mirror.Loaded():
	case <-ctx.Done():
		return
	}
	ctx = WithCaller(ctx, Caller{Name: upkeepName, Role: adminv1.Role_ROLE_ADMIN})
	markReady := sync.OnceFunc(func() { close(s.ready) })
	var lastLogged time.Time
	for {
		err := s.writeMissingPlans(ctx)
		if err == nil {
			markReady()
			err = s.removeEndedPasses(ctx)
		}
		if err != nil && ctx.Err() == nil && time.Since(lastLogged) > upkeepLogEvery {
			lastLogged = time.Now()
			s.log.Warn("cannot write the built-in plans or remove ended day passes; will retry", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(upkeepEvery):
		}
	}
}

func (s *Store) writeMissingPlans(ctx context.Context) error {
	if len(s.state().missingPlans()) == 0 {
		return nil
	}
	_, err := s.write(ctx, "plan.set", intent{reason: "built-in plan"}, func(tx *transaction) error {
		for _, plan := range tx.missingPlans() {
			tx.putPlan(nil, plan)
		}
		return nil
	})
	return err
}

func (s *snapshot) missingPlans() []*plan {
	return slices.DeleteFunc(slices.SortedFunc(maps.Values(builtInPlans()), comparePlans), func(p *plan) bool {
		return s.plans[p.name] != nil || s.damaged[planPrefix+p.name] != 0
	})
}

func (s *Store) removeEndedPasses(ctx context.Context) error {
	for {
		if first, ok := s.state().passes.Min(); !ok || first.second > s.now().Unix() {
			return nil
		}
		_, err := s.write(ctx, "pass.expire", intent{reason: "the day pass ended"}, func(tx *transaction) error {
			tx.passes.AscendLessThan(endingsAfter(tx.now), func(pass ending) bool {
				tx.putAccount(pass.account.id(), pass.account.version(), pass.account.account(), nil)
				return !tx.full()
			})
			return nil
		})
		if err != nil {
			return err
		}
	}
}
