package cluster

import (
	"context"
	"time"

	"example.com/rlsd/internal/logging"
	"example.com/rlsd/internal/wait"
)

// leaderKey elects the leader, which is whichever replica owns it.
const leaderKey = "leader"

// Leads reports whether this replica does the work that one replica does for all.
// For a moment two may think so, or none, so that work must be safe to repeat.
func (c *Cluster) Leads() bool { return c.Owns(leaderKey) }

func (c *Cluster) foldJournal(ctx context.Context) {
	failures := logging.NewFailureLog(c.log, "cannot fold the journal into a snapshot")
	for wait.Sleep(ctx, wait.NextBeat(time.Second/2)) {
		if c.mirror.Health().Reachable() && c.Leads() {
			err := c.journal.Fold(ctx)
			if ctx.Err() == nil {
				failures.Report(err)
			}
		}
	}
}

// Sync returns once this replica's copy holds all the usage that etcd held at the call.
func (c *Cluster) Sync(ctx context.Context) error { return c.mirror.Sync(ctx) }
