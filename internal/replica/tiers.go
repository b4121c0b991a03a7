package replica

import (
	"context"

	"example.com/rlsd/tiers"
)

// wireTiers keeps a copy of the plans and accounts that etcd holds.
func (r *Replica) wireTiers(context.Context) error {
	r.tiers = tiers.New(tiers.Config{Etcd: r.etcd, Log: r.log, Metrics: r.metrics, Now: r.config.Now, Shadow: r.config.Shadow})
	r.runAfter(r.dataset.Opened(), r.tiers.Run)
	return nil
}
