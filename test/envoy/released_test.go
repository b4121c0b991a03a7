package envoy_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

// These files are what earlier releases printed, and their users may never print another.
const (
	firstRelease  = "testdata/two-calls.yaml"
	secondRelease = "testdata/one-call.yaml"
)

// startReleased runs such a file in front of the API. Each pair of edits replaces text in it.
func (b backend) startReleased(t *testing.T, file, api string, edits ...[2]string) *harness.Envoy {
	released, err := os.ReadFile(file)
	require.NoError(t, err)
	listen, admin := harness.FreeAddress(t), harness.FreeAddress(t)
	port := func(address string) string { return "port_value: " + portOf(address) }
	replacements := []string{
		"port_value: 10000", port(listen), "port_value: 8080", port(api), "port_value: 8081", port(b.Address),
		"max_interval: 1s", "max_interval: 30s",
	}
	for _, edit := range edits {
		replacements = append(replacements, edit[:]...)
	}
	yaml := strings.NewReplacer(replacements...).Replace(harness.Patient(string(released)))
	return harness.StartEnvoyWithYAML(t, yaml+"admin: { address: { socket_address: { address: 127.0.0.1, "+port(admin)+" } } }\n", listen, admin)
}

func TestTheConfigurationsOfEarlierReleasesStillWork(t *testing.T) {
	t.Parallel()
	b := startBackend(t)
	for account, file := range map[string]string{"first": firstRelease, "second": secondRelease} {
		gateway, key := b.startReleased(t, file, b.upstream.Address), b.CreateKey(t, account)
		requireUnauthorized(t, gateway.Get(t, "/", "unknown"))
		require.Equal(t, []string{account}, seenByUpstream(t, gateway.Get(t, "/", key)).Header.Values("X-Account-Id"))
		require.Equal(t, 9, admitted(t, gateway, key, 12))
		requireDenial(t, gateway, gateway.Get(t, "/", key), account, "launch")

		// These make no second call, so a slot that they took would never be freed.
		b.Run(t, "contract", "add", account, "--limit", "unlimited/minute", "--limit", "1/concurrent")
		require.Equal(t, 3, admitted(t, gateway, key, 3))

		b.Run(t, "account", "suspend", account)
		require.Equal(t, "ACCOUNT_SUSPENDED", requireEnvelope(t, gateway.Get(t, "/", key), http.StatusForbidden)["code"])
	}
}
