package replica

import (
	"context"

	"google.golang.org/grpc"

	"example.com/rlsd/cluster"
)

// wireCluster shares the counters with the other replicas.
func (r *Replica) wireCluster(context.Context) error {
	c := r.config
	r.cluster = cluster.New(cluster.Config{
		Etcd: r.etcd, Exclusive: c.Etcd.Embedded(), Space: r.space.Space,
		Address: c.Advertise, PeerTimeout: c.PeerTimeout,
		DialOptions: []grpc.DialOption{grpc.WithTransportCredentials(r.grpcCredentials())},
		Capacity:    func() int { return r.tiers.Accounts() + int(c.MaxUnregistered) },
		Version:     c.Version, Now: c.Now, Log: r.log, Metrics: r.metrics,
	})
	// A replica should own no accounts while it is busy loading them.
	r.runAfter(r.loaded, r.cluster.Run)
	return nil
}
