package limiter_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/limiter"
	"example.com/rlsd/test/limitertest"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/rules"
)

const mixedRules = `
- {key: address, rate_limit: {name: by-address, unit: minute, requests_per_unit: 3}}
- {key: address, value: monitor, rate_limit: {unlimited: true}}
- {key: all, rate_limit: {unit: hour, requests_per_unit: 20}}
- {key: account, descriptors: [{key: path, value: /export, rate_limit: {unit: day, requests_per_unit: 2}}]}
`

func TestAnAccountAndItsRulesAreChargedAllOrNothing(t *testing.T) {
	f := withRules(t, mixedRules)
	require.Equal(t, 3, f.admitted(5, "account=acme", "address=a", "all=1"))
	require.Equal(t, []int{3, 3, 3}, []int{f.Used("acme"), f.used("address=a"), f.used("all=1")})
	require.Equal(t, map[limitertest.Denial]int{{Account: "acme"}: 2}, f.Denials(), "the customer saw two 429s")
	require.Equal(t, 7, f.admitted(9, "account=acme", "address=monitor", "all=1"))
	require.Equal(t, 10, f.used("all=1"))
}

func TestARulesLimitsAreReportedOnlyWhenItDenies(t *testing.T) {
	f := withRules(t, mixedRules)
	f.At(100)
	verdict := f.call("account=acme,path=/export", "address=a", "address=monitor", "other=1")
	require.EqualValues(t, 10, verdict.Limits[0].Amount)
	require.Equal(t, []limiter.DescriptorStatus{
		{Metered: true, State: limiter.LimitState{Limit: limits("2/day")[0], Used: 1, Remaining: 1, Reset: 86300, Binding: true}},
		{Metered: true, Name: "by-address", State: limiter.LimitState{Limit: limits("3/minute")[0], Used: 1, Remaining: 2, Reset: 60, Binding: true}},
		{Exempt: true},
		{},
	}, verdict.Statuses)
	require.Empty(t, f.call("address=b").Limits)

	f.call("account=acme,path=/export")
	verdict = f.call("account=acme,path=/export", "address=a")
	require.Equal(t, limiter.RateLimited, verdict.Outcome)
	require.Equal(t, []string{"account,path=/export", "acme", "launch"}, []string{verdict.Cause.Rule.Label(), verdict.Account, verdict.Plan})
	require.Len(t, verdict.Limits, 1)
	require.Equal(t, []int64{2, 86300}, []int64{verdict.Limits[0].Amount, verdict.Cause.Wait})
	require.Equal(t, 2, f.admitted(3, "account=globex,path=/export"))
}

func TestAccountQuotaFalseLeavesTheAccountToTheRules(t *testing.T) {
	f := newFixture(t)
	f.AddKey("secret", "acme")
	f.SetRules(t, "domain: api\naccount_quota: false\ndescriptors: [{key: account, rate_limit: {unit: minute, requests_per_unit: 15}}]")
	require.Equal(t, 12, f.admitted(12, "account=acme"))
	require.Equal(t, 3, f.admitted(12, "rlsd.key=secret"))
	require.Zero(t, f.Used("acme"))
	require.Equal(t, "globex", f.call("account=globex").Account)
}

func TestTwoDescriptorsOnOneCounterAddUp(t *testing.T) {
	f := withRules(t, "- {key: path, value: /a*, share_threshold: true, rate_limit: {unit: minute, requests_per_unit: 10}}\n")
	f.call("path=/a1", "path=/a2,+3", "path=/a3,+0")
	require.Equal(t, 4, f.used("path=/a"))
	f.call("path=/a,-3", "path=/a")
	require.Equal(t, 2, f.used("path=/a"))
	f.call("path=/a,+18446744073709551615", "path=/a,+18446744073709551615")
	require.Equal(t, 10, f.used("path=/a"))
}

func TestAReplacedRuleIsNotCharged(t *testing.T) {
	f := withRules(t, `
- {key: a, rate_limit: {name: general, unit: minute, requests_per_unit: 1}}
- {key: b, rate_limit: {unit: minute, requests_per_unit: 4, replaces: [{name: general}]}}`)
	require.Equal(t, 4, f.admitted(6, "a=1", "b=1"))
	require.Equal(t, limiter.DescriptorStatus{}, f.call("a=1", "b=1").Statuses[0])
	require.Zero(t, f.used("a=1"))
	require.Empty(t, f.Logs())
}

