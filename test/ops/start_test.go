package ops_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

func TestWithAJSONLogAllOutputIsJSON(t *testing.T) {
	t.Parallel()
	replica := harness.StartRlsd(t, harness.RlsdOptions{Flags: []string{"--log-format", "json"}, Env: []string{"RLSD_ADMIN_TOKEN=secret"}})
	// The image sets RLSD_LISTEN with no host, and the commands read it too.
	require.Contains(t, replica.Run(t, "check", "acme", "--listen", strings.TrimPrefix(replica.Address, "127.0.0.1")), "1 allowed")
	require.Zero(t, replica.Stop(t))
	for line := range strings.Lines(replica.Logs()) {
		require.True(t, json.Valid([]byte(line)), line)
	}
	require.Contains(t, replica.Logs(), "short enough to guess")
}

func TestTheGreetingsCommandsReachThisReplica(t *testing.T) {
	t.Parallel()
	replica := harness.StartRlsd(t, harness.RlsdOptions{})
	waitForLog(t, replica, "put Envoy in front")
	require.Contains(t, replica.Logs(), "RLSD_LISTEN="+replica.Address+" RLSD_SERVER="+replica.AdminAddress)
	require.Contains(t, replica.Logs(), "rlsd envoy-config --rlsd "+replica.Address)
	require.NotContains(t, replica.Logs(), "WARN")
}

func TestStaffCanSeeThatAReplicaRunsInShadowMode(t *testing.T) {
	t.Parallel()
	replica := harness.StartRlsd(t, harness.RlsdOptions{Flags: []string{"--shadow"}})
	require.Equal(t, 11, admitted(t, "acme", 11, replica))
	require.Regexp(t, "(?i)shadow", replica.Run(t, "account", "show", "acme"))
}
