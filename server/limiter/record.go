package limiter

import (
	"slices"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/denials"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers/rules"
)

// recordAccounts counts each account's decision for the metrics, and gives history what no counter holds.
func (l *Limiter) recordAccounts(call *Call) {
	for i := range call.accounts {
		a := &call.accounts[i]
		if a.tightest == none {
			continue
		}
		var binding quota.Window
		if limits := call.charge.Requests[a.tightest].Limits; len(limits) > 0 {
			binding = limits[call.charge.Decisions[a.tightest].Binding].Window
		}
		l.metrics.countDecision(a.grant.Plan, call.resultFor(a), binding)
	}
	if call.Verdict.Outcome == RateLimited {
		l.recordDenial(call)
	} else if call.Verdict.ShadowDenied {
		l.recordShadowUnits(call)
	}
	if call.deniesRequest() {
		l.recordCause(&call.Verdict)
	}
}

// deniesRequest reports whether the verdict refuses a client's request, as opposed to answering a look at a spent quota.
func (c *Call) deniesRequest() bool {
	if c.Stage == Inquiry || c.Verdict.Outcome != RateLimited && c.Verdict.Outcome != Suspended {
		return false
	}
	return c.Verdict.Outcome == Suspended || c.Verdict.Cause.Rule != nil || slices.ContainsFunc(c.accounts, func(a account) bool { return a.waiting })
}

// recordCause remembers why a request was denied, so that staff can tell the customer.
func (l *Limiter) recordCause(verdict *Verdict) {
	cause := &verdict.Cause
	denial := denials.Denial{Account: verdict.Account, Counter: cause.Counter, Limit: cause.Limit, Cost: cause.Cost}
	if cause.Rule != nil {
		denial.Rule = cause.Rule.Digest
	}
	l.config.Denials.Note(&denial, verdict.Now)
}

func (c *Call) resultFor(a *account) result {
	switch kind := c.charge.Requests[a.tightest].Kind; {
	case kind == counters.Refund:
		return refunded
	case kind == counters.ChargeLate:
		return chargedLate
	case kind == counters.Look && !a.waiting:
		return looked
	case c.over(a.tightest):
		return denied
	case c.Verdict.Outcome == RateLimited:
		return uncharged
	case c.Verdict.ShadowDenied && c.Verdict.Cause.Rule == nil && a.grant.Shadow:
		return shadowDenied
	}
	return allowed
}

// recordDenial counts a denied request in its account's history, under requests and under the meter
// that denied it. An account whose quota had nothing to do with the denial is left out.
func (l *Limiter) recordDenial(call *Call) {
	for i := range call.accounts {
		a := &call.accounts[i]
		if !a.waiting || call.Verdict.Cause.Rule == nil && !call.over(a.tightest) {
			continue
		}
		note := counters.Delta{Key: a.key, Effect: counters.Denied, Amount: 1, Periods: a.periods}
		l.config.Counters.Note(note, call.Verdict.Now)
		if meter := call.counters[a.tightest].meter; meter != quota.Requests && call.over(a.tightest) {
			note.Key = counters.MeterKey(a.key, "", meter)
			l.config.Counters.Note(note, call.Verdict.Now)
		}
	}
}

// recordShadowUnits gives history the units that were served without being charged. Those
// that were charged are there as admitted, so each unit is in exactly one column.
func (l *Limiter) recordShadowUnits(call *Call) {
	for place := range call.counters {
		request, decision := &call.charge.Requests[place], &call.charge.Decisions[place]
		if call.counters[place].billed() && request.Kind.Charges() && !decision.Allowed {
			l.noteShadowUnits(call, request, request.Cost, decision.Receipt.Second)
		}
	}
}

func (l *Limiter) noteShadowUnits(call *Call, request *counters.Request, units, second int64) {
	note := counters.Delta{Key: request.Key, Effect: counters.ShadowDenied, Amount: units, Second: second, Periods: request.Periods}
	l.config.Counters.Note(note, call.Verdict.Now)
}

// recordRules counts each rule's hits, and gathers the metadata of the rules that were not spent.
func (c *Call) recordRules() {
	for i := range c.matches {
		match, applied := &c.matches[i], c.applied[i]
		if match.Rule == nil {
			continue
		}
		want, hit := c.demandOf(&c.Descriptors[applied.descriptor]), c.hitResult(applied.counter)
		fitted := hit == rules.Allowed || hit == rules.NearLimit
		// A look does not count as a hit, unless it is refused. A gateway that reports costs
		// afterwards makes only a look beforehand, so a refused look is the only denial that such a
		// rule ever has.
		uncharged := want.kind == counters.Look || c.Verdict.Outcome == RateLimited
		if want.kind != counters.Refund && (!fitted || !uncharged) {
			match.Rule.Count(match.Entries, hit, uint64(want.cost))
		}
		if hit != rules.Denied {
			c.Verdict.Metadata = match.Rule.MergeMetadata(c.Verdict.Metadata)
		}
	}
}

func (c *Call) hitResult(place int) rules.HitResult {
	switch {
	case place == none:
		return rules.Allowed
	case c.over(place):
		return rules.Denied
	case !c.charge.Decisions[place].Allowed:
		return rules.ShadowDenied
	}
	limits, usage := c.charge.Requests[place].Limits, &c.charge.Decisions[place].Usage
	for i := range limits {
		if usage[i].Used > limits[i].Amount*counters.NearPercent/100 {
			return rules.NearLimit
		}
	}
	return rules.Allowed
}
