package replica

import (
	"context"

	"example.com/rlsd/internal/meter"
	"example.com/rlsd/server/webhooks"
)

// wireWebhooks tells receivers about usage, and about contracts and trials that end.
func (r *Replica) wireWebhooks(context.Context) error {
	r.webhooks = webhooks.New(webhooks.Config{
		Etcd: r.etcd, Store: r.tiers, Leads: r.cluster.Leads,
		CheckWrite: func(ctx context.Context) error { return r.checkWrite(ctx, false) },
		Now:        r.config.Now, Log: r.log, Metrics: r.metrics,
	})
	r.runAfter(r.ready, r.webhooks.Run)
	return nil
}

func (r *Replica) reportThreshold(reached meter.Threshold) {
	r.webhooks.Publish(webhooks.ThresholdEvent(reached, r.config.Now()))
}
