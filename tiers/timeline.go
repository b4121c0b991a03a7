package tiers

import (
	"cmp"
	"iter"
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/meter"
)

// Timeline is the stretches in which an account's terms apply, packed so that a
// decision reads them without decoding or allocating. They are in order of end,
// the latest first, so a decision never reads the account's past.
//
// Each is its end, its start, its kind, its term's index, the length of its body,
// and the body: a plan's name, or a limit for each window.
type Timeline string

const (
	// NumberWidth is the bytes that hold any limit, or any time up to the year 9999.
	NumberWidth = 5
	// Never is an open end, as a number that compares. Packed, it is also an unlimited window.
	Never = 1<<(8*NumberWidth) - 1

	fromAt   = NumberWidth
	kindAt   = fromAt + NumberWidth
	indexAt  = kindAt + 1
	lengthAt = indexAt + 2
	bodyAt   = lengthAt + 1
)

// NewTimeline packs the terms of an account, which may be nil.
func NewTimeline(account *tiersv1.Account) Timeline {
	return Timeline(AppendTimeline(nil, account))
}

// AppendTimeline is NewTimeline into a buffer.
func AppendTimeline(packed []byte, account *tiersv1.Account) []byte {
	// Most accounts fit in these, which stay on the stack while a million are loaded.
	spans := appendSpans(make([]span, 0, 4), appendTerms(make([]span, 0, 4), account))
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(b.until, a.until) })
	for _, s := range spans {
		packed = AppendNumber(AppendNumber(packed, s.until, NumberWidth), s.from, NumberWidth)
		packed = AppendNumber(append(packed, byte(s.kind)), int64(s.index), lengthAt-indexAt)
		if s.kind >= paidTerm {
			plan := account.Subscriptions[s.index].Plan
			packed = append(append(packed, byte(len(plan))), plan...)
			continue
		}
		packed = append(packed, byte(meter.Windows)*NumberWidth)
		for _, limit := range ContractLimits(account.Contracts[s.index]) {
			packed = AppendNumber(packed, min(limit, Never), NumberWidth)
		}
	}
	return packed
}

// packedSpan is one stretch of a Timeline.
type packedSpan string

func (s packedSpan) until() int64   { return Number(string(s[:fromAt])) }
func (s packedSpan) from() int64    { return Number(string(s[fromAt:kindAt])) }
func (s packedSpan) kind() termKind { return termKind(s[kindAt]) }
func (s packedSpan) index() int     { return int(Number(string(s[indexAt:lengthAt]))) }
func (s packedSpan) plan() string   { return string(s[bodyAt:]) }

func (s packedSpan) limits() (limits meter.Limits) {
	for window := range limits {
		if limits[window] = Number(string(s[bodyAt+window*NumberWidth:][:NumberWidth])); limits[window] == Never {
			limits[window] = meter.Unlimited
		}
	}
	return limits
}

// after yields the stretches that end later than second.
func (t Timeline) after(second int64) iter.Seq[packedSpan] {
	return func(yield func(packedSpan) bool) {
		for rest := t; rest != ""; {
			next := packedSpan(rest[:bodyAt+int(rest[lengthAt])])
			if next.until() <= second || !yield(next) {
				return
			}
			rest = rest[len(next):]
		}
	}
}

// choice is what applies at one second. A stretch is empty if there is none.
type choice struct {
	plan                   *Plan
	subscription, contract packedSpan
	boosted                bool
}

// choose finds the contract in force, and the highest plan among the products.
func (t Timeline) choose(catalog *Catalog, second int64) (chosen choice) {
	for s := range t.after(second) {
		switch {
		case second < s.from():
		case s.kind() == contractTerm:
			chosen.contract = s
		case s.kind() == boostTerm:
			chosen.boosted = true
		default:
			if plan := catalog.Plans[s.plan()]; plan != nil && (chosen.plan == nil || comparePlans(plan, chosen.plan) > 0) {
				chosen.plan, chosen.subscription = plan, s
			}
		}
	}
	if chosen.plan == nil {
		chosen.plan = catalog.fallback
	}
	return chosen
}

