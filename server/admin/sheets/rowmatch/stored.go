package rowmatch

// This file reads and writes the terms in an account's record.

import (
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/tiers"
)

// storedTerm is a term of the account, with what made it.
type storedTerm struct {
	Term
	origin tiersv1.Origin
}

func storedTerms(account *tiersv1.Account) []storedTerm {
	terms := make([]storedTerm, 0, len(account.Subscriptions)+len(account.Contracts))
	for _, s := range account.Subscriptions {
		terms = append(terms, storedTerm{OfSubscription(s), s.Origin})
	}
	for _, c := range account.Contracts {
		terms = append(terms, storedTerm{OfContract(c), c.Origin})
	}
	return terms
}

func findTerm(account *tiersv1.Account, id string) (storedTerm, bool) {
	if c := tiers.Find(account.Contracts, id); c != nil {
		return storedTerm{OfContract(c), c.Origin}, true
	}
	if s := tiers.Find(account.Subscriptions, id); s != nil {
		return storedTerm{OfSubscription(s), s.Origin}, true
	}
	return storedTerm{}, false
}

// putTerm changes a stored term in place, which keeps the fields that a later release may have added.
func putTerm(account *tiersv1.Account, term storedTerm) {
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
	return slices.EqualFunc(storedTerms(a), storedTerms(b), func(a, b storedTerm) bool { return a.equal(b.Term) })
}
