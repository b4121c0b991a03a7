package replica

import (
	"context"

	"example.com/rlsd/tiers/store"
)

// wireTiers keeps a copy of the plans and accounts that etcd holds.
func (r *Replica) wireTiers(context.Context) error {
	r.tiers = store.New(store.Config{
		Etcd: r.etcd, Shadow: r.config.Shadow, CheckWrite: r.checkWrite, BeforeEdit: r.recordTerms,
		Now: r.config.Now, Horizon: r.clock.Horizon, Log: r.log, Metrics: r.metrics,
	})
	r.runAfter(r.fence.Opened(), r.tiers.Run)
	return nil
}