func (c choice) unboosted() meter.Limits {
	if c.contract != "" {
		return c.contract.limits()
	}
	return c.plan.Limits
}

// boosts yields the boosts that are within their dates.
func (t Timeline) boosts(second int64) iter.Seq[packedSpan] {
	return func(yield func(packedSpan) bool) {
		for s := range t.after(second) {
			if s.kind() == boostTerm && s.from() <= second && !yield(s) {
				return
			}
		}
	}
}

// At gives the account's own plan and its limits: those of the contract in force,
// or else the plan's, raised by any boosts. It does not allocate.
func (t Timeline) At(catalog *Catalog, second int64) (plan string, limits meter.Limits) {
	chosen := t.choose(catalog, second)
	limits = chosen.unboosted()
	if chosen.boosted {
		for boost := range t.boosts(second) {
			limits = raised(limits, boost.limits())
		}
	}
	return chosen.plan.Name, limits
}

// LivePlans yields the plans that the subscriptions give now or later, some more than once.
func (t Timeline) LivePlans(now int64) iter.Seq[string] {
	return func(yield func(string) bool) {
		for s := range t.after(now) {
			if s.kind() >= paidTerm && !yield(s.plan()) {
				return
			}
		}
	}
}

// edges lists from, and then each later second at which one of the timelines may change.
func edges(from int64, timelines ...Timeline) []int64 {
	seconds := []int64{from}
	for _, timeline := range timelines {
		for s := range timeline.after(from) {
			seconds = append(seconds, max(s.from(), from))
			if s.until() != Never {
				seconds = append(seconds, s.until())
			}
		}
	}
	slices.Sort(seconds)
	return slices.Compact(seconds)
}

// Step is the limits that apply from one second on, and why.
type Step struct {
	At     int64
	Limits meter.Limits
	Plan   string
	// Subscription gives the plan, and is nil for the default plan.
	Subscription *tiersv1.Subscription
	// Contract is nil if the plan's limits apply.
	Contract *tiersv1.Contract
	// Boosts are those that raise some limit.
	Boosts []*tiersv1.Contract
}

// Steps yields what applies to an account at a second, and then each change.
func (c *Catalog) Steps(account *tiersv1.Account, from int64) iter.Seq[Step] {
	timeline := NewTimeline(account)
	return func(yield func(Step) bool) {
		var last Step
		for _, second := range edges(from, timeline) {
			step := c.step(account, timeline, second)
			if second > from && step.Subscription == last.Subscription && step.Contract == last.Contract && slices.Equal(step.Boosts, last.Boosts) {
				continue
			}
			if last = step; !yield(step) {
				return
			}
		}
	}
}

func (c *Catalog) step(account *tiersv1.Account, timeline Timeline, second int64) Step {
	step, chosen := Step{At: second}, timeline.choose(c, second)
	step.Plan, step.Limits = timeline.At(c, second)
	if chosen.subscription != "" {
		step.Subscription = account.Subscriptions[chosen.subscription.index()]
	}
	if chosen.contract != "" {
		step.Contract = account.Contracts[chosen.contract.index()]
	}
	for boost := range timeline.boosts(second) {
		if base := chosen.unboosted(); raised(base, boost.limits()) != base {
			step.Boosts = append(step.Boosts, account.Contracts[boost.index()])
		}
	}
	return step
}

// AppendNumber packs a number into so many bytes, the highest first.
func AppendNumber(packed []byte, value int64, width int) []byte {
	for shift := 8 * (width - 1); shift >= 0; shift -= 8 {
		packed = append(packed, byte(value>>shift))
	}
	return packed
}

// Number is the reverse of AppendNumber.
func Number(packed string) (value int64) {
	for i := range len(packed) {
		value = value<<8 | int64(packed[i])
	}
	return value
}
