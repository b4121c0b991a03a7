package ops_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

// Contour can neither strip a header before the key check nor read its metadata, so its recipe meters by header.
func TestDescriptorsLikeContoursMeterTheKeysAccount(t *testing.T) {
	t.Parallel()
	harness.AvoidMidnight(time.Minute)
	replica := harness.StartRlsd(t, harness.RlsdOptions{})
	limitAcme(t, replica, "1")
	key := replica.CreateKey(t, "acme")
	config := harness.EnvoyConfig(t, harness.StartUpstream(t), replica)
	// Contour checks the key in a call of its own, as the configuration that fails open does.
	config.AccountKey, config.FailOpen = "unused", true
	gateway := harness.StartPatientEnvoy(t, config,
		[2]string{"(account[", "(unused["},
		[2]string{"key: x-request-id, value", "key: x-unused, value"},
		[2]string{"flags: [RL]", "flags: [UO]"},
		[2]string{"domains: [\"*\"]\n              rate_limits:\n", `domains: ["*"]
              rate_limits:
              - actions: [{ request_headers: { header_name: x-account-id, descriptor_key: account } }]
              - actions: [{ request_headers: { header_name: x-request-id, descriptor_key: request_id } }]
`})
	gateway.WaitHealthy(t, 1)

	require.Equal(t, http.StatusOK, gateway.Get(t, "/listings", key).Status)
	request := gateway.NewRequest(t, http.MethodGet, "/listings", key, nil)
	request.Header["X-Account-Id"] = []string{"globex", "initech"}
	denial := harness.Do(t, request)
	require.Equal(t, http.StatusTooManyRequests, denial.Status)
	require.Contains(t, denial.Body, `"correlation_id":"`+denial.Header.Get("X-Request-Id")+`"`)
}
