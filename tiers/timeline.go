package tiers

import (
	"cmp"
	"iter"
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers/packed"
)

// Timeline is the stretches in which an account's terms apply, packed so that a
// decision reads them without decoding or allocating. They are in order of end,
// the latest first, so a decision never reads the account's past.
//
// Each stretch is packed as its end, its start, its kind, its term's index, its
// term's place in the order of starts, the length of its body, and the body. The
// body is a plan's name, a list of limits, or the account's billing changes.
type Timeline string

const (
	// Never is an open end, as a number that compares.
	Never = 1<<(8*packed.TimeWidth) - 1

	fromAt   = packed.TimeWidth
	kindAt   = fromAt + packed.TimeWidth
	indexAt  = kindAt + 1
	orderAt  = indexAt + 2
	lengthAt = orderAt + 2
	bodyAt   = lengthAt + 2
)

// NewTimeline packs the terms of an account, which may be nil.
func NewTimeline(account *tiersv1.Account) Timeline {
	return Timeline(AppendTimeline(nil, account))
}

// AppendTimeline is NewTimeline into a buffer.
func AppendTimeline(buffer []byte, account *tiersv1.Account) []byte {
	// Most accounts fit in these, which stay on the stack while a million are loaded.
	spans := appendSpans(make([]span, 0, 4), appendTerms(make([]span, 0, 4), account), account)
	spans = appendOtherSpans(spans, account)
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(b.until, a.until) })
	for _, s := range spans {
		buffer = packed.AppendNumber(packed.AppendNumber(buffer, s.until, packed.TimeWidth), s.from, packed.TimeWidth)
		buffer = packed.AppendNumber(append(buffer, byte(s.kind)), int64(s.index), orderAt-indexAt)
		buffer = packed.AppendNumber(buffer, int64(s.order), lengthAt-orderAt)
		lengthPlace := len(buffer)
		buffer = appendBody(append(buffer, 0, 0), s, account)
		packed.AppendNumber(buffer[:lengthPlace], int64(len(buffer)-lengthPlace-2), 2)
	}
	return buffer
}

func appendBody(buffer []byte, s span, account *tiersv1.Account) []byte {
	switch s.kind {
	case contractTerm, boostTerm:
		return packed.AppendLimits(buffer, ContractLimits(account.Contracts[s.index]))
	case topUpSpan:
		return packed.AppendLimits(buffer, LimitsOf(account.TopUps[s.index].Limits))
	case paidTerm, trialTerm:
		return append(buffer, account.Subscriptions[s.index].Plan...)
	case billingSpan:
		return appendBillingChanges(buffer, account.BillingChanges)
	default:
		return buffer
	}
}

// packedSpan is one stretch of a Timeline.
type packedSpan string

func (s packedSpan) until() int64   { return packed.Number(string(s[:fromAt])) }
func (s packedSpan) from() int64    { return packed.Number(string(s[fromAt:kindAt])) }
func (s packedSpan) kind() spanKind { return spanKind(s[kindAt]) }
func (s packedSpan) index() int     { return int(packed.Number(string(s[indexAt:orderAt]))) }
func (s packedSpan) order() string  { return string(s[orderAt:lengthAt]) }
func (s packedSpan) body() string   { return string(s[bodyAt:]) }

// after yields the stretches that end later than second.
func (t Timeline) after(second int64) iter.Seq[packedSpan] {
	return func(yield func(packedSpan) bool) {
		for rest := t; rest != ""; {
			next := packedSpan(rest[:bodyAt+int(rest[lengthAt])<<8+int(rest[lengthAt+1])])
			if next.until() <= second || !yield(next) {
				return
			}
			rest = rest[len(next):]
		}
	}
}

// choice is what applies at one second, apart from the layers.
type choice struct {
	plan *Plan
	// subscription gives the plan, and is empty for the default plan.
	subscription packedSpan
	calendar     *quota.Calendar
	suspended    bool
	// until is the next second at which a stretch starts or ends.
	until int64
}

