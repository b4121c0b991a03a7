package ops_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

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
