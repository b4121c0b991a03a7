package source

import (
	"context"
	"time"

	"example.com/rlsd/internal/wait"
	"example.com/rlsd/tiers/rules"
	"example.com/rlsd/tiers/store"
)

// A search for keys hashes every value of every rule. These pauses keep that to a small share of one core, however often the store changes.
const (
	leastKeySearchPause  = 250 * time.Millisecond
	keySearchPauseFactor = 50
)

// FollowKeys has the registry conceal each API key that is imported after a rule has named it, until ctx ends.
func FollowKeys(ctx context.Context, s *store.Store, registry *rules.Registry) {
	for {
		changed, start := s.Changed(), time.Now()
		registry.ConcealAgain()
		wait.Sleep(ctx, max(leastKeySearchPause, keySearchPauseFactor*time.Since(start)))
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
	}
}
