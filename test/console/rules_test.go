package console_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

func TestRulesPagesShowTrafficCallersAndFailedLoads(t *testing.T) {
	t.Parallel()
	const caller = "user=<script>alert(1)</script>"
	file := filepath.Join(t.TempDir(), "shop.yaml")
	require.NoError(t, os.WriteFile(file, []byte(`
domain: shop
descriptors:
  - {key: user, rate_limit: {unit: year, requests_per_unit: 2}}
  - {key: user, value: "monitor & co", rate_limit: {unlimited: true}}
`), 0o600))
	r := harness.StartRlsd(t, harness.RlsdOptions{Flags: []string{"--rules", file}})
	for range 3 {
		_, err := r.RateLimit().ShouldRateLimit(t.Context(), harness.Describe("shop", caller))
		require.NoError(t, err)
	}

	u := signedIn(t, r, newToken(t, r, "vera", "viewer"))
	list := u.get("/").follow("Rules").is(http.StatusOK, "user 2 per year shop files 2 1")
	rule := list.follow("user").is(http.StatusOK, "shop.yaml:4")
	require.Contains(t, rule.part("callers"), caller+" At its limit Year, frees up")
	require.Contains(t, rule.part("callers"), "1 2 / 2")
	list.follow("user=monitor & co").is(http.StatusOK, "This rule has no limit of its own")
	require.NotContains(t, u.get("/rules?search=monitor").part("rules"), "per year")
	u.get("/rule?domain=shop&id=gone").is(http.StatusNotFound)

	require.NoError(t, os.WriteFile(file, []byte("domain: shop\nrules: []"), 0o600))
	harness.WaitFor(t, "the failed load", func() bool { return strings.Contains(u.get("/rules").text(), `shop.yaml:2: unknown key "rules"`) })
	u.get("/rules").is(http.StatusOK, "stay in force", "2 per year")
}

func TestRulesThatAreTooLargeForTheFormAreRefusedBeforeAnyEditing(t *testing.T) {
	t.Parallel()
	rules := []byte("domain: shop\ndescriptors:\n")
	for i := range 200 {
		rules = fmt.Appendf(rules, "  - {key: user, value: u%04000d, rate_limit: {unlimited: true}}\n", i)
	}
	file := filepath.Join(t.TempDir(), "shop.yaml")
	require.NoError(t, os.WriteFile(file, rules, 0o600))
	r := harness.StartRlsd(t, harness.RlsdOptions{})
	r.Run(t, "rules", "apply", file)
	signedIn(t, r, newToken(t, r, "ada", "admin")).get("/rules/edit?id=shop").is(http.StatusRequestEntityTooLarge, "rlsd rules apply")
}
