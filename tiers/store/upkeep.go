package store

import (
	"context"
	"sync"
	"time"

	"example.com/rlsd/internal/logging"
	"example.com/rlsd/internal/wait"
	"example.com/rlsd/tiers"
)

const upkeepEvery = time.Second

// runUpkeep makes the writes that rlsd makes by itself. Every replica tries them. Each write is
// conditional on its records' versions, so only one replica succeeds.
func (s *Store) runUpkeep(ctx context.Context) {
	select {
	case <-s.mirror.Loaded():
	case <-ctx.Done():
		return
	}
	ctx = tiers.WithCaller(ctx, tiers.Caller{Name: tiers.UpkeepName, Role: tiers.Admin})
	markReady := sync.OnceFunc(func() { close(s.ready) })
	failures := logging.NewFailureLog(s.log, "cannot write the built-in plans or remove ended day passes")
	for {
		err := s.writeMissingPlans(ctx)
		if err == nil {
			markReady()
			err = s.RemoveEndedPasses(ctx)
		}
		if ctx.Err() == nil {
			failures.Report(err)
		}
		if !wait.Sleep(ctx, wait.NextBeat(upkeepEvery)) {
			return
		}
	}
}

func (s *Store) writeMissingPlans(ctx context.Context) error {
	if len(s.State().missingPlans()) == 0 {
		return nil
	}
	_, err := s.Write(ctx, Intent{Action: "plan.set", Reason: "built-in plan"}, func(tx *Tx) error {
		for _, plan := range tx.missingPlans() {
			tx.PutPlan(plan)
		}
		return nil
	})
	return err
}

// RemoveEndedPasses deletes the day passes that have ended by every clock. Run does so every second.
func (s *Store) RemoveEndedPasses(ctx context.Context) error {
	remove := func(tx *Tx) error {
		for pass := range between(tx.endings, passEnding, Position{}, tx.Horizon) {
			tx.PutAccount(pass.account.id(), nil)
			if tx.Full() {
				break
			}
		}
		return nil
	}
	for {
		// Most seconds have nothing to remove, and finding that out asks nothing of etcd.
		draft := s.begin()
		if err := remove(draft); err != nil || !draft.Changed() {
			return err
		}
		if _, err := s.Write(ctx, Intent{Action: "pass.expire", Reason: "the day pass ended"}, remove); err != nil {
			return err
		}
	}
}
