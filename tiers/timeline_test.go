package tiers

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/internal/record"
)

// naiveChoice is the published rule, written for plainness.
func naiveChoice(account *tiersv1.Account, plans map[string]*plan, second int64) (string, meter.Limits) {
	holds := func(from, until int64) bool { return from <= second && (until == 0 || second < until) }
	var contracts []*tiersv1.Contract
	for _, contract := range account.Contracts {
		if holds(contract.From, contract.Until) {
			contracts = append(contracts, contract)
		}
	}
	if len(contracts) > 0 {
		slices.SortStableFunc(contracts, func(a, b *tiersv1.Contract) int { return int(a.From - b.From) })
		return "enterprise", meterLimits(contracts[len(contracts)-1].Limits)
	}
	for _, name := range []string{"enterprise", "growth", "launch", "sandbox"} {
		for _, subscription := range account.Subscriptions {
			if subscription.Plan == name && holds(subscription.From, subscription.Until) {
				return name, plans[name].limits
			}
		}
	}
	return "launch", plans["launch"].limits
}

func TestChoiceAgreesWithNaiveTwin(t *testing.T) {
	const horizon = 20
	plans := emptyCatalog()
	plans.plans = builtInPlans()
	second := rapid.Int64Range(0, horizon)
	limit := rapid.SampledFrom([]int64{0, 1, 500, meter.MaxLimit, meter.Unlimited})
	accounts := rapid.Custom(func(t *rapid.T) *tiersv1.Account {
		account := &tiersv1.Account{}
		for range rapid.IntRange(0, 4).Draw(t, "contracts") {
			account.Contracts = append(account.Contracts, &tiersv1.Contract{
				From: second.Draw(t, "from"), Until: second.Draw(t, "until"),
				Limits: &tiersv1.Limits{Minute: limit.Draw(t, "minute"), Hour: limit.Draw(t, "hour"), Day: limit.Draw(t, "day")},
			})
		}
		for range rapid.IntRange(0, 4).Draw(t, "subscriptions") {
			account.Subscriptions = append(account.Subscriptions, &tiersv1.Subscription{
				From: second.Draw(t, "from"), Until: second.Draw(t, "until"),
				Plan: rapid.SampledFrom([]string{"sandbox", "launch", "growth", "enterprise", "damaged"}).Draw(t, "plan"),
			})
		}
		return account
	})
	for seed := range 1000 {
		account := accounts.Example(seed)
		terms := newEntry("acme", 1, account, must(record.Encode(account))).timeline()
		for now := range int64(horizon + 2) {
			chosen := terms.choose(plans, now)
			name, limits := naiveChoice(account, plans.plans, now)
			require.Equal(t, choice{chosen.term, name, limits}, chosen, "seed %d at %d", seed, now)

			next := now
			for next <= horizon && terms.choose(plans, next) == chosen {
				next++
			}
			got, changes := terms.nextChange(plans, now)
			require.Equal(t, next <= horizon, changes, "seed %d at %d", seed, now)
			require.True(t, !changes || got == next, "seed %d at %d", seed, now)
		}
	}
}
