package replica

import (
	"context"

	"google.golang.org/grpc"

	"example.com/rlsd/internal/tracing"
	"example.com/rlsd/server"
)

// wireGateway serves the port that gateways and the other replicas call.
func (r *Replica) wireGateway(ctx context.Context) error {
	traced, flushSpans, err := tracing.Start(ctx, r.config.Version, r.log)
	if err != nil {
		return err
	}
	r.closeAtEnd(flushSpans)
	r.server = server.New(server.Config{
		Tiers: r.tiers, Cluster: r.cluster, AccountKey: r.config.AccountKey, Headers: r.config.Headers,
		Now: r.config.Now, Log: r.log, Metrics: r.metrics,
	})
	r.grpc = server.NewGRPC(append(traced, grpc.Creds(r.grpcCredentials()))...)
	r.server.Register(r.grpc)
	r.cluster.Register(r.grpc)
	r.run(func(context.Context) error {
		return unless(r.grpc.Serve(server.LimitConnections(r.config.Listener)), grpc.ErrServerStopped)
	})
	return nil
}
