// Package server answers Envoy: ShouldRateLimit, with the documented 429, and
// the ext_authz Check of API keys. It knows neither etcd nor who owns an account.
package server

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"

	"example.com/rlsd/cluster"
	"example.com/rlsd/tiers/store"
)

// Config is what a Server needs.
type Config struct {
	Tiers   *store.Store
	Cluster *cluster.Cluster
	// AccountKey names the descriptor entry that holds the account.
	AccountKey string
	Headers    HeaderStyle
	Now        func() time.Time
	Log        *slog.Logger
	Metrics    prometheus.Registerer
}

// Server holds the services that Envoy calls.
type Server struct {
	config    Config
	metrics   *metrics
	health    *health.Server
	started   atomic.Bool
	receiving atomic.Int64
	exchanges sync.Pool
	noAccount rate.Sometimes
}

// New returns a server that refuses calls until Start.
func New(config Config) *Server {
	s := &Server{
		config: config, metrics: newMetrics(config.Metrics), health: health.NewServer(),
		exchanges: sync.Pool{New: func() any { return &exchange{accountKey: config.AccountKey} }},
		noAccount: rate.Sometimes{Interval: time.Minute},
	}
	s.setHealth(healthv1.HealthCheckResponse_NOT_SERVING)
	return s
}

// Register adds the services to a server that was made by NewGRPC.
func (s *Server) Register(server *grpc.Server) {
	serve(server, rlsv3.RateLimitService_ServiceDesc, s.shouldRateLimit)
	serve(server, authv3.Authorization_ServiceDesc, s.check)
	healthv1.RegisterHealthServer(server, s.health)
	reflection.Register(server)
}

// serve registers a one-method service whose handler decodes its own request.
func serve(server *grpc.Server, service grpc.ServiceDesc, handle func(context.Context, func(any) error) (any, error)) {
	service.Methods = []grpc.MethodDesc{{
		MethodName: service.Methods[0].MethodName,
		Handler: func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			return handle(ctx, decode)
		},
	}}
	server.RegisterService(&service, nil)
}

// Start begins to answer. Call it once the tiers and the cluster are ready.
func (s *Server) Start() {
	s.started.Store(true)
	s.setHealth(healthv1.HealthCheckResponse_SERVING)
}

// Drain reports not serving from now on, and goes on answering.
func (s *Server) Drain() { s.health.Shutdown() }

// Serving is what the health service reports.
func (s *Server) Serving(ctx context.Context) bool {
	response, _ := s.health.Check(ctx, &healthv1.HealthCheckRequest{})
	return response.GetStatus() == healthv1.HealthCheckResponse_SERVING
}

func (s *Server) setHealth(state healthv1.HealthCheckResponse_ServingStatus) {
	for _, service := range []string{"", rlsv3.RateLimitService_ServiceDesc.ServiceName, authv3.Authorization_ServiceDesc.ServiceName} {
		s.health.SetServingStatus(service, state)
	}
}

// refuse counts and returns an error.
func (s *Server) refuse(code codes.Code, cause string) error {
	s.metrics.refused.WithLabelValues(code.String()).Inc()
	return status.Error(code, cause)
}

const notReady = "rlsd is not ready: it has yet to load its plans and counters from etcd"
