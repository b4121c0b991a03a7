package bench

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/csv"
	"net"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

type limiter func(ctx context.Context, account string) (*rlsv3.RateLimitResponse, error)

func (l limiter) ShouldRateLimit(ctx context.Context, request *rlsv3.RateLimitRequest) (*rlsv3.RateLimitResponse, error) {
	return l(ctx, request.GetDescriptors()[0].GetEntries()[0].GetValue())
}

func admit() (*rlsv3.RateLimitResponse, error) {
	return &rlsv3.RateLimitResponse{OverallCode: rlsv3.RateLimitResponse_OK}, nil
}

func serve(t *testing.T, server *grpc.Server) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go server.Serve(listener) //nolint:errcheck // ends with Stop
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func serveLimiter(t *testing.T, l limiter, options ...grpc.ServerOption) string {
	t.Helper()
	server := grpc.NewServer(options...)
	rlsv3.RegisterRateLimitServiceServer(server, l)
	return serve(t, server)
}

func config(t *testing.T, addresses ...string) Config {
	t.Helper()
	protocol, err := ShouldRateLimit("bench", []string{"account"})
	require.NoError(t, err)
	return Config{
		Addresses: addresses, Protocol: protocol, Accounts: 100,
		Connections: 2, InFlight: 16, Duration: 200 * time.Millisecond, Timeout: time.Minute,
	}
}

// exactly runs a closed loop of a set number of calls.
func exactly(t *testing.T, calls int64, cfg Config) Result {
	t.Helper()
	result, err := measure(t.Context(), cfg, newDeck(cfg.Accounts), calls, time.Hour)
	require.NoError(t, err)
	return result
}

func countsOf(r Result) [3]int64 { return [3]int64{r.Admitted, r.Denied, r.Errors} }

func TestEveryAnswerIsCountedAsWhatItWas(t *testing.T) {
	var mu sync.Mutex
	seen := map[string]int{}
	address := serveLimiter(t, func(_ context.Context, account string) (*rlsv3.RateLimitResponse, error) {
		mu.Lock()
		defer mu.Unlock()
		seen[account]++
		switch {
		case seen[account] <= 10:
			return admit()
		case seen[account] == 11:
			return nil, status.Error(codes.Unavailable, strings.Repeat("spans frames ", 2000))
		case seen[account] == 12:
			return &rlsv3.RateLimitResponse{}, nil
		case seen[account] == 13:
			return &rlsv3.RateLimitResponse{OverallCode: rlsv3.RateLimitResponse_OVER_LIMIT, RawBody: make([]byte, 40_000)}, nil
		default:
			return &rlsv3.RateLimitResponse{OverallCode: rlsv3.RateLimitResponse_OVER_LIMIT}, nil
		}
	}, grpc.MaxConcurrentStreams(3))

	// Enough calls to use up the server's first flow-control window.
	require.Equal(t, [3]int64{1000, 3800, 200}, countsOf(exactly(t, 5000, config(t, address))))

	var file strings.Builder
	require.NoError(t, WriteAccounts(&file, 100))
	rows, err := csv.NewReader(strings.NewReader(file.String())).ReadAll()
	require.NoError(t, err)
	require.Len(t, rows, 101)
	require.Equal(t, []string{"bench-0000001", "4000000000", "4000000000", "4000000000"}, rows[1])
	for _, row := range rows[1:] {
		require.Equal(t, 50, seen[row[0]], "calls for %s", row[0])
	}
}

func TestASlowReplicaGetsAsManyCallsAsAFastOne(t *testing.T) {
	var fast, slow atomic.Int64
	cfg := config(t,
		serveLimiter(t, func(context.Context, string) (*rlsv3.RateLimitResponse, error) {
			fast.Add(1)
			return admit()
		}),
		serveLimiter(t, func(context.Context, string) (*rlsv3.RateLimitResponse, error) {
			slow.Add(1)
			time.Sleep(time.Millisecond)
			return admit()
		}))
	exactly(t, 1000, cfg)
	require.InDelta(t, fast.Load(), slow.Load(), float64(cfg.Connections))
}

func TestPrimingAndWarmUpAreLeftOutOfTheResult(t *testing.T) {
	var calls atomic.Int64
	cfg := config(t, serveLimiter(t, func(context.Context, string) (*rlsv3.RateLimitResponse, error) {
		calls.Add(1)
		return admit()
	}))
	cfg.Prime, cfg.WarmUp, cfg.Rate, cfg.ServerPIDs = 3, 100*time.Millisecond, 1000, []int{os.Getpid()}
	result, err := Run(t.Context(), cfg)
	require.NoError(t, err)
	require.Equal(t, [3]int64{200, 0, 0}, countsOf(result))
	require.EqualValues(t, 300+100+200, calls.Load())
	require.Positive(t, result.ServerResidentBytes)
}

