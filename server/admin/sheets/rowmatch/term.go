package rowmatch

import (
	"slices"
	"time"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
)

// Term is a subscription or a contract as a plain value, so that each rule is written once for both.
type Term struct {
	ID         string
	IsContract bool
	// IsTrialOrBoost marks a trial among subscriptions, and a boost among contracts.
	IsTrialOrBoost bool
	From, Until    int64
	Note           string
	Entitlement
}

// Entitlement is what a term gives: a plan for a product, or limits.
type Entitlement struct {
	Product, Plan string
	Limits        quota.Limits
}

func (e Entitlement) equal(other Entitlement) bool {
	return e.Product == other.Product && e.Plan == other.Plan && slices.Equal(e.Limits, other.Limits)
}

// OfContract gives a stored contract as a Term.
func OfContract(c *tiersv1.Contract) Term {
	return Term{ID: c.Id, IsContract: true, IsTrialOrBoost: c.Boost, From: c.From, Until: c.Until, Note: c.Note, Entitlement: Entitlement{Limits: tiers.ContractLimits(c)}}
}

// OfSubscription gives a stored subscription as a Term.
func OfSubscription(s *tiersv1.Subscription) Term {
	return Term{ID: s.Id, IsTrialOrBoost: s.Trial, From: s.From, Until: s.Until, Note: s.Note, Entitlement: Entitlement{Product: s.Product, Plan: s.Plan}}
}

func (t Term) intoContract(c *tiersv1.Contract) *tiersv1.Contract {
	c.Id, c.Boost, c.From, c.Until, c.Note = t.ID, t.IsTrialOrBoost, t.From, t.Until, t.Note
	tiers.SetContractLimits(c, t.Limits)
	return c
}

func (t Term) intoSubscription(s *tiersv1.Subscription) *tiersv1.Subscription {
	s.Id, s.Trial, s.From, s.Until, s.Note, s.Product, s.Plan = t.ID, t.IsTrialOrBoost, t.From, t.Until, t.Note, t.Product, t.Plan
	return s
}

func (t Term) isBoost() bool { return t.IsContract && t.IsTrialOrBoost }

func (t Term) sameDates(other Term) bool { return t.From == other.From && t.Until == other.Until }

// sameEffect compares everything but ids and notes.
func (t Term) sameEffect(other Term) bool {
	return t.sameDates(other) && t.Entitlement.equal(other.Entitlement) && t.IsTrialOrBoost == other.IsTrialOrBoost
}

func (t Term) equal(other Term) bool {
	return t.ID == other.ID && t.IsContract == other.IsContract && t.Note == other.Note && t.sameEffect(other)
}

func (t Term) isOver(now int64) bool { return tiers.EndOf(t.Until) <= now }

// competesWith is true of two subscriptions to one product, and of two contracts that name the same limit.
func (t Term) competesWith(other Term) bool {
	if t.IsContract && other.IsContract {
		return slices.ContainsFunc(t.Limits, func(limit quota.Limit) bool { return hasLimit(other.Limits, limit) })
	}
	return t.IsContract == other.IsContract && t.Product == other.Product
}

// repeats is true of two competing terms with the same start, or for contracts the same dates.
// The one that was added later hides the other.
func (t Term) repeats(other Term) bool {
	return t.From == other.From && (!t.IsContract || t.Until == other.Until) && t.IsTrialOrBoost == other.IsTrialOrBoost && t.competesWith(other)
}

func (t Term) overlaps(other Term) bool {
	return max(t.From, other.From) < min(tiers.EndOf(t.Until), tiers.EndOf(other.Until))
}

func (t Term) name() string {
	switch {
	case t.isBoost():
		return "boost " + t.ID
	case t.IsContract:
		return "contract " + t.ID
	}
	return "subscription " + t.ID
}

// dates words a term's dates for a message. An end at midnight is given as the last day
// that is included, as a sheet gives it. So a term through 30 June is not said to end on 1 July.
func (t Term) dates() string {
	from := "from " + tiers.FormatSecond(t.From)
	if quota.IsMidnight(time.UTC, t.From) {
		from = "from " + dayOf(t.From)
	}
	switch {
	case t.Until == 0:
		return from + ", with no end"
	case quota.IsMidnight(time.UTC, t.Until):
		return from + " through " + dayOf(t.Until-1)
	}
	return from + " until " + tiers.FormatSecond(t.Until)
}

func dayOf(second int64) string { return time.Unix(second, 0).UTC().Format(time.DateOnly) }
