package limiter_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/server/limiter"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/rules"
)

// facts describes a request as the shipped Envoy configuration does.
func facts(identity, method, path string) string {
	return identity + ",remote_address=203.0.113.7,rlsd.method=" + method + ",rlsd.path=" + path
}

const everyShape = `
- key: account
  rate_limit: &limit {unit: minute, requests_per_unit: 9}
  descriptors: [{key: remote_address, rate_limit: *limit}]
- {key: auth, descriptors: [{key: remote_address, rate_limit: *limit}]}
- {key: remote_address, rate_limit: *limit}
- key: rlsd.endpoint
  value: POST /login
  rate_limit: *limit
  descriptors: [{key: account, rate_limit: *limit}, {key: auth, rate_limit: *limit}, {key: remote_address, rate_limit: *limit}]
`

func TestFactsStandForTheSixDescriptors(t *testing.T) {
	const login = "rlsd.endpoint=POST /login"
	customer := []string{"account", "account,remote_address", "remote_address", login, login + ",account", login + ",remote_address"}
	for identity, want := range map[string][]string{
		"rlsd.key=-,rlsd.key=secret":    customer,
		"account=acme":                  customer,
		"rlsd.key=guess":                {"auth,remote_address", login + ",auth"},
		"rlsd.public=true":              {"remote_address", login, login + ",remote_address"},
		"rlsd.public=true,rlsd.key=bad": {"remote_address", login, login + ",remote_address"},
	} {
		f := newFixture(t)
		domain := f.SetRules(t, "domain: api\naccount_quota: true\ndescriptors:"+everyShape)
		f.AddKey("secret", "acme")
		verdict := f.at(limiter.Before, facts(identity, "POST", "//Login/?a=b")+",rlsd.reports_end=true")
		var hit []string
		for _, rule := range domain.Rules {
			if rule.Traffic()[rules.Allowed] == 1 {
				hit = append(hit, rule.ID)
			}
		}
		require.ElementsMatch(t, want, hit, identity)
		require.Equal(t, identity == "rlsd.key=guess", verdict.Outcome == limiter.Unauthorized, identity)
		require.Equal(t, len(want)/len(customer), f.Used("acme"), identity)
		require.Empty(t, verdict.Ticket+f.Logs())
	}
}

const pricedEndpoints = `
- {key: rlsd.endpoint, value: "POST /reports*", charge: {reports: 1}}
- {key: rlsd.endpoint, value: "* /reports/yearly", charge: {reports: 3, requests: 2}}
- {key: rlsd.endpoint, value: "GET /status*", charge: {requests: 0}}
`

func TestEndpointsChargeTheAccountsMeters(t *testing.T) {
	f := withRules(t, pricedEndpoints)
	f.SetLimits("acme", limits("6/minute", "reports=6/minute"))
	request := func(method, path string, more ...string) []any {
		verdict := f.at(limiter.Before, append(more, facts("account=acme", method, path))...)
		return []any{verdict.Outcome == limiter.Allowed, f.Used("acme"), f.usedOf("reports")}
	}
	require.Equal(t, []any{true, 1, 1}, request("POST", "/reports/daily"))
	require.Equal(t, []any{true, 3, 4}, request("POST", "/reports/yearly"), "the largest charge to each meter")
	require.Equal(t, []any{false, 3, 4}, request("GET", "/%72eports/yearly.json"), "all or nothing, in any spelling")
	require.Equal(t, []any{true, 4, 5}, request("GET", "/reports", "rlsd.method=POST"), "an override may come in a descriptor of its own")
	require.Equal(t, []any{true, 4, 5}, request("GET", "/status"))
	require.Equal(t, []any{true, 5, 5}, request("GET", "/status/../listings"), "an exemption needs every reading")
	require.Equal(t, []any{true, 6, 5}, request("GET", "/listings"))
	require.Equal(t, []any{true, 6, 5}, request("GET", "/status"), "a free endpoint works when the quota is spent")
	f.at(limiter.After, facts("account=acme", "POST", "/reports")+",+0")
	require.Equal(t, 5, f.usedOf("reports"), "a second call does not charge the endpoint again")
	require.Empty(t, f.Logs())
}

func TestAnIPv6ClientIsCountedAsItsNetwork(t *testing.T) {
	f := withRules(t, "- {key: remote_address, rate_limit: {unit: minute, requests_per_unit: 1}}\n")
	require.Equal(t, []int{1, 0}, []int{f.admitted(1, "remote_address=2001:db8::1"), f.admitted(1, "remote_address=2001:DB8::2")})
	f.SetSettings(func(s *tiers.Settings) { s.IPv6Prefix = 128 })
	require.Equal(t, 1, f.admitted(2, "remote_address=2001:db8::2"))
}

func TestADoubtfulQuotaRuleFreesARequestFromNoOther(t *testing.T) {
	f := withRules(t, `
- {key: rlsd.endpoint, value: "GET /dear*", quota_mode: true, rate_limit: {unit: minute, requests_per_unit: 1}}
- {key: rlsd.endpoint, value: "GET /cheap*", quota_mode: true, rate_limit: {unit: minute, requests_per_unit: 9}}`)
	require.Equal(t, 1, f.admitted(5, facts("rlsd.public=true", "GET", "/cheap/../dear")))
}

func TestNoSpellingGetsAFreshCounterOfARuleOnEveryEndpoint(t *testing.T) {
	f := withRules(t, "- {key: rlsd.endpoint, rate_limit: {unit: minute, requests_per_unit: 3}}")
	var admitted []int
	for _, path := range []string{"/1;/../login", "/LOGIN;x/../login", "/2%3F/../login", "/3;/../login", "/login", "/other"} {
		admitted = append(admitted, f.admitted(1, facts("rlsd.public=true", "GET", path)))
	}
	require.Equal(t, []int{1, 1, 1, 0, 0, 1}, admitted)
}
