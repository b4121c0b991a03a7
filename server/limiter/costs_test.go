package limiter_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/meter"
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

	call := newCall(limiter.Unmarked, "tokens=b")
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

func TestARepeatedCallHasTheSameIdempotencyKey(t *testing.T) {
	f := newFixture(t)
	var once uint64
	f.BeforeDecide = func(call *meter.Call) error { once = call.Once; return nil }
	onceOf := func(id, descriptor string) uint64 {
		call := newCall(limiter.After, descriptor)
		call.IdempotencyKey = id
		require.NoError(t, f.Decide(t.Context(), call))
		return once
	}
	first := onceOf("1", "account=acme,-3")
	require.Equal(t, first, onceOf("1", "account=acme,-3"))
	require.NotEqual(t, first, onceOf("2", "account=acme,-3"))
	require.NotEqual(t, first, onceOf("1", "account=globex,-3"))
	require.Zero(t, onceOf("", "account=acme,-3"))
}
