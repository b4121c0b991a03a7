package tiers

import (
	"iter"
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers/packed"
)

// Step is what applies to an account from one second on, and why.
type Step struct {
	At int64
	Grant
	// Subscription gives the plan, and is nil for the default plan.
	Subscription *tiersv1.Subscription
	// Contract is the last-started contract in force, or nil.
	Contract *tiersv1.Contract
	// Boosts are those that raise some limit.
	Boosts []*tiersv1.Contract
	// Sources has each limit that the plan or a contract names, unlimited ones included.
	Sources []Source
}

// Source is a limit in force, and where it comes from.
type Source struct {
	quota.Limit
	// Contract is the id of the contract that names the limit, or empty for the plan.
	Contract string
	// Boost is the id of the boost that raises it most, if any does.
	Boost string
	// ToppedUp is the part of the amount that comes from top-ups.
	ToppedUp int64
}

// Steps yields what applies to an account at a second, and then each change of the limits or of their origin.
func (c *Catalog) Steps(account *tiersv1.Account, from int64) iter.Seq[Step] {
	timeline := NewTimeline(account)
	return func(yield func(Step) bool) {
		last := c.step(account, timeline, from)
		more := yield(last)
		for more && last.Until != Never {
			step := c.step(account, timeline, last.Until)
			if !step.sameOrigins(last) {
				more = yield(step)
			}
			last = step
		}
	}
}

// SameEffect reports whether callers would notice no difference between two steps.
func (s Step) SameEffect(other Step) bool {
	return s.Suspended == other.Suspended && slices.Equal(s.Limits, other.Limits)
}

func (s Step) sameOrigins(other Step) bool {
	return s.SameEffect(other) && s.Subscription == other.Subscription && s.Contract == other.Contract &&
		slices.Equal(s.Boosts, other.Boosts) && slices.Equal(s.Sources, other.Sources)
}

func (c *Catalog) step(account *tiersv1.Account, timeline Timeline, second int64) Step {
	step := Step{At: second, Grant: timeline.At(c, second)}
	chosen, layers := timeline.choose(c, second, nil)
	if chosen.subscription != "" {
		step.Subscription = account.Subscriptions[chosen.subscription.index()]
	}
	for _, limit := range chosen.plan.Limits {
		step.Sources = append(step.Sources, Source{Limit: limit})
	}
	for _, layer := range layers {
		step.addLayer(account, layer)
	}
	step.Boosts = slices.DeleteFunc(step.Boosts, func(boost *tiersv1.Contract) bool {
		return !slices.ContainsFunc(step.Sources, func(source Source) bool { return source.Boost == boost.Id })
	})
	return step
}

// addLayer records which limits a contract, a boost or a top-up decides.
func (s *Step) addLayer(account *tiersv1.Account, layer packedSpan) {
	var id string
	switch layer.kind() {
	case contractTerm:
		s.Contract = account.Contracts[layer.index()]
		id = s.Contract.Id
	case boostTerm:
		s.Boosts = append(s.Boosts, account.Contracts[layer.index()])
		id = account.Contracts[layer.index()].Id
	default:
	}
	for limit := range packed.Limits(layer.body()) {
		at, found := slices.BinarySearchFunc(s.Sources, limit, func(source Source, limit quota.Limit) int { return quota.Compare(source.Limit, limit) })
		switch {
		case layer.kind() == contractTerm && found:
			s.Sources[at] = Source{Limit: limit, Contract: id}
		case layer.kind() == contractTerm && (!isUnlimited(limit) || limit.Meter != quota.Requests):
			s.Sources = slices.Insert(s.Sources, at, Source{Limit: limit, Contract: id})
		case !found || isUnlimited(s.Sources[at].Limit):
		case layer.kind() == topUpSpan:
			s.Sources[at].Amount = quota.Sum(s.Sources[at].Amount, limit.Amount)
			s.Sources[at].ToppedUp = quota.Sum(s.Sources[at].ToppedUp, limit.Amount)
		case limit.Amount > s.Sources[at].Amount:
			s.Sources[at].Amount, s.Sources[at].Boost = limit.Amount, id
		}
	}
}
