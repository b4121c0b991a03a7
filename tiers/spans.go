package tiers

import (
	"cmp"
	"slices"
	"strings"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
)

// spanKind says what a stretch of a Timeline stands for.
type spanKind uint8

// The first three are in the order in which they are laid over a plan's limits.
const (
	contractTerm spanKind = iota
	boostTerm
	topUpSpan
	paidTerm
	trialTerm
	suspensionSpan
	billingSpan
)

func (k spanKind) isSubscription() bool { return k == paidTerm || k == trialTerm }

// span is a term, or a stretch of it that no other term hides.
type span struct {
	kind spanKind
	// index is the term's place among the account's contracts, subscriptions or top-ups.
	index int
	// order is the term's place in the list that appendTerms makes.
	order int
	// product is set for a subscription.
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
		terms[i].order = i
		if term.kind == paidTerm {
			if next.kind == paidTerm && next.product == term.product {
				terms[i].until = min(term.until, next.from)
			}
			next = term
		}
	}
	return terms
}

// appendSpans appends the stretches in which each term applies, which is whenever no later term hides
// it. A trial hides an earlier subscription. A contract hides an earlier one if it names all of that
// one's limits. A subscription that is bought during a trial hides nothing, so the customer gets the
// higher of the two plans.
func appendSpans(spans, terms []span, account *tiersv1.Account) []span {
	// Few accounts have contracts that overlap, so their limits are read only on demand.
	var limits []quota.Limits
	hides := func(later, earlier span) bool {
		if later.kind != contractTerm {
			return later.kind == trialTerm
		}
		for _, contract := range account.Contracts[len(limits):] {
			limits = append(limits, ContractLimits(contract))
		}
		return namedBy(limits[earlier.index], limits[later.index]) == len(limits[earlier.index])
	}
	for i, rest := range terms {
		for _, later := range terms[i+1:] {
			if rest.kind == boostTerm || later.product != rest.product || max(later.from, rest.from) >= rest.until {
				break
			}
			if later.from >= later.until || !hides(later, rest) {
				continue
			}
			if later.from > rest.from {
				uncovered := rest
				uncovered.until = later.from
				spans = append(spans, uncovered)
			}
			rest.from = max(rest.from, later.until)
		}
		if rest.from < rest.until {
			spans = append(spans, rest)
		}
	}
	return spans
}

// appendOtherSpans adds the stretches that are not terms: the billing changes, a suspension, and the top-ups.
func appendOtherSpans(spans []span, account *tiersv1.Account) []span {
	if len(account.GetBillingChanges()) > 0 {
		spans = append(spans, span{kind: billingSpan, until: Never})
	}
	if from := SuspendedFrom(account); from != Never {
		spans = append(spans, span{kind: suspensionSpan, from: from, until: Never})
	}
	for index, topUp := range account.GetTopUps() {
		spans = append(spans, span{kind: topUpSpan, index: index, from: topUp.From, until: latestEnd(topUp)})
	}
	return spans
}

// TermState is where a term stands at some moment.
type TermState uint8

// The states have the admin API's numbers.
const (
	Scheduled TermState = iota + 1
	Applies
	// Overridden is within its dates, but a trial lies over it, or later contracts name all of its limits.
	Overridden
	Ended
)

// TermStatus is what follows for a term from the others.
type TermStatus struct {
	State TermState
	// Until is the term's own end, or the start of the next paid subscription if
	// that is sooner. It is 0 if there is neither.
	Until   int64
	Renewed bool
}

// TermStatuses gives the status of each of an account's terms, by id.
func TermStatuses(account *tiersv1.Account, second int64) map[string]TermStatus {
	idOf := func(term span) string {
		if !term.kind.isSubscription() {
			return account.Contracts[term.index].Id
		}
		return account.Subscriptions[term.index].Id
	}
	terms := appendTerms(nil, account)
	applies := map[string]bool{}
	// named holds what the later contracts name. A contract applies if it names anything else.
	var named quota.Limits
	for _, s := range slices.Backward(appendSpans(nil, terms, account)) {
		switch {
		case !s.holds(second):
		case s.kind == contractTerm:
			limits := ContractLimits(account.Contracts[s.index])
			applies[idOf(s)] = namedBy(limits, named) < len(limits)
			named = named.With(limits...)
		default:
			applies[idOf(s)] = true
		}
	}
	statuses := make(map[string]TermStatus, len(terms))
	for _, term := range terms {
		status := TermStatus{State: Overridden, Until: storedEnd(term.until)}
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
