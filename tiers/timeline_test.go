package tiers

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/etcd/migrate"
	"example.com/rlsd/internal/quota"
)

// horizon is so near that random dates often meet.
const horizon = 20

type dice struct{ *rand.Rand }

func seeded(seed int) dice { return dice{rand.New(rand.NewPCG(uint64(seed), 1))} }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) second() int64 { return max(0, d.Int64N(horizon+5)-4) }

func (d dice) contract() *tiersv1.Contract {
	contract := &tiersv1.Contract{From: d.second(), Until: d.second(), Boost: d.IntN(3) == 0}
	amount := func() int64 { return oneOf[int64](d, 0, 1, 500, quota.MaxAmount, quota.Unlimited) }
	var limits quota.Limits
	if d.IntN(2) == 0 {
		limits = usualLimits(amount(), amount(), amount(), amount(), amount())
	}
	for len(limits) == 0 || d.IntN(2) == 0 {
		limit := quota.Limit{Meter: oneOf(d, quota.Requests, "tokens"), Window: oneOf(d, quota.Minute, quota.Month, quota.Concurrent), Amount: amount()}
		if limit.Window == quota.Month && !contract.Boost && !isUnlimited(limit) {
			limit.Overage = amount()
		}
		limits = limits.With(limit)
	}
	SetContractLimits(contract, limits)
	return contract
}

func (d dice) subscription() *tiersv1.Subscription {
	return &tiersv1.Subscription{
		Product: oneOf(d, "listings", "listings", "social"), Plan: oneOf(d, "sandbox", "launch", "growth", "enterprise", "deleted"),
		From: d.second(), Until: d.second(), Trial: d.IntN(3) == 0,
	}
}

func within(from, until, second int64) bool { return from <= second && (until == 0 || second < until) }

// highest is the last of the built-in plans that is among the names, or the default.
func highest(names []string) *Plan {
	for _, plan := range slices.Backward(BuiltInPlans()) {
		if slices.Contains(names, plan.Name) {
			return plan
		}
	}
	return launch()
}

// underContracts lays the contracts over a plan's limits, in the order of their starts.
func underContracts(limits quota.Limits, account *tiersv1.Account, second int64) quota.Limits {
	for _, contract := range slices.SortedStableFunc(slices.Values(account.Contracts), func(a, b *tiersv1.Contract) int { return cmp.Compare(a.From, b.From) }) {
		if !contract.Boost && within(contract.From, contract.Until, second) {
			limits = limits.With(ContractLimits(contract)...)
		}
	}
	return without(limits, isUnlimited)
}

// naiveAt is the documented rule, written for plainness.
func naiveAt(account *tiersv1.Account, second int64) (string, quota.Limits) {
	byStart := slices.SortedStableFunc(slices.Values(account.Subscriptions), func(a, b *tiersv1.Subscription) int { return cmp.Compare(a.From, b.From) })
	paid, trial := map[string]string{}, map[string]string{}
	for _, s := range byStart {
		switch {
		case s.Trial && within(s.From, s.Until, second):
			paid[s.Product], trial[s.Product] = "", s.Plan
		case !s.Trial && within(s.From, s.Until, second):
			paid[s.Product] = s.Plan
		case !s.Trial && s.From <= second:
			paid[s.Product] = ""
		}
	}
	plan := highest([]string{paid["listings"], paid["social"], trial["listings"], trial["social"]})
	limits := underContracts(plan.Limits, account, second)
	for _, boost := range account.Contracts {
		if boost.Boost && within(boost.From, boost.Until, second) {
			for i, limit := range limits {
				if raised, named := ContractLimits(boost).Find(limit.Meter, limit.Window); named {
					limits[i].Amount = max(limit.Amount, raised.Amount)
				}
			}
		}
	}
	return plan.Name, without(limits, isUnlimited)
}

