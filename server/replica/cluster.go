package replica

import (
	"cmp"
	"context"

	"google.golang.org/grpc"

	"example.com/rlsd/cluster"
	"example.com/rlsd/internal/meter"
)

// wireCluster shares the counters with the other replicas.
func (r *Replica) wireCluster(context.Context) error {
	c := r.config
	ruleBytes := cmp.Or(int64(c.RuleMemory), meter.DefaultRuleBytes)
	r.cluster = cluster.New(cluster.Config{
		Etcd: r.etcd, Exclusive: c.Etcd.Embedded(), Space: r.space.Space,
		Address: c.Advertise, PeerTimeout: c.PeerTimeout,
		DialOptions: []grpc.DialOption{grpc.WithTransportCredentials(r.grpcCredentials())},
		OnThreshold: r.reportThreshold,
		Room: meter.Room{
			Unregistered: max(int64(c.MaxUnregistered), 1) * meter.OrdinaryCounterBytes,
			EachRule:     ruleBytes, AllRules: 2 * ruleBytes,
			Account: func(key string) (meter.Limits, bool) {
				grant := r.tiers.Limits(key, c.Now())
				return meter.FromQuota(grant.Limits), grant.Registered
			},
		},
		Version: c.Version, Now: c.Now, Log: r.log, Metrics: r.metrics,
	})
	// A replica should own no accounts while it is busy loading them.
	r.runAfter(r.loaded, r.cluster.Run)
	return nil
}
