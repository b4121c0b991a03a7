package ops_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

const monitoring = "../../deploy/helm/rlsd/monitoring/"

func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestEveryMetricThatIsNamedExistsAndEveryOneIsDocumented(t *testing.T) {
	t.Parallel()
	authority := newAuthority(t)
	own := authority.issue(t, "127.0.0.1")
	replica := harness.StartRlsd(t, harness.RlsdOptions{
		Flags: []string{"--admin-tls-cert", own.cert, "--admin-tls-key", own.key, "--rules", writeRules(t)}, AdminTLS: authority.client("", nil),
	})
	// Some series appear with the first event of their kind.
	replica.Hit(t, "acme")
	for _, entry := range []string{"remote_address=192.0.2.1", "unknown=1"} {
		replica.Run(t, "check", "edge", entry, "-n", "4", "--listen", replica.Address)
	}
	_, err := replica.RateLimit().ShouldRateLimit(t.Context(), &rlsv3.RateLimitRequest{})
	require.Error(t, err)
	harness.WaitFor(t, "the certificate's metrics", func() bool { return replica.Metric(t, "rlsd_tls_certificate_expiry_timestamp_seconds") > 0 })
	_, page := get(t, replica.HTTP, replica.AdminURL+"/metrics", "")
	families := matches(`(?m)^# TYPE (rlsd_\w+)`, page)
	existing := append(matches(`(?m)^(\w+)`, page), families...)

	// A webhook has series only once it has had an event.
	existing = append(existing, matches(`Name: "(rlsd_\w+)"`, readFile(t, "../../server/webhooks/metrics.go"))...)

	files, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	var missing []string
	for _, file := range append(files, monitoring+"alerts.yaml", monitoring+"dashboard.json") {
		for _, name := range matches(`\b((?:rlsd|process|go)_[a-z]+(?:_[a-z]+)*)\b`, readFile(t, file)) {
			// The console's cookie and one label begin like a metric.
			if name != "rlsd_session" && name != "go_version" && !slices.Contains(existing, name) {
				missing = append(missing, filepath.Base(file)+": "+name)
			}
		}
	}
	require.Empty(t, missing, "these are named, and do not exist")
	for _, selector := range matches(`((?:result|within)="\w+")`, strings.ReplaceAll(readFile(t, monitoring+"alerts.yaml")+readFile(t, monitoring+"dashboard.json"), `\"`, `"`)) {
		require.Contains(t, page, selector)
	}
	documented := matches("`(rlsd_\\w+)", readFile(t, "../../docs/observability.md"))
	require.Empty(t, slices.DeleteFunc(families, func(name string) bool { return slices.Contains(documented, name) }), "observability.md lacks these")
	require.True(t, json.Valid([]byte(readFile(t, monitoring+"dashboard.json"))))
}

func TestNoSeriesGrowsWithTheAccounts(t *testing.T) {
	t.Parallel()
	replica := harness.StartRlsd(t, harness.RlsdOptions{})
	seriesAfter := func(accounts int) []string {
		for i := range accounts {
			admitted(t, fmt.Sprint("account-", accounts, "-", i), 11, replica)
			replica.CreateKey(t, fmt.Sprint("registered-", accounts, "-", i))
		}
		_, page := get(t, replica.HTTP, replica.AdminURL+"/metrics", "")
		return matches(`(?m)^(rlsd_\S+)`, page)
	}
	require.Equal(t, seriesAfter(1), seriesAfter(20))
}

func TestEveryAlertHasARunbookEntryAndATest(t *testing.T) {
	rules := readFile(t, monitoring+"alerts.yaml")
	alerts := matches(`alert: (\w+)`, rules)
	require.NotEmpty(t, alerts)
	require.Equal(t, alerts, matches(`(?m)^## (Rlsd\w+)`, readFile(t, "../../docs/runbook.md")))
	require.Equal(t, strings.Fields(strings.ToLower(strings.Join(alerts, " "))), matches(`runbook: docs/runbook.md#(\w+)`, rules))
	require.Subset(t, matches(`alertname="(\w+)"`, readFile(t, "../../deploy/testdata/alerts_test.yaml")), alerts)
}
