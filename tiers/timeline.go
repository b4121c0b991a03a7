package tiers

import (
	"cmp"
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/meter"
)

// timeline is an account's contracts and then its subscriptions, packed so that
// a decision reads them without decoding or allocating. Each term is the length
// of its plan's name (0 for a contract), its start, its end, and then the name
// or the three limits.
type timeline string

const (
	// numberWidth holds any limit, and any Unix time up to the year 9999.
	numberWidth = 5
	// never stands for an open end, and for an unlimited window.
	never = 1<<(8*numberWidth) - 1

	termHeaderWidth = 1 + 2*numberWidth
	limitsWidth     = int(meter.Windows) * numberWidth
)

type term struct {
	from, until int64
	plan        string
	limits      string
}

// noTerm is the choice when nothing is in force.
const noTerm = -1

// choice is the answer to "which limits apply".
type choice struct {
	// term counts through the contracts and then the subscriptions.
	term   int
	plan   string
	limits meter.Limits
}

func appendTimeline(packed []byte, account *tiersv1.Account) []byte {
	appendHeader := func(planLength int, from, until int64) {
		packed = append(packed, byte(planLength))
		packed = appendNumber(packed, from, numberWidth)
		packed = appendNumber(packed, endOf(until), numberWidth)
	}
	for _, contract := range account.GetContracts() {
		appendHeader(0, contract.From, contract.Until)
		for _, limit := range meterLimits(contract.Limits) {
			packed = appendNumber(packed, min(limit, never), numberWidth)
		}
	}
	for _, subscription := range account.GetSubscriptions() {
		appendHeader(len(subscription.Plan), subscription.From, subscription.Until)
		packed = append(packed, subscription.Plan...)
	}
	return packed
}

// terms is an iterator.
func (t timeline) terms(yield func(int, term) bool) {
	for index, rest := 0, string(t); rest != ""; index++ {
		next := term{from: number(rest[1 : 1+numberWidth]), until: number(rest[1+numberWidth : termHeaderWidth])}
		planLength, body := int(rest[0]), rest[termHeaderWidth:]
		if planLength == 0 {
			next.limits, rest = body[:limitsWidth], body[limitsWidth:]
		} else {
			next.plan, rest = body[:planLength], body[planLength:]
		}
		if !yield(index, next) {
			return
		}
	}
}

// choose is the rule: the contract in force that started last, else the highest
// plan among the subscriptions in force, else the default plan.
func (t timeline) choose(plans *catalog, second int64) choice {
	var contract term
	var best *plan
	chosen := noTerm
	for index, term := range t.terms {
		switch {
		case second < term.from || second >= term.until:
		case term.plan == "":
			if term.from >= contract.from {
				chosen, contract = index, term
			}
		case contract.limits == "":
			if plan := plans.plans[term.plan]; plan != nil && (best == nil || comparePlans(plan, best) > 0) {
				chosen, best = index, plan
			}
		}
	}
	if contract.limits != "" {
		return choice{chosen, enterprisePlan, unpackLimits(contract.limits)}
	}
	if best == nil {
		best = plans.fallback
	}
	return choice{chosen, best.name, best.limits}
}

// nextChange is the first second after the given one with another choice.
func (t timeline) nextChange(plans *catalog, second int64) (int64, bool) {
	var edges []int64
	for _, term := range t.terms {
		edges = append(edges, term.from, term.until)
	}
	slices.Sort(edges)
	present := t.choose(plans, second)
	for _, edge := range edges {
		if edge > second && edge != never && t.choose(plans, edge) != present {
			return edge, true
		}
	}
	return 0, false
}

func unpackLimits(packed string) (limits meter.Limits) {
	for window := range limits {
		if limits[window] = number(packed[window*numberWidth:][:numberWidth]); limits[window] == never {
			limits[window] = meter.Unlimited
		}
	}
	return limits
}

// endOf makes a stored end comparable, since 0 means that there is none.
func endOf(until int64) int64 {
	return cmp.Or(until, never)
}

func appendNumber(packed []byte, value int64, width int) []byte {
	for shift := 8 * (width - 1); shift >= 0; shift -= 8 {
		packed = append(packed, byte(value>>shift))
	}
	return packed
}

func number(packed string) (value int64) {
	for i := range len(packed) {
		value = value<<8 | int64(packed[i])
	}
	return value
}
