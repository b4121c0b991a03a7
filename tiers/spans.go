package tiers

import (
	"cmp"
	"slices"
	"strings"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

// termKind says how a term lies among the others.
type termKind uint8

const (
	contractTerm termKind = iota
	boostTerm
	paidTerm
	trialTerm
)

// span is a term, or a stretch of it in which nothing lies over it.
type span struct {
	kind termKind
	// index is the term's place among the account's contracts, or its subscriptions.
	index int
	// product is empty for a contract or a boost.
	product     string
	from, until int64
}

func (s span) holds(second int64) bool { return s.from <= second && second < s.until }

// appendTerms lists the contracts and then each product's subscriptions, each
// group in order of start and then of addition. A paid subscription ends when
// the next one starts, if not before.
func appendTerms(terms []span, account *tiersv1.Account) []span {
	for index, contract := range account.GetContracts() {
		term := span{kind: contractTerm, index: index, from: contract.From, until: EndOf(contract.Until)}
		if contract.Boost {
			term.kind = boostTerm
		}
		terms = append(terms, term)
	}
	for index, s := range account.GetSubscriptions() {
		term := span{kind: paidTerm, index: index, product: s.Product, from: s.From, until: EndOf(s.Until)}
		if s.Trial {
			term.kind = trialTerm
		}
		terms = append(terms, term)
	}
	slices.SortStableFunc(terms, func(a, b span) int { return cmp.Or(strings.Compare(a.product, b.product), cmp.Compare(a.from, b.from)) })
	var next span
	for i, term := range slices.Backward(terms) {
		if term.kind == paidTerm {
			if next.kind == paidTerm && next.product == term.product {
				terms[i].until = min(term.until, next.from)
			}
			next = term
		}
	}
	return terms
}

// appendSpans cuts out of each term what lies over it: a later contract over a
// contract, and a later trial over a subscription. A subscription that is bought
// during a trial stands beside it, so the customer gets the higher of the two.
func appendSpans(spans, terms []span) []span {
	for i, rest := range terms {
		for _, later := range terms[i+1:] {
			if rest.kind == boostTerm || later.product != rest.product || later.from >= rest.until {
				break
			}
			if later.kind == boostTerm || later.kind == paidTerm || later.from >= later.until {
				continue
			}
			if later.from > rest.from {
				spans = append(spans, span{rest.kind, rest.index, rest.product, rest.from, later.from})
			}
			rest.from = max(rest.from, later.until)
		}
		if rest.from < rest.until {
			spans = append(spans, rest)
		}
	}
	return spans
}

// State is where a term stands at some moment.
type State uint8

// The states have the admin API's numbers.
const (
	Scheduled State = iota + 1
	Applies
	// Overridden is within its dates, but beneath a later contract or a trial.
	Overridden
	Ended
)

// Status is what follows for a term from the others.
type Status struct {
	State State
	// Until is the term's own end, or the start of the next paid subscription if
	// that is sooner. It is 0 if there is neither.
	Until   int64
	Renewed bool
}

// Statuses gives the status of each of an account's terms, by id.
func Statuses(account *tiersv1.Account, second int64) map[string]Status {
	idOf := func(term span) string {
		if term.kind < paidTerm {
			return account.Contracts[term.index].Id
		}
		return account.Subscriptions[term.index].Id
	}
	terms := appendTerms(nil, account)
	applies := map[string]bool{}
	for _, s := range appendSpans(nil, terms) {
		if s.holds(second) {
			applies[idOf(s)] = true
		}
	}
	statuses := make(map[string]Status, len(terms))
	for _, term := range terms {
		status := Status{State: Overridden, Until: storedEnd(term.until)}
		switch {
		case second < term.from:
			status.State = Scheduled
		case second >= term.until:
			status.State = Ended
		case applies[idOf(term)]:
			status.State = Applies
		}
		status.Renewed = term.kind == contractTerm && Renewed(account, account.Contracts[term.index])
		statuses[idOf(term)] = status
	}
	return statuses
}

// storedEnd is the reverse of EndOf.
func storedEnd(until int64) int64 {
	if until == Never {
		return 0
	}
	return until
}
