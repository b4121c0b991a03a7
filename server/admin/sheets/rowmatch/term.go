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
	// Special marks a trial among subscriptions, and a boost among contracts.
	Special     bool
	From, Until int64
	Note        string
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
	return Term{ID: c.Id, IsContract: true, Special: c.Boost, From: c.From, Until: c.Until, Note: c.Note, Entitlement: Entitlement{Limits: tiers.ContractLimits(c)}}
}

// OfSubscription gives a stored subscription as a Term.
func OfSubscription(s *tiersv1.Subscription) Term {
	return Term{ID: s.Id, Special: s.Trial, From: s.From, Until: s.Until, Note: s.Note, Entitlement: Entitlement{Product: s.Product, Plan: s.Plan}}
}

func (t Term) intoContract(c *tiersv1.Contract) *tiersv1.Contract {
	c.Id, c.Boost, c.From, c.Until, c.Note = t.ID, t.Special, t.From, t.Until, t.Note
	tiers.SetContractLimits(c, t.Limits)
	return c
}

func (t Term) intoSubscription(s *tiersv1.Subscription) *tiersv1.Subscription {
	s.Id, s.Trial, s.From, s.Until, s.Note, s.Product, s.Plan = t.ID, t.Special, t.From, t.Until, t.Note, t.Product, t.Plan
	return s
}

func (t Term) isBoost() bool { return t.IsContract && t.Special }

func (t Term) sameDates(other Term) bool { return t.From == other.From && t.Until == other.Until }

// sameEffect passes over ids and notes.
func (t Term) sameEffect(other Term) bool {
	return t.sameDates(other) && t.Entitlement.equal(other.Entitlement) && t.Special == other.Special
}

func (t Term) equal(other Term) bool {
	return t.ID == other.ID && t.IsContract == other.IsContract && t.Note == other.Note && t.sameEffect(other)
}

func (t Term) isOver(now int64) bool { return tiers.EndOf(t.Until) <= now }

// competes is true of two subscriptions to one product, and of two contracts that name the same limit.
func (t Term) competes(other Term) bool {
	if t.IsContract && other.IsContract {
		return slices.ContainsFunc(t.Limits, func(limit quota.Limit) bool { return names(other.Limits, limit) })
	}
	return t.IsContract == other.IsContract && t.Product == other.Product
}

// repeats is true of two terms of which one hides the other from its start.
func (t Term) repeats(other Term) bool {
	return t.From == other.From && (!t.IsContract || t.Until == other.Until) && t.Special == other.Special && t.competes(other)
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

// dates names whole days as a sheet does, so that its 30 June is not named as 1 July.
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

// held is a term of the account, with what made it.
type held struct {
	Term
	origin tiersv1.Origin
}

func heldTerms(account *tiersv1.Account) []held {
	terms := make([]held, 0, len(account.Subscriptions)+len(account.Contracts))
	for _, s := range account.Subscriptions {
		terms = append(terms, held{OfSubscription(s), s.Origin})
	}
	for _, c := range account.Contracts {
		terms = append(terms, held{OfContract(c), c.Origin})
	}
	return terms
}

func findTerm(account *tiersv1.Account, id string) (held, bool) {
	if c := tiers.Find(account.Contracts, id); c != nil {
		return held{OfContract(c), c.Origin}, true
	}
	if s := tiers.Find(account.Subscriptions, id); s != nil {
		return held{OfSubscription(s), s.Origin}, true
	}
	return held{}, false
}

// putTerm changes a stored term in place, which keeps the fields that a later release may have added.
func putTerm(account *tiersv1.Account, term held) {
	if term.IsContract {
		c := tiers.Find(account.Contracts, term.ID)
		if c == nil {
			c = &tiersv1.Contract{}
			account.Contracts = append(account.Contracts, c)
		}
		term.intoContract(c).Origin = term.origin
		return
	}
	s := tiers.Find(account.Subscriptions, term.ID)
	if s == nil {
		s = &tiersv1.Subscription{}
		account.Subscriptions = append(account.Subscriptions, s)
	}
	term.intoSubscription(s).Origin = term.origin
}

// SameTerms says whether two versions of an account have the same terms, whatever made them.
func SameTerms(a, b *tiersv1.Account) bool {
	return slices.EqualFunc(heldTerms(a), heldTerms(b), func(a, b held) bool { return a.equal(b.Term) })
}