func TestTimelineAgreesWithNaiveTwin(t *testing.T) {
	catalog := NewCatalog(BuiltInPlans()...)
	for seed := range 3000 {
		d, account := seeded(seed), &tiersv1.Account{}
		for range d.IntN(5) {
			account.Contracts = append(account.Contracts, d.contract())
		}
		for range d.IntN(7) {
			account.Subscriptions = append(account.Subscriptions, d.subscription())
		}
		timeline, steps := NewTimeline(account), slices.Collect(catalog.Steps(account, 0))
		for second := range int64(horizon + 2) {
			for len(steps) > 1 && steps[1].At <= second {
				steps = steps[1:]
			}
			plan, limits := naiveAt(account, second)
			var explained quota.Limits
			for _, source := range steps[0].Sources {
				explained = append(explained, source.Limit)
			}
			for _, grant := range []Grant{timeline.At(catalog, second), steps[0].Grant, {Plan: plan, Limits: without(explained, isUnlimited)}} {
				if grant.Plan != plan || !slices.Equal(grant.Limits, limits) {
					t.Fatalf("seed %d at %d gives %s %+v, not %s %+v", seed, second, grant.Plan, grant.Limits.Words(), plan, limits.Words())
				}
			}
		}
	}
}

// subscribeAsFormat1 is how that format's releases wrote a subscription.
func subscribeAsFormat1(account *tiersv1.Account, next *tiersv1.Subscription) {
	account.Subscriptions = slices.DeleteFunc(account.Subscriptions, func(s *tiersv1.Subscription) bool {
		return s.Product == next.Product && s.From >= next.From
	})
	for _, earlier := range account.Subscriptions {
		if earlier.Product == next.Product {
			earlier.Until = min(EndOf(earlier.Until), next.From)
		}
	}
	account.Subscriptions = append(account.Subscriptions, next)
}

func TestFormat1AccountsKeepTheirLimitsAtEveryDate(t *testing.T) {
	catalog := NewCatalog(BuiltInPlans()...)
	for seed := range 3000 {
		d, account := seeded(seed), &tiersv1.Account{}
		for range d.IntN(4) {
			limits := &tiersv1.Limits{Minute: d.Int64N(3), Hour: oneOf[int64](d, 5, quota.Unlimited), Day: d.Int64N(100)}
			account.Contracts = append(account.Contracts, &tiersv1.Contract{From: d.second(), Until: d.second(), Limits: limits})
		}
		for range d.IntN(8) {
			if next := d.subscription(); next.From < EndOf(next.Until) {
				subscribeAsFormat1(account, next)
			}
		}
		upgraded := proto.CloneOf(account)
		migrate.Format1Subscriptions("acme", upgraded.Subscriptions)
		ids := map[string]bool{}
		for _, s := range upgraded.Subscriptions {
			ids[s.Id] = true
		}
		require.Len(t, ids, len(account.Subscriptions), "seed %d", seed)

		for second := range int64(horizon + 2) {
			// In format 1 every subscription within its dates counted.
			var names []string
			for _, s := range account.Subscriptions {
				if within(s.From, s.Until, second) {
					names = append(names, s.Plan)
				}
			}
			for _, read := range []*tiersv1.Account{account, upgraded} {
				limits := NewTimeline(read).At(catalog, second).Limits
				require.Equal(t, underContracts(highest(names).Limits, account, second), limits, "seed %d at %d", seed, second)
			}
		}
	}
}

// BenchmarkTimelineAt is a decision's share of the model, for a customer with a long past.
func BenchmarkTimelineAt(b *testing.B) {
	catalog, account := NewCatalog(BuiltInPlans()...), &tiersv1.Account{}
	for month := range int64(100) {
		account.Subscriptions = append(account.Subscriptions, &tiersv1.Subscription{Product: "listings", Plan: "growth", From: month})
	}
	timeline := NewTimeline(account)
	var grant Grant
	for b.Loop() {
		timeline.Read(&grant, catalog, 1000)
	}
}
