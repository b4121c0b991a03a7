package server

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/rlsd/cluster"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/gen/rlsd/admin/v1/adminv1connect"
	"example.com/rlsd/internal/adminmsg"
	"example.com/rlsd/internal/etcdtest"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/server/admin"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

// midnight is where every test's clock starts: 2030-01-01T00:00:00Z.
const midnight = 1893456000

const (
	ok        = rlsv3.RateLimitResponse_OK
	overLimit = rlsv3.RateLimitResponse_OVER_LIMIT
)

// service is a whole rlsd on a real etcd, reached over gRPC, with a clock that the test sets.
type service struct {
	*Server
	ctx     context.Context
	conn    *grpc.ClientConn
	address string
	clock   atomic.Int64 // Unix milliseconds
	logs    lockedBuffer
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

func start(t testing.TB, edits ...func(*Config, *cluster.Config)) *service {
	s := prepare(t, edits...)
	s.Start()
	return s
}

func prepare(t testing.TB, edits ...func(*Config, *cluster.Config)) *service {
	s := &service{ctx: tiers.WithCaller(t.Context(), tiers.Caller{Name: "test", Role: tiers.Admin})}
	s.at(0)
	etcd, log, metrics := etcdtest.Start(t), slog.New(slog.NewTextHandler(&s.logs, nil)), prometheus.NewRegistry()
	now := func() time.Time { return time.UnixMilli(s.clock.Load()) }
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s.address = listener.Addr().String()

	config := Config{AccountKey: "account", Headers: IETF, Now: now, Log: log, Metrics: metrics}
	clusterConfig := cluster.Config{
		Etcd: etcd, Exclusive: true, Address: s.address, Now: now, Log: log, Metrics: metrics,
	}
	for _, edit := range edits {
		edit(&config, &clusterConfig)
	}
	config.Tiers = store.New(store.Config{Etcd: etcd, Log: log, Metrics: metrics, Now: now})
	config.Cluster = cluster.New(clusterConfig)
	s.Server = New(config)
	server := NewGRPC()
	s.Register(server)

	var parts sync.WaitGroup
	parts.Go(func() { assert.NoError(t, config.Tiers.Run(t.Context())) })
	parts.Go(func() { assert.NoError(t, config.Cluster.Run(t.Context())) })
	parts.Go(func() { _ = server.Serve(listener) })
	t.Cleanup(func() { server.Stop(); parts.Wait() })
	<-config.Tiers.Ready()
	<-config.Cluster.Ready()
	s.conn = s.dial(t)
	return s
}

func (s *service) dial(t testing.TB) *grpc.ClientConn {
	conn, err := grpc.NewClient(s.address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func (s *service) api() adminv1connect.AdminServiceHandler {
	return admin.New(admin.Config{Tiers: s.config.Tiers}).Methods()
}

// at sets the clock, in seconds after midnight.
func (s *service) at(second int64) { s.clock.Store((midnight + second) * 1000) }

func (s *service) contract(t require.TestingT, account string, limits meter.Limits) {
	_, err := s.api().AddContract(s.ctx, &adminv1.AddContractRequest{Account: account, Limits: adminmsg.Limits(limits)})
	require.NoError(t, err)
}

type descriptor = ratelimitv3.RateLimitDescriptor

func entries(keysAndValues ...string) *descriptor {
	d := &descriptor{}
	for i := 0; i < len(keysAndValues); i += 2 {
		d.Entries = append(d.Entries, &ratelimitv3.RateLimitDescriptor_Entry{Key: keysAndValues[i], Value: keysAndValues[i+1]})
	}
	return d
}

func account(id string) *descriptor { return entries("account", id) }

func costing(id string, hits uint64) *descriptor {
	d := account(id)
	d.HitsAddend = wrapperspb.UInt64(hits)
	return d
}

func refunding(id string, hits uint64) *descriptor {
	d := costing(id, hits)
	d.IsNegativeHits = true
	return d
}

func request(descriptors ...*descriptor) *rlsv3.RateLimitRequest {
	return &rlsv3.RateLimitRequest{Domain: "listings", Descriptors: descriptors}
}

func (s *service) send(ctx context.Context, request *rlsv3.RateLimitRequest) (*rlsv3.RateLimitResponse, error) {
	return rlsv3.NewRateLimitServiceClient(s.conn).ShouldRateLimit(ctx, request)
}

func (s *service) call(t require.TestingT, descriptors ...*descriptor) *rlsv3.RateLimitResponse {
	response, err := s.send(s.ctx, request(descriptors...))
	require.NoError(t, err)
	return response
}

// admitted makes calls one after another, and counts those that pass.
func (s *service) admitted(t require.TestingT, calls int, descriptors ...*descriptor) (passed int) {
	for range calls {
		if s.call(t, descriptors...).OverallCode == ok {
			passed++
		}
	}
	return passed
}

// remaining looks, for free, at what the binding window has left.
func (s *service) remaining(t require.TestingT, id string) int {
	return int(s.call(t, costing(id, 0)).Statuses[0].LimitRemaining)
}

func headers(response *rlsv3.RateLimitResponse) map[string]string {
	headers := map[string]string{}
	for _, header := range response.ResponseHeadersToAdd {
		headers[header.Key] += header.Value
	}
	return headers
}

func wait(response *rlsv3.RateLimitResponse) int64 {
	return int64(response.DynamicMetadata.GetFields()["retry_after_seconds"].GetNumberValue())
}

func window(response *rlsv3.RateLimitResponse) string {
	return response.Statuses[0].CurrentLimit.GetName()
}
