package limiter_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/limiter"
	"example.com/rlsd/test/limitertest"
	"example.com/rlsd/tiers"
)

// usedOf is what the account acme has used of a meter this month.
func (f fixture) usedOf(meter string) int {
	return int(f.Usage(counters.MeterKey("acme", "", meter)).In(quota.Month))
}

func names(verdict *limiter.Verdict) (names []string) {
	for _, limit := range verdict.Limits {
		names = append(names, limit.Name())
	}
	return names
}

func TestACallIsAllOrNothingOverItsMeters(t *testing.T) {
	f := newFixture(t)
	f.SetLimits("acme", limits("10/minute", "tokens=1000/minute"))
	require.Equal(t, limiter.Allowed, f.call("account=acme,rlsd.meter=tokens,+100").Outcome)
	require.Zero(t, f.Used("acme"), "a descriptor with a meter does not charge requests")

	both := []string{"account=acme", "rlsd.meter=Tokens,+400"}
	require.Equal(t, 2, f.admitted(3, both...))
	verdict := f.call(both...)
	require.Equal(t, []int{2, 900}, []int{f.Used("acme"), f.usedOf("tokens")})
	require.Equal(t, limits("tokens=1000/minute")[0], verdict.Cause.Limit)
	require.Equal(t, []string{"tokens/minute", "minute"}, names(verdict))
	require.Equal(t, []bool{false, true}, []bool{verdict.Statuses[0].Over, verdict.Statuses[1].Over})
	require.Equal(t, map[limitertest.Denial]int{{Account: "acme"}: 2}, f.Denials())
}

func TestAMeterIsCountedWithoutALimitUnlessNothingNamesIt(t *testing.T) {
	f := withRules(t, "- {key: job, charge: {reports: 1}}\n")
	f.SetLimits("globex", limits("tokens=1/day"))
	for _, meter := range []string{"tokens", "reports", "tokesn"} {
		verdict := f.at(limiter.Before, "account=acme,+70,rlsd.meter="+meter)
		require.Equal(t, []any{limiter.Allowed, "acme"}, []any{verdict.Outcome, verdict.Account})
	}
	require.Equal(t, []int{70, 70, 0, 0}, []int{f.usedOf("tokens"), f.usedOf("reports"), f.usedOf("tokesn"), f.Used("acme")})
	require.Equal(t, 1, f.Metric(t, "rlsd_unknown_meters_total"))
	require.Contains(t, f.Logs(), "tokesn")
}

func TestAKeyIsHeldToItsOwnLimitsAndToTheAccounts(t *testing.T) {
	f := newFixture(t)
	f.AddKey("capped", "acme", limits("3/day")...)
	f.AddKey("plain", "acme")
	require.Equal(t, 2, f.admitted(2, "rlsd.key=capped"))
	require.Equal(t, 1, f.admitted(2, "account=acme,rlsd.key_id=k-1"), "a gateway may have checked the key before")
	verdict := f.call("rlsd.key=capped")
	require.Equal(t, []any{"k-1", int64(86400), []string{"key:day", "minute", "hour", "day"}}, []any{verdict.Cause.KeyID, verdict.Cause.Wait, names(verdict)})
	require.Equal(t, 3, f.Used("acme"))
	require.Equal(t, 7, f.admitted(9, "rlsd.key=plain"))

	f.AddKey("roomy", "acme", limits("100/day")...)
	require.Zero(t, f.admitted(1, "rlsd.key=roomy"))
	f.At(60)
	verdict = f.call("rlsd.key=roomy")
	require.Equal(t, []any{"key:day", int64(1)}, []any{verdict.Limits[3].Name(), verdict.Limits[3].Used}, "the account's denial cost the key nothing")
}

func TestAnAccountsDayFollowsItsCalendar(t *testing.T) {
	f := newFixture(t)
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	require.NoError(t, err)
	f.EditGrant("acme", func(g *tiers.Grant) {
		g.Limits, g.Calendar = limits("2/day"), quota.NewCalendar(quota.Era{Zone: tokyo})
	})
	require.Equal(t, 2, f.admitted(3, "account=acme"))
	require.EqualValues(t, 15*3600, f.call("account=acme").Cause.Wait)
	f.At(15 * 3600)
	require.Equal(t, 2, f.admitted(3, "account=acme"))
}

