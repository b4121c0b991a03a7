package console_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

// dailyRules writes a file of rules. Their windows are long, so that a slow machine changes no count.
func dailyRules(t *testing.T) (file string) {
	const rules = `
domain: api
account_quota: true
descriptors:
  - key: route
    value: reports
    descriptors: [{key: account, rate_limit: {name: reports, unit: day, requests_per_unit: 2}}]
  - key: route
    value: login
    descriptors:
      - {key: remote_address, rate_limit: {unit: day, requests_per_unit: 1}}
      - {key: remote_address, value: 10.0.0.0/8, rate_limit: {unit: day, requests_per_unit: 50}}
  - {key: traffic, rate_limit: {unit: day, requests_per_unit: 1000}}
`
	file = filepath.Join(t.TempDir(), "rules.yaml")
	require.NoError(t, os.WriteFile(file, []byte(rules), 0o600))
	return file
}

func (f *fleet) testDenials(t *testing.T) {
	f.run(t, "rules", "apply", dailyRules(t))
	f.run(t, "contract", "add", "costly", "--limit", "10/day")
	f.run(t, "contract", "add", "wordy", "--limit", "tokens=100/month")
	f.run(t, "account", "suspend", "unpaid", "--reason", "three reminders")
	key := f.run(t, "key", "create", "keyed", "--limit", "1/day")
	u := signedIn(t, f.replicas[1], harness.AdminToken)
	for _, r := range f.replicas {
		u.base = r.AdminURL
		u.shows("/rules", "route=reports")
	}

	f.ask(t, 30, 1, "route=reports account=DE-002")
	f.ask(t, 7, 4, "account=costly")
	f.ask(t, 5, 1, "rlsd.key="+key)
	f.ask(t, 3, 1, "account=unpaid")
	f.ask(t, 2, 101, "account=wordy rlsd.meter=tokens")
	const untilMidnight = "That goes on until 00:00:00 UTC on 11 March 2031."
	for account, words := range map[string][]string{
		"DE-002": {"28 requests were denied by the limit of 2 a day under the rule reports", untilMidnight},
		"costly": {"5 requests were denied by the account's limit of 10 a day", "The last one cost 4, with only 2 left. " + untilMidnight},
		"keyed":  {"4 requests were denied by the limit of 1 a day on the API key k-", untilMidnight},
		"unpaid": {"3 requests were denied because the account was suspended", "until the account is resumed"},
		"wordy":  {"2 requests were denied by the account's limit of 100 tokens a month", "more than the whole limit, so waiting does not help"},
	} {
		page, shown := u.get(accountPath(account)), f.replicas[0].Run(t, "usage", "show", account)
		for _, text := range words {
			require.Contains(t, page.part("explanation-0"), text)
			require.Contains(t, shown, text)
		}
		require.NotContains(t, page.part("usage"), "Within limits")
		require.NotContains(t, page.part("usage"), "No request")
		require.NotContains(t, page.text()+shown, key)
	}
	require.NotContains(t, u.get(accountPath("unpaid")).is(http.StatusOK, "three reminders").part("denials"), "three reminders")

	const order = `DE-002 .* 28 .*costly .* 5 .*keyed .* 4 .*unpaid .* 3 .*wordy .* 2\b`
	require.Regexp(t, order, u.get("/").part("throttled"))
	require.Regexp(t, "(?s)"+order, f.replicas[0].Run(t, "usage", "top", "--by", "throttled"))

	f.run(t, "contract", "boost", "costly", "--day", "20", "--until", "1h")
	f.run(t, "usage", "reset", "keyed")
	f.run(t, "usage", "reset", "--domain", "api", "--rule", "reports")
	f.run(t, "account", "resume", "unpaid")
	for _, account := range []string{"costly", "keyed", "DE-002", "unpaid"} {
		u.shows(accountPath(account), "That has ended.").is(http.StatusOK, "Throttled lately")
	}

	for i := range 4 {
		f.ask(t, 1, 11, fmt.Sprint("account=more-", i))
	}
	u.get("/").follow("See all 9").is(http.StatusOK, "DE-002", "more-3")
}

func (f *fleet) testRulePage(t *testing.T) {
	for i := range 70 {
		ask(t, f.replicas[i%3], 1, fmt.Sprint("route=login remote_address=203.0.113.", i))
	}
	f.ask(t, 6, 1, "route=login remote_address=203.0.113.69")
	f.ask(t, 3, 1, "route=login remote_address=2001:db8::1")

	u := signedIn(t, f.replicas[2], harness.AdminToken)
	u.get("/rules").is(http.StatusOK, "1 per day api etcd 71 8")
	rule := u.shows(attr(u.get("/rules").labelled("a", "route=login,remote_address"), "href"), "Who is hitting it 71")
	require.Contains(t, rule.part("traffic"), "Allowed 71 Denied 8")
	require.Regexp(t, `Used route=login remote_address=203.0.113.69 At its limit Day, frees up in 12 hours 6 1 / 1 route=login remote_address=2001:db8::/64 .*? 2 1 / 1`, rule.part("callers"))

	holding := rule.search("2001:db8::ffff").is(http.StatusOK, "These rules hold the address")
	require.NotRegexp(t, "10.0.0.0|reports|traffic", holding.part("rules"))
	holding.follow("route=login,remote_address").is(http.StatusOK, "Who is hitting it 1 ", "2001:db8::/64")
	require.Regexp(t, `Denied route=login,remote_address=10.0.0.0/8 50 per day api etcd 0 0$`, rule.search("10.1.2.3").part("rules"))
}
