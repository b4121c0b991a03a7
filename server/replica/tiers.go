package replica

import (
	"context"

	"example.com/rlsd/tiers/store"
)

// wireTiers keeps a copy of the plans and accounts that etcd holds.
func (r *Replica) wireTiers(context.Context) error {
	r.tiers = store.New(store.Config{Etcd: r.etcd, Log: r.log, Metrics: r.metrics, Now: r.config.Now, Shadow: r.config.Shadow, CheckWrite: r.checkWrite})
	r.runAfter(r.dataset.Opened(), r.tiers.Run)
	return nil
}
