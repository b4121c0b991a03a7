package limiter_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/server/limiter"
)

const tokenRule = "- {key: tokens, rate_limit: {unit: minute, requests_per_unit: 10}}\n"

// served plays 30 requests through a gateway that marks its calls.
func (f fixture) served(before, after string) (served int) {
	for range 30 {
		stage := limiter.AfterDenial
		if f.at(limiter.Before, before).Outcome == limiter.Allowed {
			stage, served = limiter.After, served+1
		}
		verdict := f.at(stage, after)
		require.Equal(f.t, limiter.Allowed, verdict.Outcome)
		require.Empty(f.t, verdict.KeyOwner+verdict.Account, "a late call approves nothing")
	}
	return served
}

func TestACostKnownAfterwardsIsChargedEvenPastTheLimit(t *testing.T) {
	for _, counter := range []string{"rlsd.key=secret", "tokens=a"} {
		f := withRules(t, tokenRule)
		f.AddKey("secret", "acme")
		require.Equal(t, 3, f.served(counter+",+0", counter+",+4"))
		require.Equal(t, 12, f.used(counter))
	}
}

func TestADeniedRequestEarnsNoRefund(t *testing.T) {
	for _, counter := range []string{"account=acme", "tokens=a"} {
		f := withRules(t, tokenRule)
		require.Equal(t, 3, f.served(counter+",+5", counter+",-3"))
		require.Equal(t, 6, f.used(counter))
	}
}

func TestWithNoMarkAnOwnCostThatDoesNotFitFillsTheRule(t *testing.T) {
	f := withRules(t, tokenRule)
	require.Equal(t, 2, f.admitted(5, "tokens=a,+4", "account=acme,+4"))
	require.Equal(t, 10, f.used("tokens=a"), "filled, and then no more")
	require.Equal(t, 8, f.Used("acme"), "an account is never filled")

	call := newCall(limiter.Unstated, "tokens=b")
	call.Cost = 11
	require.NoError(t, f.Decide(t.Context(), call))
	require.Equal(t, limiter.RateLimited, call.Verdict.Outcome)
	require.Zero(t, f.used("tokens=b"), "the call's cost is known beforehand")
}

func TestALateCallWithABadKeyChargesNothing(t *testing.T) {
	f := withRules(t, tokenRule+"- {key: auth, rate_limit: {unit: minute, requests_per_unit: 10}}\n")
	require.Equal(t, limiter.Allowed, f.at(limiter.After, "rlsd.key=guess,+4", "tokens=a,+4").Outcome)
	require.Zero(t, f.used("tokens=a")+f.used("auth=failed"))
}

func TestARepeatedRefundOrLateCostAppliesOnce(t *testing.T) {
	f := newFixture(t)
	f.call("account=acme,+10", "account=globex,+10")
	for _, step := range []struct {
		id, descriptor string
		acme, globex   int
	}{
		{"1", "account=acme,-3", 7, 10}, {"1", "account=acme,-3", 7, 10}, {"2", "account=acme,-3", 4, 10}, {"1", "account=globex,-3", 4, 7},
		{"", "account=acme,-1", 3, 7}, {"", "account=acme,-1", 2, 7}, {"3", "account=acme,+20", 22, 7}, {"3", "account=acme,+20", 22, 7},
	} {
		f.decide(withID(step.id, newCall(limiter.After, step.descriptor)))
		require.Equal(t, []int{step.acme, step.globex}, []int{f.Used("acme"), f.Used("globex")}, step)
	}
}
