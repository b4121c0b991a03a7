package limiter_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/limiter"
	"example.com/rlsd/test/limitertest"
	"example.com/rlsd/tiers"
)

func suspend(g *tiers.Grant) { g.Suspended = true }
func shadow(g *tiers.Grant)  { g.Shadow = true }

func TestOnlyTheAccountEntryChoosesTheQuota(t *testing.T) {
	f := newFixture(t)
	f.call("path=/listings,account=acme")
	f.call("path=/", "account=acme,path=/social")
	require.Equal(t, 2, f.Used("acme"))
	require.Zero(t, f.Used("Acme"))

	f = newFixture(t, func(c *limiter.Config) { c.AccountKey = "tenant" })
	require.Equal(t, 10, f.admitted(12, "tenant=acme"))
	require.Equal(t, 12, f.admitted(12, "account=acme"))
}

func TestAnAccountNamedTwiceIsChargedOnceAtTheLargerCost(t *testing.T) {
	f := newFixture(t)
	f.call("account=acme,+2", "account=acme,+0", "account=acme,+3", "account=acme,-9", "account=acme")
	require.Equal(t, 3, f.Used("acme"))
	f.call("account=acme,+0", "account=acme,-2")
	require.Equal(t, 1, f.Used("acme"))
}

func TestADenialByOneAccountLeavesTheOthersUnchargedAndNotAllowed(t *testing.T) {
	f := newFixture(t)
	f.call("account=spent,+10")
	verdict := f.call("account=before", "account=spent", "account=after")
	require.Equal(t, limiter.RateLimited, verdict.Outcome)
	require.Equal(t, "spent", verdict.Account)
	require.Equal(t, []bool{false, true, false}, []bool{verdict.Statuses[0].Over, verdict.Statuses[1].Over, verdict.Statuses[2].Over})
	require.Zero(t, f.Used("before")+f.Used("after"))
	require.Equal(t, map[limitertest.Denial]int{{Account: "spent"}: 1}, f.Denials())
	require.Equal(t, []int{1, 1, 2}, []int{f.decisions("allowed"), f.decisions("denied"), f.decisions("uncharged")})
}

func TestOddIDsHaveCountersOfTheirOwn(t *testing.T) {
	f := newFixture(t)
	for _, id := range []string{"", strings.Repeat("x", 256), strings.Repeat("x", 257), strings.Repeat("x", 60_000), "\xff", "\xff\xfe"} {
		require.Equal(t, 10, f.admitted(11, "account="+id))
		require.Equal(t, counters.AccountKey(id), f.call("account="+id).Account)
	}
}

func TestShadowModePassesAllAndMarksWhatWouldBeDenied(t *testing.T) {
	f := newFixture(t)
	f.SetSettings(func(s *tiers.Settings) { s.Shadow = true })
	require.False(t, f.call("account=acme").ShadowDenied)
	require.Equal(t, 24, f.admitted(24, "account=acme"))
	require.Equal(t, 15, f.decisions("shadow_denied"))
	require.Equal(t, map[limitertest.Denial]int{{Account: "acme", Shadow: true}: 15}, f.Denials())
	verdict := f.call("account=acme")
	require.True(t, verdict.ShadowDenied)
	require.Equal(t, "minute", verdict.Cause.Limit.Window.String())
	require.False(t, verdict.Statuses[0].Over)
}

func TestAnAccountInShadowDoesNotShieldAnother(t *testing.T) {
	f := newFixture(t)
	f.SetLimits("trying", quota.RequestLimits(2, 2, 2))
	f.EditGrant("trying", shadow)
	require.Equal(t, 10, f.admitted(25, "account=trying", "account=enforced"))
	require.Equal(t, 25, f.admitted(25, "account=trying"))
}

func TestASuspendedAccountIsDeniedAndChargesNothing(t *testing.T) {
	f := withRules(t, "- {key: all, rate_limit: {unit: minute, requests_per_unit: 5}}\n")
	f.AddKey("secret", "acme")
	f.EditGrant("acme", suspend)
	f.SetSettings(func(s *tiers.Settings) { s.Shadow = true })
	for _, descriptor := range []string{"account=acme", "rlsd.key=secret", "account=acme,+0"} {
		verdict := f.call("account=other", descriptor, "all=1")
		require.Equal(t, limiter.Suspended, verdict.Outcome)
		require.Equal(t, "acme", verdict.Account)
		require.Empty(t, verdict.Limits)
	}
	require.Equal(t, limiter.Suspended, f.CheckKey([]byte("Bearer secret")).Outcome)
	require.Equal(t, 4, f.decisions("suspended"))
	f.at(limiter.After, "account=acme,+5", "all=1")
	require.Zero(t, f.Used("acme")+f.Used("other")+f.used("all=1"))

	f.SetRules(t, "domain: api\naccount_quota: false\ndescriptors: [{key: account, rate_limit: {unlimited: true}}]")
	require.Equal(t, limiter.Suspended, f.call("rlsd.key=secret").Outcome)
}

func TestACallWithNoVerdictSaysWhy(t *testing.T) {
	f := newFixture(t)
	noDomain := newCall(limiter.Unstated, "account=acme")
	noDomain.Domain = nil
	for cause, call := range map[string]*limiter.Call{
		"no domain":        noDomain,
		"no descriptors":   newCall(limiter.Unstated),
		"1025 descriptors": newCall(limiter.Unstated, slices.Repeat([]string{"account=acme"}, 1025)...),
	} {
		err := f.Decide(t.Context(), call)
		require.ErrorIs(t, err, limiter.ErrInvalid)
		require.ErrorContains(t, err, cause)
	}
	f.BeforeDecide = func(*counters.Call) error { return counters.ErrOverloaded }
	require.ErrorIs(t, f.Decide(t.Context(), newCall(limiter.Unstated, "account=acme")), counters.ErrOverloaded)
	require.Zero(t, f.Used("acme")+f.decisions("allowed"))
}

func TestAnInquiryIsFreeAndNoLimitDeniesIt(t *testing.T) {
	f := withRules(t, "- {key: account, rate_limit: {unit: minute, requests_per_unit: 0}}\n")
	f.call("account=acme,path=/,+10")
	verdict := f.at(limiter.Inquiry, "account=acme")
	require.Equal(t, limiter.Allowed, verdict.Outcome)
	require.EqualValues(t, 10, verdict.Limits[3].Used)
	require.Equal(t, 10, f.Used("acme"))
	require.Empty(t, f.Denials())
}
