package envoy_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/rlsd/deploy/envoy"
	"example.com/rlsd/test/harness"
)

func TestTheExampleOfFiveRules(t *testing.T) {
	t.Parallel()
	const visitor, monitor = "203.0.113.7", "192.0.2.10"
	example := func(name string) string {
		text, err := os.ReadFile(filepath.Join("..", "..", "examples", "rules", name))
		require.NoError(t, err)
		return string(text)
	}
	rules := filepath.Join(t.TempDir(), "rules.yaml")
	require.NoError(t, os.WriteFile(rules, []byte(example("rules.yaml")), 0o600))
	b := startBackend(t, "--rules", rules)
	config := b.config(t, envoy.Keys)
	config.TrustedHops = 1 // The test then chooses each request's address.
	config.Public = []string{"/login"}
	gateway := harness.StartPatientEnvoy(t, config)
	acme, globex := b.CreateKey(t, "acme"), b.CreateKey(t, "globex")

	get := func(path, key, address string) harness.Response {
		return send(t, gateway, http.MethodGet, path, "X-Api-Key", key, "X-Forwarded-For", address)
	}
	// admits makes requests until one is denied, which must be by the named rule, or by the plan if that is nil.
	admits := func(want int, path, key, address string, rule any) {
		t.Helper()
		for range want {
			require.Equal(t, http.StatusOK, get(path, key, address).Status, path)
		}
		denial := get(path, key, address)
		require.Equal(t, http.StatusTooManyRequests, denial.Status, path)
		assert.Contains(t, denial.Body, `"code":"RATE_LIMITED"`)
		assert.Contains(t, denial.Body, `"retry_after_seconds":`+denial.Header.Get("Retry-After"))
		assert.Equal(t, rule, gateway.AccessLog(t, denial.Header.Get("X-Request-Id"))["rule"])
	}

	admits(5, "/login", "", visitor, "login")
	admits(5, "/login", "", "203.0.113.8", "login")
	admits(2, "/reports/sales", acme, visitor, "reports")
	admits(2, "/reports", globex, visitor, "reports")
	assert.Equal(t, http.StatusUnauthorized, get("/reports", "no-such-key", visitor).Status)

	// The plan allows 10 a minute. The two reports counted, and the one that was denied did not.
	admits(8, "/listings", acme, visitor, nil)
	assert.EqualValues(t, 5+5+2+2+8, b.Metric(t, "rlsd_rule_hits_total", "name=overall", "outcome=allowed"))

	// No test machine is sure to send 2,000 a second, so the overall limit is lowered to nothing.
	require.NoError(t, os.WriteFile(rules, []byte(strings.Replace(example("rules.yaml"), "2000", "0", 1)), 0o600))
	harness.WaitFor(t, "the reload", func() bool { return b.Metric(t, "rlsd_rules_loads_total", "source=files", "result=ok") == 2 })
	admits(0, "/listings", globex, visitor, "overall")
	for i := range 7 {
		assert.Equal(t, http.StatusOK, get("/login", "", monitor).Status, fmt.Sprint("the monitor's login ", i))
	}
	admits(8, "/reports", globex, monitor, nil)
}
