package envoyconfig

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	"example.com/rlsd/deploy/envoy"
)

func printEnvoyConfig(t *testing.T, flags string) string {
	t.Helper()
	config, notes := runEnvoyConfig(t, "--doc-url "+envoy.Default().DocURL+" "+flags)
	require.Empty(t, notes)
	return config
}

func runEnvoyConfig(t *testing.T, flags string) (config, notes string) {
	t.Helper()
	// With no admin token, the command asks no server for its settings.
	t.Setenv("RLSD_ADMIN_TOKEN", "")
	t.Setenv("RLSD_DATA_DIR", t.TempDir())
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
	shipped, err := os.ReadFile("../../../../deploy/envoy/envoy.yaml")
	require.NoError(t, err)
	require.Equal(t, string(shipped), printEnvoyConfig(t, ""))
}

func TestEnvoyConfigSaysWhereErrorsLinkWhenItHasNoServer(t *testing.T) {
	config, notes := runEnvoyConfig(t, "")
	require.Equal(t, printEnvoyConfig(t, ""), config)
	require.Regexp(t, `^# Note: .* link to https://listingsapi.com/.*--doc-url.*\n$`, notes)
}

func TestEnvoyConfigSaysWhatFailingOpenLeavesClosed(t *testing.T) {
	closed, notes := runEnvoyConfig(t, "--fail-open")
	require.Contains(t, notes, "still get a 503")
	open := strings.Replace(closed, "failure_mode_allow: false", "failure_mode_allow: true", 1)
	require.Equal(t, open, printEnvoyConfig(t, "--fail-open --admit-unchecked"))
}

func TestEnvoyConfigUsesTheFlagsForRoutesAndTheToken(t *testing.T) {
	t.Setenv("RLSD_GATEWAY_TOKEN", "a-token\n")
	config := envoy.Default()
	config.GatewayToken, config.Public, config.CORSOrigins = "a-token", []string{"/a", "/b/"}, []string{"*"}
	config.QuotaPath, config.RlsdHTTP, config.StripKey, config.KeepQuotaHeaders = "/me", []string{"a:6"}, true, true
	want, err := config.Render()
	require.NoError(t, err)
	require.Equal(t, string(want), printEnvoyConfig(t,
		"--public /a,/b/ --cors-origin * --quota-path /me --rlsd-http a:6 --strip-key --keep-quota-headers"))
}

func TestEnvoyConfigUsesEveryFlag(t *testing.T) {
	want, err := envoy.Config{
		Variant: envoy.JWT, Listen: "0.0.0.0:1", Admin: "127.0.0.1:2", Upstream: "api:3", Rlsd: []string{"a:4", "b:5"},
		UpstreamTimeout: 90 * time.Second, AccountKey: "tenant", FailOpen: true, Domain: "shop", DocURL: "https://a/b", TrustedHops: 2,
		TLS: envoy.TLS{CA: "ca", Cert: "cert", Key: "key", ServerName: "name"},
		JWT: envoy.Tokens{Issuer: "issuer", Audience: "audience", JWKS: "jwks", Claim: "claim"},
	}.Render()
	require.NoError(t, err)
	require.Equal(t, string(want), printEnvoyConfig(t, `--variant jwt --envoy-listen 0.0.0.0:1 --envoy-admin 127.0.0.1:2
		--upstream api:3 --upstream-timeout 90s --rlsd a:4,b:5 --account-key tenant --fail-open --domain shop --doc-url https://a/b --trusted-hops 2
		--rlsd-ca ca --rlsd-cert cert --rlsd-key key --rlsd-server-name name
		--jwt-issuer issuer --jwt-audience audience --jwt-jwks jwks --jwt-claim claim`))
}
