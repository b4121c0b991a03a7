package replica

import (
	"cmp"
	"context"

	"google.golang.org/grpc"

	"example.com/rlsd/cluster"
	"example.com/rlsd/internal/counters"
)

// wireCluster shares the counters with the other replicas.
func (r *Replica) wireCluster(context.Context) error {
	c := r.config
	ruleBytes := cmp.Or(int64(c.RuleMemory), counters.DefaultRuleBytes)
	r.cluster = cluster.New(cluster.Config{
		Etcd: r.etcd, Exclusive: c.Etcd.Embedded(), Space: r.space.Space,
		Address: c.Advertise, PeerTimeout: c.PeerTimeout,
		DialOptions: []grpc.DialOption{grpc.WithTransportCredentials(r.grpcCredentials())},
		OnThreshold: r.reportThreshold,
		Counters: counters.Config{
			Budget: counters.Budget{
				Unregistered: max(int64(c.MaxUnregistered), 1) * counters.OrdinaryCounterBytes,
				EachRule:     ruleBytes, AllRules: 2 * ruleBytes,
			},
			Account: r.describeAccount, Clock: r.clock, Shares: r.alertShares,
		},
		Version: c.Version, Now: c.Now, Log: r.log, Metrics: r.metrics,
	})
	// A replica should own no accounts while it is busy loading them.
	r.runAfter(r.loaded, r.cluster.Run)
	return nil
}

func (r *Replica) describeAccount(key string) counters.Account {
	grant := r.tiers.Grant(key, r.config.Now())
	return counters.Account{Limits: grant.Limits, Calendar: grant.Calendar, Registered: grant.Registered}
}