// The server takes one call at a time, so only the first is slow on the wire.
// The rest are late only by the schedule. A busy machine can only add to that.
func TestAStallCountsAgainstEveryCallItHeldUp(t *testing.T) {
	const stall = 400 * time.Millisecond
	var first sync.Once
	cfg := config(t, serveLimiter(t, func(context.Context, string) (*rlsv3.RateLimitResponse, error) {
		first.Do(func() { time.Sleep(stall) })
		return admit()
	}, grpc.MaxConcurrentStreams(1)))
	cfg.Connections, cfg.Rate = 1, 1000
	result, err := Run(t.Context(), cfg)
	require.NoError(t, err)
	require.Equal(t, [3]int64{200, 0, 0}, countsOf(result))
	require.GreaterOrEqual(t, result.P50Micros, (stall - cfg.Duration).Microseconds())
}

func TestTLSRequestIDAndDeadlineReachTheServer(t *testing.T) {
	donor := httptest.NewTLSServer(nil) // for its loopback certificate
	defer donor.Close()
	cfg := config(t, serveLimiter(t, func(ctx context.Context, _ string) (*rlsv3.RateLimitResponse, error) {
		_, hasDeadline := ctx.Deadline()
		assert.True(t, hasDeadline)
		assert.Equal(t, []string{requestID}, metadata.ValueFromIncomingContext(ctx, "x-request-id"))
		return admit()
	}, grpc.Creds(credentials.NewServerTLSFromCert(&donor.TLS.Certificates[0]))))
	cfg.RequestID, cfg.Deadline = true, time.Minute

	_, err := Run(t.Context(), cfg)
	require.ErrorContains(t, err, "whether it uses TLS")

	cfg.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
	cfg.TLS.RootCAs.AddCert(donor.Certificate())
	require.Equal(t, [3]int64{50, 0, 0}, countsOf(exactly(t, 50, cfg)))
}

type authorizer struct{}

func (authorizer) Check(_ context.Context, request *authv3.CheckRequest) (*authv3.CheckResponse, error) {
	code := codes.Unauthenticated
	if request.GetAttributes().GetRequest().GetHttp().GetHeaders()["authorization"] == "API good" {
		code = codes.OK
	}
	return &authv3.CheckResponse{Status: status.New(code, "").Proto()}, nil
}

func TestCheckTellsGoodKeysFromBad(t *testing.T) {
	server := grpc.NewServer()
	authv3.RegisterAuthorizationServer(server, authorizer{})
	cfg := config(t, serve(t, server))
	for key, want := range map[string][3]int64{"good": {20, 0, 0}, "bad": {0, 20, 0}} {
		var err error
		cfg.Protocol, err = Check(key)
		require.NoError(t, err)
		require.Equal(t, want, countsOf(exactly(t, 20, cfg)), key)
	}
}

func TestGubernatorAdmitsOnlyWhenEveryWindowDoes(t *testing.T) {
	under := appendBytes(nil, 1, appendVarint(nil, 2, 10))
	over := appendBytes(nil, 1, appendVarint(nil, 1, 1))
	broken := appendBytes(nil, 1, appendBytes(nil, 5, []byte("no peer")))
	protocol := Gubernator()
	require.Len(t, protocol.accountAt, 3)
	for response, want := range map[string]outcome{
		string(under) + string(under):  admitted,
		string(over) + string(under):   denied,
		string(under) + string(broken): failed,
		"":                             failed,
	} {
		require.Equal(t, want, protocol.judge([]byte(response)), "%x", response)
	}
}

func TestTheFloorAdmitsEverything(t *testing.T) {
	require.Equal(t, [3]int64{500, 0, 0}, countsOf(exactly(t, 500, config(t, serve(t, NewFloor())))))
}

func TestASilentServerFailsTheRun(t *testing.T) {
	cfg := config(t, serveLimiter(t, func(ctx context.Context, _ string) (*rlsv3.RateLimitResponse, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}))
	cfg.Timeout = 300 * time.Millisecond
	_, err := Run(t.Context(), cfg)
	require.ErrorContains(t, err, "timeout")
}

func TestAServerThatDiesFailsTheRun(t *testing.T) {
	server := grpc.NewServer()
	rlsv3.RegisterRateLimitServiceServer(server, limiter(func(context.Context, string) (*rlsv3.RateLimitResponse, error) {
		go server.Stop()
		return admit()
	}))
	cfg := config(t, serve(t, server))
	cfg.Duration = time.Hour
	_, err := Run(t.Context(), cfg)
	require.ErrorContains(t, err, cfg.Addresses[0])
}