func TestARulesCostIsNotThePlans(t *testing.T) {
	f := withRules(t, "- {key: account, descriptors: [{key: model, rate_limit: {unit: minute, requests_per_unit: 5000}}]}\n")
	f.SetLimits("acme", limits("9000/day"))
	used := func() []int {
		// A look after the request is free for the plan too.
		return []int{f.Used("acme"), int(f.at(limiter.After, "account=acme,model=big,+0").Statuses[0].State.Used)}
	}
	require.Equal(t, 2, f.admitted(2, "account=acme,model=big,+600"))
	require.Equal(t, []int{2, 1200}, used())
	f.call("account=acme,model=big,-200")
	require.Equal(t, []int{2, 1000}, used(), "a refund")
	f.at(limiter.Before, "account=acme,model=big,+0")
	f.at(limiter.After, "account=acme,model=big,+50")
	require.Equal(t, []int{3, 1050}, used(), "a look, and then the cost")

	f.call("account=acme,+10")
	f.call("account=acme,path=/unmatched,+20")
	require.Equal(t, 33, f.Used("acme"), "a descriptor with no rule of its own gives its cost to the plan")
}

func TestTheWaitAllowsForScheduledChanges(t *testing.T) {
	for name, c := range map[string]struct {
		now, later []string
		change     int64
		wait       int64
	}{
		"a throttle ends":              {[]string{"3/day"}, []string{"100/day"}, 20, 20},
		"a block ends":                 {[]string{"0/minute"}, []string{"100/minute"}, 3600, 3600},
		"the minute outlasts it":       {[]string{"3/day"}, []string{"4/minute"}, 20, 60},
		"a lower limit starts":         {[]string{"4/minute"}, []string{"4/day"}, 30, 86400},
		"it starts after the wait":     {[]string{"4/minute"}, []string{"4/day"}, 61, 60},
		"another meter's limit starts": {[]string{"4/minute"}, []string{"tokens=4/hour"}, 30, 3600},
		"no limit ever fits":           {[]string{"0/minute"}, []string{"0/hour"}, 30, 60},
	} {
		t.Run(name, func(t *testing.T) {
			f, call := newFixture(t), []string{"account=acme", "rlsd.meter=tokens"}
			f.SetLimits("acme", limits("tokens=9/day"))
			require.Equal(t, 4, f.admitted(4, call...))
			f.SetLimits("acme", limits(c.now...))
			f.ScheduleLimits("acme", c.change, limits(c.later...))
			verdict := f.call(call...)
			require.Equal(t, []int64{c.wait, c.wait}, []int64{verdict.Cause.Wait, verdict.Statuses[0].State.Reset})
			if name != "no limit ever fits" {
				f.At(c.wait - 1)
				require.Zero(t, f.admitted(1, call...))
				f.At(c.wait)
				require.Equal(t, 1, f.admitted(1, call...))
			}
		})
	}
}

func TestShadowModeAccountsForEachUnitOnce(t *testing.T) {
	f := withRules(t, "- {key: tried, shadow_mode: true, rate_limit: {unit: minute, requests_per_unit: 0}}\n")
	f.EditGrant("acme", shadow)
	columns := func() []int {
		return []int{f.Used("acme"), f.Denials()[limitertest.Denial{Account: "acme", Shadow: true}]}
	}
	require.Equal(t, 5, f.admitted(5, "account=acme,+4"))
	require.Equal(t, []int{8, 12}, columns())
	require.True(t, f.call("account=acme,+2", "tried=1").ShadowDenied)
	require.Equal(t, []int{10, 12}, columns(), "a rule in shadow mode leaves the units admitted")
	require.True(t, f.at(limiter.Before, "account=acme,+0").ShadowDenied)
	f.at(limiter.After, "account=acme,+5")
	require.Equal(t, []int{15, 12}, columns(), "a late cost is admitted")
}
