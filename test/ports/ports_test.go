// Package ports_test calls the gRPC and HTTP ports of real replicas, with no gateway in front.
package ports_test

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/wrapperspb"

	batchv1 "example.com/rlsd/gen/rlsd/batch/v1"
	"example.com/rlsd/test/harness"
)

const token = "the-gateways-token"

type replica struct {
	*harness.Rlsd
	url string
}

// startReplicas returns replicas that want the token, once each owns its share.
func startReplicas(t *testing.T, count int) (replicas []replica) {
	var etcd []string
	if count > 1 {
		etcd = harness.StartEtcd(t, 1).Endpoints()
	}
	for range count {
		address := harness.FreeAddress(t)
		replicas = append(replicas, replica{url: "http://" + address, Rlsd: harness.StartRlsd(t, harness.RlsdOptions{
			Etcd: etcd, Env: []string{"RLSD_GATEWAY_TOKEN=" + token + "\n"}, Flags: []string{"--http-listen", address, "--peer-timeout", "30s", "--drain", "0s"},
		})})
	}
	for _, r := range replicas {
		harness.WaitFor(t, "all to own", func() bool { return r.Metric(t, "rlsd_cluster_owners") == float64(count) })
	}
	return replicas
}

func (r replica) http(t *testing.T, line, key, body string) harness.Response {
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, r.url+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("X-Rlsd-Gateway-Token", token)
	request.Header.Set("X-Api-Key", key)
	return harness.Do(t, request)
}

// waitForQuota waits until every replica's /quota shows the text.
func waitForQuota(t *testing.T, replicas []replica, key, text string) {
	for _, r := range replicas {
		harness.WaitFor(t, text, func() bool { return strings.Contains(r.http(t, "GET /quota", key, "").Body, text) })
	}
}

func asGateway(t *testing.T, pairs ...string) context.Context {
	return metadata.AppendToOutgoingContext(t.Context(), append(pairs, "x-rlsd-gateway-token", token)...)
}

func TestEveryPathKeepsOneCount(t *testing.T) {
	t.Parallel()
	harness.AvoidHourBoundary(time.Minute)
	replicas := startReplicas(t, 3)
	key := replicas[0].CreateKey(t, "acme")
	replicas[0].Run(t, "contract", "add", "acme", "--minute", "1000", "--hour", "40", "--day", "1000")
	waitForQuota(t, replicas, key, `"limit":40`)
	withKey := harness.Request("Bearer " + key)
	withKey.Descriptors[0].Entries[0].Key = "rlsd.key"
	const asJSON = `{"domain":"api","descriptors":[{"entries":[{"key":"account","value":"acme"}]}]}`

	t.Run("a refund or a late cost that is repeated on other replicas applies once", func(t *testing.T) {
		late := harness.Request("acme")
		for id, hits := range []uint64{7, 3} {
			late.Descriptors[0].HitsAddend, late.Descriptors[0].IsNegativeHits = wrapperspb.UInt64(hits), id == 1
			for _, r := range replicas {
				_, err := r.RateLimit().ShouldRateLimit(asGateway(t, "x-rlsd-response", "200 -", "x-request-id", "request-1"), late)
				require.NoError(t, err)
			}
		}
		require.Contains(t, replicas[0].http(t, "GET /quota", key, "").Body, `"limit":40,"used":4,`)
	})

	t.Run("single calls, batches, /json and /auth share the limit", func(t *testing.T) {
		passed := 0
		count := func(allowed bool) {
			if allowed {
				passed++
			}
		}
		for _, r := range slices.Repeat(replicas, 2) {
			response, err := r.RateLimit().ShouldRateLimit(asGateway(t), withKey)
			require.NoError(t, err)
			batch, err := batchv1.NewBatchServiceClient(r.Conn).ShouldRateLimit(asGateway(t),
				&batchv1.ShouldRateLimitRequest{Requests: slices.Repeat([]*rlsv3.RateLimitRequest{withKey}, 5)})
			require.NoError(t, err)
			for _, response := range append(batch.Responses, response) {
				count(response.OverallCode == rlsv3.RateLimitResponse_OK)
			}
			count(r.http(t, "POST /json", "", asJSON).Status == http.StatusOK)
			count(r.http(t, "GET /auth", key, "").Status == http.StatusOK)
		}
		require.Equal(t, 36, passed)
	})

	t.Run("settings and a suspension reach every path", func(t *testing.T) {
		replicas[0].Run(t, "settings", "set", "--doc-url", "https://example.com/errors")
		replicas[0].Run(t, "account", "suspend", "acme")
		const docURL = "https://example.com/errors#account_suspended"
		waitForQuota(t, replicas, key, docURL)
		response, err := replicas[1].RateLimit().ShouldRateLimit(asGateway(t), withKey)
		require.NoError(t, err)
		require.Contains(t, string(response.RawBody), docURL)
		require.Contains(t, replicas[1].http(t, "POST /json", "", asJSON).Body, docURL)
		require.Equal(t, http.StatusForbidden, replicas[1].http(t, "GET /auth", key, "").Status)
		require.Contains(t, replicas[1].Run(t, "check", "acme", "--listen", replicas[1].Address), "ACCOUNT_SUSPENDED")
	})

	for _, r := range replicas {
		require.Zero(t, r.Stop(t))
		require.NotContains(t, r.Logs(), key)
		require.NotContains(t, r.Logs(), token)
	}
}

func TestAnOpenPortBeyondLoopbackStopsTheStart(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--listen", "--http-listen"} {
		r := harness.NewRlsd(t, harness.RlsdOptions{Flags: []string{flag, ":0"}})
		r.Launch(t)
		require.NotZero(t, r.Wait(t))
		for _, advice := range []string{flag + " :0", "--tls-client-ca", "RLSD_GATEWAY_TOKEN", "--trust-network"} {
			require.Contains(t, r.Logs(), advice)
		}
	}
}

func TestThePythonExampleCallsShouldRateLimit(t *testing.T) {
	t.Parallel()
	examples, packages := filepath.Join(harness.Root(t), "examples", "python"), t.TempDir()
	output, err := exec.CommandContext(t.Context(), "python3", "-m", "pip", "install", "--quiet", "--no-compile", "--only-binary=:all:",
		"--target", packages, "-r", filepath.Join(examples, "requirements-grpc.txt")).CombinedOutput()
	require.NoError(t, err, string(output))
	r := startReplicas(t, 1)[0]
	ask := func(token string) string {
		command := exec.CommandContext(t.Context(), "python3", filepath.Join(examples, "should_rate_limit.py"), r.Address, "acme")
		command.Env = append(os.Environ(), "PYTHONPATH="+packages, "RLSD_GATEWAY_TOKEN="+token, "no_grpc_proxy=127.0.0.1")
		output, _ := command.CombinedOutput() // The output says how it ended.
		return string(output)
	}
	require.Contains(t, ask(""), "no answer: UNAUTHENTICATED")
	require.Contains(t, ask(token), "admitted: 9 left this minute")
	r.Run(t, "account", "suspend", "acme")
	require.Contains(t, ask(token), `denied: {"error":{"code":"ACCOUNT_SUSPENDED"`)
}