// choose finds the highest plan among the products. It also appends the layers:
// the contracts, boosts and top-ups in force, in the order in which they are laid
// over the plan's limits.
func (t Timeline) choose(catalog *Catalog, second int64, layers []packedSpan) (choice, []packedSpan) {
	chosen := choice{calendar: catalog.calendars.standard, until: Never}
	for s := range t.after(second) {
		if from := s.from(); second < from {
			chosen.until = min(chosen.until, from)
			continue
		}
		switch s.kind() {
		case billingSpan:
			chosen.calendar = catalog.calendars.of(s.body())
		case suspensionSpan:
			chosen.suspended = true
		case topUpSpan:
			// The billing span never ends, so it came earlier and the calendar is known.
			period := chosen.calendar.Period(windowOf(s), second)
			if s.from() < period.Start {
				continue
			}
			chosen.until = min(chosen.until, period.End)
			layers = append(layers, s)
		case contractTerm, boostTerm:
			layers = append(layers, s)
		case paidTerm, trialTerm:
			if plan := catalog.Plans[s.body()]; plan != nil && (chosen.plan == nil || comparePlans(plan, chosen.plan) > 0) {
				chosen.plan, chosen.subscription = plan, s
			}
		}
		chosen.until = min(chosen.until, s.until())
	}
	if chosen.plan == nil {
		chosen.plan = catalog.fallback
	}
	if len(layers) > 1 {
		slices.SortFunc(layers, func(a, b packedSpan) int {
			return cmp.Or(cmp.Compare(a.kind(), b.kind()), cmp.Compare(a.order(), b.order()))
		})
	}
	return chosen, layers
}

// windowOf is the window of a top-up, whose limits all have the same one.
func windowOf(topUp packedSpan) quota.Window {
	for limit := range packed.Limits(topUp.body()) {
		return limit.Window
	}
	return quota.Day
}

// lay applies one limit of a layer to a list, in place. A contract's replaces
// what was there, a boost's raises it, and a top-up's adds to it.
func lay(limits quota.Limits, kind spanKind, limit quota.Limit) quota.Limits {
	at := slices.IndexFunc(limits, func(other quota.Limit) bool { return other.Window == limit.Window && other.Meter == limit.Meter })
	switch {
	case at < 0 && kind == contractTerm && !isUnlimited(limit):
		at, _ = slices.BinarySearchFunc(limits, limit, quota.Compare)
		return slices.Insert(limits, at, limit)
	case at < 0:
	case kind == contractTerm:
		limits[at] = limit
	case kind == boostTerm:
		limits[at].Amount = max(limits[at].Amount, limit.Amount)
	default:
		limits[at].Amount = quota.Sum(limits[at].Amount, limit.Amount)
	}
	return limits
}

// layered appends the limits that result from a plan and some layers.
func layered(limits quota.Limits, plan *Plan, layers []packedSpan) quota.Limits {
	limits = append(limits, plan.Limits...)
	for _, layer := range layers {
		for limit := range packed.Limits(layer.body()) {
			limits = lay(limits, layer.kind(), limit)
		}
	}
	return slices.DeleteFunc(limits, isUnlimited)
}

// Read fills in what the account's terms decide of a grant at a second. It
// reuses the grant's list of limits, and so allocates only to grow it.
func (t Timeline) Read(grant *Grant, catalog *Catalog, second int64) {
	chosen, layers := t.choose(catalog, second, make([]packedSpan, 0, 8))
	grant.Limits = layered(grant.Limits[:0], chosen.plan, layers)
	grant.Plan, grant.Calendar, grant.Until, grant.Suspended = chosen.plan.Name, chosen.calendar, chosen.until, chosen.suspended
}

// At is Read into a new grant.
func (t Timeline) At(catalog *Catalog, second int64) (grant Grant) {
	t.Read(&grant, catalog, second)
	return grant
}

// LivePlans yields the plans that the subscriptions give now or later, some more than once.
func (t Timeline) LivePlans(now int64) iter.Seq[string] {
	return func(yield func(string) bool) {
		for s := range t.after(now) {
			if s.kind().isSubscription() && !yield(s.body()) {
				return
			}
		}
	}
}
