package ops_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"example.com/rlsd/test/harness"
)

// get asks a replica's admin port, with a token if there is one.
func get(t *testing.T, client *http.Client, url, token string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := client.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(content)
}

func waitForLog(t *testing.T, replica *harness.Rlsd, text string) {
	t.Helper()
	harness.WaitFor(t, "the log to say "+text, func() bool { return strings.Contains(replica.Logs(), text) })
}

func waitForOwners(t *testing.T, replicas ...*harness.Rlsd) {
	t.Helper()
	for _, replica := range replicas {
		harness.WaitFor(t, "every replica to own accounts", func() bool {
			return int(replica.Metric(t, "rlsd_cluster_owners")) == len(replicas)
		})
	}
}

// admitted spreads calls over the replicas, and counts those that pass.
func admitted(t *testing.T, account string, calls int, replicas ...*harness.Rlsd) (passed int) {
	t.Helper()
	for i := range calls {
		if replicas[i%len(replicas)].Hit(t, account) {
			passed++
		}
	}
	return passed
}

// limitAcme gives that account a daily limit, which no slow test can outlast as it could a minute's.
func limitAcme(t *testing.T, replica *harness.Rlsd, perDay string) {
	t.Helper()
	replica.Run(t, "contract", "add", "acme", "--minute", "unlimited", "--hour", "unlimited", "--day", perDay)
}

// patientPeers keeps a busy test machine from looking like a frozen replica.
func patientPeers(flags ...string) []string {
	return append([]string{"--peer-timeout", "5s", "--drain", "0s"}, flags...)
}

// startReplicas starts so many on one etcd, and waits until each owns accounts.
func startReplicas(t *testing.T, etcd *harness.Etcd, count int, flags ...string) (replicas []*harness.Rlsd) {
	t.Helper()
	for range count {
		replicas = append(replicas, launchReplica(t, etcd, flags...))
	}
	for _, replica := range replicas {
		replica.WaitReady(t)
	}
	waitForOwners(t, replicas...)
	return replicas
}

// launchReplica does not wait for the replica to be ready.
func launchReplica(t *testing.T, etcd *harness.Etcd, flags ...string) *harness.Rlsd {
	t.Helper()
	replica := harness.NewRlsd(t, harness.RlsdOptions{Etcd: etcd.Endpoints(), Flags: patientPeers(flags...)})
	replica.Launch(t)
	return replica
}

func waitForMetric(t *testing.T, name string, want float64, replicas ...*harness.Rlsd) {
	t.Helper()
	for _, replica := range replicas {
		harness.WaitFor(t, fmt.Sprint(name, " to be ", want), func() bool { return replica.Metric(t, name) == want })
	}
}

// refusal runs a command that must fail, and returns what it printed.
func refusal(t *testing.T, replica *harness.Rlsd, args ...string) string {
	t.Helper()
	printed, err := replica.Command(t, args...).CombinedOutput()
	require.Error(t, err, "%s", printed)
	return string(printed)
}

// keyWorks asks as Envoy's key check does.
func keyWorks(t *testing.T, replica *harness.Rlsd, key string) bool {
	t.Helper()
	request := &authv3.AttributeContext_HttpRequest{Headers: map[string]string{"authorization": "API " + key}}
	response, err := authv3.NewAuthorizationClient(replica.Conn).Check(t.Context(), &authv3.CheckRequest{
		Attributes: &authv3.AttributeContext{Request: &authv3.AttributeContext_Request{Http: request}},
	}, grpc.WaitForReady(true))
	require.NoError(t, err)
	return response.GetOkResponse() != nil
}

// writeRules returns a file that allows each address three requests a day in the domain edge.
func writeRules(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "edge.yaml")
	require.NoError(t, os.WriteFile(path, []byte("{domain: edge, descriptors: [{key: remote_address, rate_limit: {unit: day, requests_per_unit: 3}}]}"), 0o600))
	return path
}
