package limiter_test

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/server/limiter"
	"example.com/rlsd/tiers"
)

func TestKeysAreReadWithTheSchemesInCommonUse(t *testing.T) {
	f := newFixture(t)
	f.AddKey("secret", "acme")
	basic := func(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }
	for _, credential := range []string{
		"secret", " secret\t", "API secret", "bearer  secret", "Token secret", "ApiKey secret", "Api-Key secret", "KEY secret",
		basic("secret:"), basic("api:secret"), basic("secret"),
	} {
		require.Equal(t, "acme", f.CheckKey([]byte(credential)).KeyOwner, credential)
	}
	for _, credential := range []string{"", "-", "Bearer", "Bearer ", "Bearer wrong", "Basic secret", "Digest secret", "Bearer secret more", basic(":")} {
		require.Equal(t, limiter.Unauthorized, f.CheckKey([]byte(credential)).Outcome, credential)
	}
	require.Zero(t, f.Used("acme"))
}

func TestACallHasTheIdentityOfItsFirstKeyInForce(t *testing.T) {
	f := withRules(t, "- {key: account, descriptors: [{key: path, rate_limit: {unit: minute, requests_per_unit: 2}}]}\n")
	f.AddKey("secret", "acme")
	f.AddKey("another", "globex")
	var keys []string
	f.BeforeDecide = func(call *counters.Call) error {
		for _, request := range call.Requests {
			keys = append(keys, request.Key)
		}
		return nil
	}
	call := []string{"rlsd.key=Bearer jwt,rlsd.key=secret,rlsd.key=another,path=/,rlsd.key=-", "rlsd.key=another,@9"}
	require.Equal(t, "acme", f.call(call...).KeyOwner)
	require.Equal(t, 1, f.admitted(5, call...), "the entries became one, which the rule matched")
	require.Equal(t, []int{2, 0}, []int{f.Used("acme"), f.Used("globex")})
	require.Equal(t, 6, f.Metric(t, "rlsd_key_checks_total", "accepted"))
	for _, key := range keys {
		require.NotRegexp(t, "secret|another|jwt", key)
	}
}

const badKeyRules = `
- {key: all, rate_limit: {unit: minute, requests_per_unit: 100}}
- key: auth
  value: failed
  descriptors: [{key: remote_address, rate_limit: {name: bad-keys, unit: minute, requests_per_unit: 3}}]
`

func TestABadKeyChargesOnlyTheRulesForBadKeys(t *testing.T) {
	f := withRules(t, badKeyRules)
	f.AddKey("secret", "acme")
	guess := func(address, cost string) *limiter.Verdict {
		return f.at(limiter.Before, "rlsd.key=guess,remote_address="+address+cost, "all=1", "account=victim", "rlsd.key=guess,account=victim")
	}
	for _, cost := range []string{"", ",+0", ",-1"} {
		require.Equal(t, limiter.Unauthorized, guess("a", cost).Outcome)
	}
	verdict := guess("a", "")
	require.Equal(t, limiter.RateLimited, verdict.Outcome)
	require.Equal(t, "bad-keys", verdict.Cause.Rule.Label())
	require.Empty(t, verdict.Account)
	require.Equal(t, limiter.Unauthorized, guess("b", "").Outcome)
	require.Zero(t, f.used("all=1")+f.Used("victim"))
	require.Equal(t, limiter.Allowed, f.call("rlsd.key=secret,remote_address=a").Outcome)
	require.Empty(t, f.Logs())
}

func TestNothingLiftsA401(t *testing.T) {
	for name, descriptors := range map[string]string{
		"unlimited": "- {key: auth, rate_limit: {unlimited: true}}",
		"shadow":    "- {key: auth, shadow_mode: true, rate_limit: {unit: minute, requests_per_unit: 1}}",
		"replaces":  "- {key: auth, rate_limit: {name: a, unit: minute, requests_per_unit: 1}, descriptors: [{key: b, rate_limit: {unit: minute, requests_per_unit: 9, replaces: [{name: a}]}}]}",
	} {
		for _, shadowsAll := range []bool{false, true} {
			f := withRules(t, descriptors)
			f.SetSettings(func(s *tiers.Settings) { s.Shadow = shadowsAll })
			for range 3 {
				verdict := f.call("rlsd.key=guess", "rlsd.key=guess,b=1")
				require.Equal(t, limiter.Unauthorized, verdict.Outcome, name)
				require.False(t, verdict.ShadowDenied)
			}
		}
	}
}
