package envoy_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/deploy/envoy"
	"example.com/rlsd/test/harness"
)

const oneBadKeyAMinute = `
domain: api
account_quota: true
descriptors:
- key: auth
  value: failed
  descriptors: [{ key: remote_address, rate_limit: { unit: minute, requests_per_unit: 1 } }]
`

func TestTheQuotaPathSeesTheClientsAddress(t *testing.T) {
	t.Parallel()
	rules, httpAddress := filepath.Join(t.TempDir(), "rules.yaml"), harness.FreeAddress(t)
	require.NoError(t, os.WriteFile(rules, []byte(oneBadKeyAMinute), 0o600))
	b := startBackend(t, "--rules", rules, "--http-listen", httpAddress)
	guesses := func(trustedHops uint, forwardedFor ...string) (all []int) {
		config := b.config(t, envoy.Keys)
		config.QuotaPath, config.RlsdHTTP, config.TrustedHops = "/quota", []string{httpAddress}, trustedHops
		gateway := harness.StartPatientEnvoy(t, config)
		for _, list := range forwardedFor {
			all = append(all, send(t, gateway, http.MethodGet, "/quota", "X-Api-Key", "unknown", "X-Forwarded-For", list).Status)
		}
		return all
	}
	require.Equal(t, []int{401, 401, 429}, guesses(1, "192.0.2.1", "192.0.2.2", "192.0.2.3, 192.0.2.2"))
	require.Equal(t, []int{401, 429}, guesses(0, "192.0.2.4", "192.0.2.5"), "a caller that is not trusted cannot choose its address")
}
