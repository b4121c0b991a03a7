package server

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	batchv1 "example.com/rlsd/gen/rlsd/batch/v1"
	"example.com/rlsd/server/answer"
	"example.com/rlsd/test/limitertest"
)

func TestMain(m *testing.M) { limitertest.Main(m, 1) }

// service is both ports, reached through memory so that synctest can run them.
type service struct {
	*Server
	*limitertest.Fixture
	t        testing.TB
	listener *bufconn.Listener
	conn     *grpc.ClientConn
	http     http.Handler
}

func start(t testing.TB) *service {
	s := prepare(t, "")
	s.Start()
	return s
}

// inBubble runs a test on synctest's clock. The replica behind the service needs the real one, and so starts outside.
func inBubble(t *testing.T, test func(t *testing.T, s *service)) {
	fixture := limitertest.New(t)
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, fixture, "")
		s.Start()
		test(t, s)
	})
}

func prepare(t testing.TB, token string) *service {
	return serve(t, limitertest.New(t), token)
}

func serve(t testing.TB, fixture *limitertest.Fixture, token string) *service {
	s := &service{Fixture: fixture, t: t, listener: bufconn.Listen(1 << 20)}
	s.Server = New(Config{Limiter: s.Limiter, Headers: answer.IETF, GatewayToken: token, Metrics: s.Metrics})
	server := s.NewGRPC()
	go func() { _ = server.Serve(s.listener) }()
	t.Cleanup(server.Stop)
	s.conn, s.http = s.dial(), s.NewHTTP(slog.New(slog.DiscardHandler)).Handler
	return s
}

func (s *service) dial() *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///rlsd", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return s.listener.DialContext(ctx) }))
	require.NoError(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	return conn
}

func forAccount(id string) *rlsv3.RateLimitRequest {
	return &rlsv3.RateLimitRequest{Domain: "api", Descriptors: []*ratelimitv3.RateLimitDescriptor{{
		Entries: []*ratelimitv3.RateLimitDescriptor_Entry{{Key: "account", Value: id}},
	}}}
}

func (s *service) send(ctx context.Context, request *rlsv3.RateLimitRequest) error {
	_, err := rlsv3.NewRateLimitServiceClient(s.conn).ShouldRateLimit(ctx, request)
	return err
}

// callEach calls the gateways' three gRPC methods, and returns how they ended.
func (s *service) callEach(ctx context.Context) []codes.Code {
	_, checkErr := authv3.NewAuthorizationClient(s.conn).Check(ctx, &authv3.CheckRequest{})
	_, batchErr := batchv1.NewBatchServiceClient(s.conn).ShouldRateLimit(ctx, &batchv1.ShouldRateLimitRequest{Requests: []*rlsv3.RateLimitRequest{forAccount("acme")}})
	return []codes.Code{status.Code(s.send(ctx, forAccount("acme"))), status.Code(checkErr), status.Code(batchErr)}
}

func each(code codes.Code) []codes.Code { return []codes.Code{code, code, code} }

// request makes an HTTP request such as "GET /auth", with headers' names and values.
func (s *service) request(line, body string, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(line, " ")
	request := httptest.NewRequestWithContext(s.t.Context(), method, path, strings.NewReader(body))
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Add(pair[0], pair[1])
	}
	response := httptest.NewRecorder()
	s.http.ServeHTTP(response, request)
	return response
}

func (s *service) healthStatus() string {
	response, err := healthv1.NewHealthClient(s.conn).Check(s.t.Context(), &healthv1.HealthCheckRequest{})
	require.NoError(s.t, err)
	require.Equal(s.t, response.Status == healthv1.HealthCheckResponse_SERVING, s.request("GET /healthcheck", "").Code == http.StatusOK)
	for _, name := range []string{"envoy.service.ratelimit.v3.RateLimitService", "ratelimit"} {
		named, err := healthv1.NewHealthClient(s.conn).Check(s.t.Context(), &healthv1.HealthCheckRequest{Service: name})
		require.NoError(s.t, err, name)
		require.Equal(s.t, response.Status, named.Status, name)
	}
	return response.Status.String()
}