func TestADescriptorsOwnLimitCountsInADomainWithRules(t *testing.T) {
	require.Equal(t, 10, newFixture(t).admitted(12, "account=acme,@2"))
	f := withRules(t, mixedRules)
	require.Equal(t, 5, f.admitted(9, "address=a,@5"))
	require.Equal(t, 2, f.admitted(9, "address=a,@7"), "a raise applies at once")
	require.Equal(t, 5, f.admitted(9, "other=a,@5"))
	require.Equal(t, 10, f.admitted(12, "account=acme,@1000"), "the plan still holds")
}

func TestRulesInShadowModeNeverDeny(t *testing.T) {
	const rule = "- {key: a, shadow_mode: %t, rate_limits: [{name: tried, unit: minute, requests_per_unit: 2}, {unit: hour, requests_per_unit: 5}]}\n"
	byService := withRules(t, fmt.Sprintf(rule, false))
	byService.SetSettings(func(s *tiers.Settings) { s.Shadow = true })
	byReplica := withRules(t, fmt.Sprintf(rule, false), func(c *limiter.Config) { c.Shadow = true })
	for _, f := range []fixture{withRules(t, fmt.Sprintf(rule, true)), byService, byReplica} {
		require.Equal(t, 7, f.admitted(7, "a=1", "account=acme"))
		verdict := f.call("a=1", "account=acme")
		require.True(t, verdict.ShadowDenied)
		require.NotNil(t, verdict.Cause.Rule)
		require.EqualValues(t, 10, verdict.Limits[0].Amount)
		require.False(t, verdict.Statuses[0].Over)
		require.Equal(t, 8, f.Used("acme"))
		f.At(60)
		require.False(t, f.call("a=1").ShadowDenied, "the hour was charged only while the minute was not spent")
	}
}

func TestQuotaRulesDenyOnlyWhenAllAreSpent(t *testing.T) {
	f := withRules(t, `
- {key: big, quota_mode: true, metadata: {model: big}, rate_limit: {unit: minute, requests_per_unit: 2}}
- {key: small, quota_mode: true, metadata: {model: small}, rate_limits: [{unit: hour, requests_per_unit: 4}, {unit: day, requests_per_unit: 9}]}
- {key: trial, quota_mode: true, shadow_mode: true, rate_limit: {unit: minute, requests_per_unit: 0}}`)
	var models []any
	for range 4 {
		verdict := f.call("big=1", "small=1", "account=acme")
		require.Equal(t, limiter.Allowed, verdict.Outcome)
		require.False(t, verdict.ShadowDenied)
		require.Equal(t, len(models) >= 2, verdict.Statuses[0].Over)
		models = append(models, verdict.Metadata.AsMap()["model"])
	}
	require.Equal(t, []any{"big", "big", "small", "small"}, models)

	verdict := f.call("big=1", "small=1", "account=acme")
	require.Equal(t, limiter.RateLimited, verdict.Outcome)
	require.EqualValues(t, 60, verdict.Cause.Wait, "until the first frees quota")
	require.Equal(t, 4, f.Used("acme"))
	require.Equal(t, 9, f.admitted(9, "big=1", "small=1", "trial=1"))
	f.At(3600)
	require.Equal(t, 4, f.admitted(9, "small=1"), "the day was not charged while the hour was spent")
}

func TestEachRuleCountsItsTraffic(t *testing.T) {
	f := newFixture(t)
	domain := f.SetRules(t, "domain: api\ndescriptors: [{key: a, rate_limit: {unit: minute, requests_per_unit: 10}}, {key: b, rate_limit: {unit: minute, requests_per_unit: 99}}]")
	f.admitted(13, "a=1", "b=1")
	f.used("a=1")
	require.Equal(t, rules.Traffic{rules.Allowed: 8, rules.NearLimit: 2, rules.Denied: 4}, domain.Rule("a").Traffic())
	require.Equal(t, rules.Traffic{rules.Allowed: 10}, domain.Rule("b").Traffic())
}

