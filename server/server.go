// Package server is the ports that gateways call, gRPC and HTTP. It decides who
// may call, reports health and sheds load. The packages envoy and httpapi read
// and answer the calls that get in. It knows neither etcd nor who owns a counter.
package server

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/net/netutil"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"

	"example.com/rlsd/server/answer"
	"example.com/rlsd/server/envoy"
	"example.com/rlsd/server/limiter"
)

const (
	// MaxRequestBytes is enough for 1,024 long descriptors, a full batch, or a Check with Envoy's largest headers.
	MaxRequestBytes = 512 << 10
	maxHeaderBytes  = 64 << 10
	maxConnections  = 4096
)

var errNotReady = errors.New("rlsd is not ready: it has yet to load its plans and counters from etcd")

// Config is what a Server needs.
type Config struct {
	Limiter *limiter.Limiter
	Headers answer.HeaderStyle
	// GatewayToken, unless empty, must come with every call but health checks and the replicas' own.
	GatewayToken string
	// TrustedProxies are skipped in X-Forwarded-For, to find the client of a call over HTTP.
	TrustedProxies []netip.Prefix
	Metrics        prometheus.Registerer
}

// Server is what the gRPC and the HTTP port share.
type Server struct {
	config       Config
	health       *health.Server
	started      atomic.Bool
	shedder      *shedder
	backPressure *backPressure
	// receiving counts the gRPC calls that are waiting for their request's bytes.
	receiving atomic.Int64
	refused   *prometheus.CounterVec
}

// New returns a server that refuses calls until Start.
func New(config Config) *Server {
	shedder := newShedder()
	s := &Server{
		config: config, health: health.NewServer(), shedder: shedder, backPressure: newBackPressure(shedder.busy),
		refused: promauto.With(config.Metrics).NewCounterVec(prometheus.CounterOpts{
			Name: "rlsd_refused_calls_total", Help: "Calls answered with an error, by gRPC code.",
		}, []string{"code"}),
	}
	s.setHealth(healthv1.HealthCheckResponse_NOT_SERVING)
	return s
}

// LimitConnections makes further connections wait in the kernel's queue.
func LimitConnections(listener net.Listener) net.Listener {
	return netutil.LimitListener(listener, maxConnections)
}

// Start begins to answer. Call it once the tiers and the cluster are ready.
func (s *Server) Start() {
	s.started.Store(true)
	s.setHealth(healthv1.HealthCheckResponse_SERVING)
}

// Drain reports not serving from now on, and goes on answering.
func (s *Server) Drain() { s.health.Shutdown() }

// Serving is what the health checks report.
func (s *Server) Serving(ctx context.Context) bool {
	response, _ := s.health.Check(ctx, &healthv1.HealthCheckRequest{})
	return response.GetStatus() == healthv1.HealthCheckResponse_SERVING
}

func (s *Server) setHealth(state healthv1.HealthCheckResponse_ServingStatus) {
	for _, service := range []string{"", rateLimitService, authorizationService, batchService, ratelimitHealthName} {
		s.health.SetServingStatus(service, state)
	}
}

// admit says whether a request may be decided. If so, the caller must give the pass to the shedder's leave.
func (s *Server) admit(ctx context.Context, load int64) (pass, error) {
	if !s.started.Load() {
		return pass{}, errNotReady
	}
	return s.shedder.enter(ctx, load)
}

// countRefusal classes an error, and counts it unless the caller had given up anyway.
func (s *Server) countRefusal(err error) codes.Code {
	code := envoy.FailureCode(err)
	if errors.Is(err, errNoToken) {
		code = codes.Unauthenticated
	}
	if code != codes.Canceled && code != codes.DeadlineExceeded {
		s.refused.WithLabelValues(code.String()).Inc()
	}
	return code
}