func TestNothingIsAllowedBeforeTheStartAndAllIsAnsweredWhileDraining(t *testing.T) {
	s := prepare(t, "")
	require.Equal(t, each(codes.Unavailable), s.callEach(t.Context()))
	response := s.request("GET /auth", "")
	require.Equal(t, http.StatusServiceUnavailable, response.Code)
	require.Contains(t, response.Body.String(), "error-codes#service_unavailable")
	require.Equal(t, "NOT_SERVING", s.healthStatus())
	s.Start()
	require.Equal(t, "SERVING", s.healthStatus())
	s.Drain()
	require.Equal(t, "NOT_SERVING", s.healthStatus())
	require.Equal(t, each(codes.OK), s.callEach(t.Context()))
}

func TestBadRequestsAreRefusedWithTheCause(t *testing.T) {
	s := start(t)
	err := s.send(t.Context(), &rlsv3.RateLimitRequest{Domain: "api"})
	require.Equal(t, codes.InvalidArgument, status.Code(err))
	require.ErrorContains(t, err, "no descriptors")
	require.Equal(t, 1, s.Metric(t, "rlsd_refused_calls_total", "InvalidArgument"))
	require.ErrorContains(t, s.send(t.Context(), forAccount(strings.Repeat("x", MaxRequestBytes))), "larger than max")

	most := forAccount(strings.Repeat("x", 400))
	most.Descriptors = slices.Repeat(most.Descriptors, 1024)
	require.NoError(t, s.send(t.Context(), most))
}

func TestReflectionDescribesEveryService(t *testing.T) {
	stream, err := reflectionv1.NewServerReflectionClient(start(t).conn).ServerReflectionInfo(t.Context())
	require.NoError(t, err)
	for _, service := range []string{rateLimitService, authorizationService, batchService} {
		require.NoError(t, stream.Send(&reflectionv1.ServerReflectionRequest{
			MessageRequest: &reflectionv1.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: service},
		}))
		response, err := stream.Recv()
		require.NoError(t, err)
		require.NotEmpty(t, response.GetFileDescriptorResponse().GetFileDescriptorProto(), service)
	}
}

func TestWithATokenOnlyHealthChecksComeInWithoutIt(t *testing.T) {
	s := prepare(t, "gateway-token")
	s.Start()
	s.AddKey("secret", "acme")
	with := func(pairs ...string) context.Context { return metadata.AppendToOutgoingContext(t.Context(), pairs...) }
	for _, ctx := range []context.Context{t.Context(), with(TokenHeader, ""), with(TokenHeader, "gateway-toke"), with("authorization", "Bearer wrong")} {
		require.Equal(t, each(codes.Unauthenticated), s.callEach(ctx))
	}
	err := s.conn.Invoke(t.Context(), strings.TrimPrefix(rlsv3.RateLimitService_ShouldRateLimit_FullMethodName, "/"), forAccount("acme"), &rlsv3.RateLimitResponse{})
	require.Error(t, err)
	for _, line := range []string{"POST /json", "GET /auth", "GET /auth/nginx", "GET /quota"} {
		response := s.request(line, acmeJSON, "X-Api-Key", "secret", TokenHeader, "wrong")
		require.Equal(t, http.StatusUnauthorized, response.Code)
		require.Contains(t, response.Body.String(), TokenVariable)
	}
	require.Equal(t, http.StatusUnauthorized, s.request("GET /auth", "", "X-Api-Key", "secret", "Authorization", "Bearer gateway-token").Code)
	require.Zero(t, s.Used("acme"))
	require.Equal(t, "SERVING", s.healthStatus())

	require.Equal(t, each(codes.OK), s.callEach(with(TokenHeader, "gateway-token")))
	require.Equal(t, each(codes.OK), s.callEach(with("authorization", "Bearer gateway-token")))
	require.Equal(t, http.StatusOK, s.request("POST /json", acmeJSON, "Authorization", "Bearer gateway-token").Code)
	require.Equal(t, http.StatusOK, s.request("GET /auth", "", "X-Api-Key", "secret", TokenHeader, "gateway-token").Code)
}