func TestDescriptorsThatMatchNothingAreCountedAndLoggedByKey(t *testing.T) {
	f := withRules(t, mixedRules)
	require.Equal(t, 30, f.admitted(30, "acount=a-secret,path=/"))
	f.call("account=acme", "addr=a")
	f.call("address=monitor")
	f.at(limiter.Before, "account=acme", "remote_address=a")
	require.Equal(t, 31, f.Metric(t, "rlsd_unmatched_descriptors_total"))
	require.Equal(t, 30, f.Metric(t, "rlsd_requests_without_account_total"))
	require.Equal(t, 1, strings.Count(f.Logs(), "names no account"))
	require.Contains(t, f.Logs(), "domain api, keys [acount path]")
	require.NotContains(t, f.Logs(), "a-secret")
}

func TestRuleCountersAreThoseThatACallCharges(t *testing.T) {
	f := newFixture(t)
	domain := f.SetRules(t, "domain: api\naccount_quota: true\ndescriptors:"+mixedRules)
	call := newCall(limiter.Unstated, "account=acme,path=/export")
	entries := call.Descriptors[0].Entries
	key := limiter.RuleCounterKey(rules.Match{Rule: domain.Rule("account,path=/export"), Entries: entries}, quota.Day, "account")
	require.Equal(t, "acme", counters.OwnerKey(key))
	f.BeforeDecide = func(charge *counters.Call) error {
		require.Equal(t, key, charge.Requests[1].Key)
		return nil
	}
	require.NoError(t, f.Decide(t.Context(), call))
}

// TestCallsAgreeWithANaiveModel reuses one Call, as the adapters do, with up to enough counters to need the map.
func TestCallsAgreeWithANaiveModel(t *testing.T) {
	limits := map[string]int{"account": 10, "address": 3, "all": 20}
	f, hours := withRules(t, mixedRules), int64(0)
	rapid.Check(t, func(r *rapid.T) {
		hours++
		f.At(hours * 3600) // every limit that the calls can reach has ended
		used, call := map[string]int{}, &limiter.Call{}
		descriptor := rapid.Custom(func(r *rapid.T) [2]string {
			return [2]string{rapid.SampledFrom([]string{"account", "address", "all"}).Draw(r, "key"), rapid.StringMatching("[a-h]").Draw(r, "value")}
		})
		for _, descriptors := range rapid.SliceOfN(rapid.SliceOfN(descriptor, 1, 16), 1, 30).Draw(r, "calls") {
			call.Reset()
			call.Domain = []byte("api")
			costs, fits := map[string]int{}, true
			for _, entry := range descriptors {
				call.AddDescriptor().Add([]byte(entry[0]), []byte(entry[1]))
				counter := entry[0] + "=" + entry[1]
				if entry[0] != "account" || costs[counter] == 0 {
					costs[counter]++
				}
				fits = fits && used[counter]+costs[counter] <= limits[entry[0]]
			}
			require.NoError(r, f.Decide(t.Context(), call))
			require.Equal(r, fits, call.Verdict.Outcome == limiter.Allowed)
			for counter, cost := range costs {
				if fits {
					used[counter] += cost
				}
			}
		}
		for counter, want := range used {
			require.Equal(r, want, f.used(counter))
		}
	})
}

// BenchmarkDescriptors shows that the time for each descriptor stays level.
func BenchmarkDescriptors(b *testing.B) {
	for _, count := range []int{4, 64, limiter.MaxDescriptors} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			f := withRules(b, "- {key: a, rate_limit: {unit: second, requests_per_unit: 4000000000}}\n")
			var descriptors []string
			for i := range count {
				descriptors = append(descriptors, fmt.Sprint("a=", i))
			}
			call := newCall(limiter.Unstated, descriptors...)
			given := call.Descriptors
			for b.Loop() {
				call.Reset()
				call.Domain, call.Descriptors = []byte("api"), given
				require.NoError(b, f.Decide(b.Context(), call))
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/descriptor")
		})
	}
}
