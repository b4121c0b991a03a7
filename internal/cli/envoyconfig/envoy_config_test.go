package envoyconfig

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"example.com/rlsd/deploy/envoy"
	"example.com/rlsd/internal/cli/kit"
)

func printEnvoyConfig(t *testing.T, flags string) string {
	t.Helper()
	config, notes := runEnvoyConfig(t, flags)
	require.Empty(t, notes)
	return config
}

func runEnvoyConfig(t *testing.T, flags string) (config, notes string) {
	t.Helper()
	var out, errOut strings.Builder
	root := &cobra.Command{PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return kit.ApplyEnvironment(cmd) }}
	root.AddCommand(Commands()...)
	root.SetOut(&out)
	root.SetErr(&errOut)
	root.SetArgs(strings.Fields("envoy-config " + flags))
	require.NoError(t, root.Execute())
	return out.String(), errOut.String()
}

func TestEnvoyConfigPrintsTheShippedFileWhereverRlsdListens(t *testing.T) {
	t.Setenv("RLSD_LISTEN", "0.0.0.0:8081")
	shipped, err := os.ReadFile("../../../deploy/envoy/envoy.yaml")
	require.NoError(t, err)
	require.Equal(t, string(shipped), printEnvoyConfig(t, ""))
}

func TestEnvoyConfigFailsOpenByTheDocumentedLines(t *testing.T) {
	oneLine := strings.Replace(printEnvoyConfig(t, ""), "failure_mode_deny: true", "failure_mode_deny: false", 1)
	config, notes := runEnvoyConfig(t, "--fail-open")
	require.Equal(t, oneLine, config)
	require.Contains(t, notes, "still get a 503")

	twoLines := strings.Replace(oneLine, "failure_mode_allow: false", "failure_mode_allow: true", 1)
	require.Equal(t, twoLines, printEnvoyConfig(t, "--fail-open --admit-unchecked"))
}

func TestEnvoyConfigUsesEveryFlag(t *testing.T) {
	want, err := envoy.Config{
		Variant: envoy.JWT, Listen: "0.0.0.0:1", Admin: "127.0.0.1:2", Upstream: "api:3", Rlsd: []string{"a:4", "b:5"},
		AccountKey: "tenant", FailOpen: true,
		TLS: envoy.TLS{CA: "ca", Cert: "cert", Key: "key", ServerName: "name"},
		JWT: envoy.Tokens{Issuer: "issuer", Audience: "audience", JWKS: "jwks", Claim: "claim"},
	}.Render()
	require.NoError(t, err)
	require.Equal(t, string(want), printEnvoyConfig(t, `--variant jwt --envoy-listen 0.0.0.0:1 --envoy-admin 127.0.0.1:2
		--upstream api:3 --rlsd a:4,b:5 --account-key tenant --fail-open
		--rlsd-ca ca --rlsd-cert cert --rlsd-key key --rlsd-server-name name
		--jwt-issuer issuer --jwt-audience audience --jwt-jwks jwks --jwt-claim claim`))
}
