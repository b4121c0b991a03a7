package replica

import (
	"context"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/server/webhooks"
)

// wireWebhooks tells receivers about usage, and about contracts and trials that end.
func (r *Replica) wireWebhooks(context.Context) error {
	r.webhooks = webhooks.New(webhooks.Config{
		Etcd: r.etcd, Store: r.tiers, Leads: r.cluster.Leads,
		CheckWrite: func(ctx context.Context) error { return r.checkWrite(ctx, false) },
		Now:        r.config.Now, Horizon: r.clock.Horizon, Log: r.log, Metrics: r.metrics,
	})
	r.runAfter(r.ready, r.webhooks.Run)
	return nil
}

func (r *Replica) reportThreshold(reached counters.Threshold) {
	now := r.config.Now()
	zone := r.tiers.Grant(counters.AccountOf(reached.Key), now).Calendar.Zone(now.Unix())
	r.webhooks.Publish(webhooks.ThresholdEvent(reached, zone, now))
}

// alertShares lets the counters call r.webhooks, which does not exist yet when the counters are wired.
func (r *Replica) alertShares() []int { return r.webhooks.Shares() }
