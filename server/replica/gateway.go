package replica

import (
	"context"
	"crypto/tls"
	"net/http"

	"google.golang.org/grpc"

	"example.com/rlsd/internal/tracing"
	"example.com/rlsd/server"
	"example.com/rlsd/server/limiter"
)

// wireGateway serves the ports that gateways and the other replicas call.
func (r *Replica) wireGateway(ctx context.Context) error {
	tracer, err := tracing.Start(ctx, r.config.Version, r.log)
	if err != nil {
		return err
	}
	r.closeAtEnd(tracer.Flush)
	r.limiter = limiter.New(limiter.Config{
		Accounts: r.tiers, Counters: r.cluster, Rules: r.rules, Denials: r.denials, AccountKey: r.config.AccountKey, Shadow: r.config.Shadow,
		Now: r.cluster.Now, Log: r.log, Metrics: r.metrics,
	})
	r.server = server.New(server.Config{
		Limiter: r.limiter, Headers: r.config.Headers, GatewayToken: r.config.GatewayToken, TrustedProxies: r.config.TrustedProxies, Metrics: r.metrics,
	})
	r.grpc = r.server.NewGRPC(append(tracer.GRPC(), grpc.Creds(r.grpcCredentials()))...)
	r.cluster.Register(r.grpc)
	r.run(func(context.Context) error {
		return unless(r.grpc.Serve(server.LimitConnections(r.config.Listener)), grpc.ErrServerStopped)
	})
	r.serveHTTP(tracer)
	return nil
}

// serveHTTP gives the HTTP port, if there is one, the TLS of the gRPC port.
func (r *Replica) serveHTTP(tracer *tracing.Tracer) {
	r.http = r.server.NewHTTP(r.log)
	r.http.Handler = tracer.HTTP(r.http.Handler)
	if r.config.HTTPListener == nil {
		return
	}
	listener := server.LimitConnections(r.config.HTTPListener)
	if source := r.config.TLS.GRPC; source != nil {
		listener = tls.NewListener(listener, source.ServerConfig(tls.RequireAndVerifyClientCert))
	}
	r.closeAtEnd(func() { listener.Close() })
	r.run(func(context.Context) error { return unless(r.http.Serve(listener), http.ErrServerClosed) })
}
