package limiter

import (
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/tiers/rules"
)

// recordAccounts counts each account's decision for the metrics, and its denial for the history.
func (l *Limiter) recordAccounts(call *Call) {
	verdict := &call.Verdict
	limited := verdict.Outcome == RateLimited
	for place := range call.counters {
		counter, request, decision := &call.counters[place], &call.charge.Requests[place], &call.charge.Decisions[place]
		if !counter.isAccount {
			continue
		}
		outcome := allowed
		switch {
		case request.Kind == meter.Look:
			outcome = looked
		case request.Kind == meter.Refund:
			outcome = refunded
		case request.Kind == meter.ChargeLate:
			outcome = chargedLate
		case call.over(place):
			outcome = denied
		case limited:
			outcome = uncharged
		case !decision.Allowed:
			outcome = shadowDenied
		}
		l.metrics.countDecision(counter.plan, outcome, decision.Binding)

		// A look stands for a client's request only where the gateway says that one is waiting.
		if request.Kind != meter.Charge && (request.Kind != meter.Look || call.Stage != Before) {
			continue
		}
		switch byRule := verdict.Rule != ""; {
		case limited && (byRule || call.over(place)):
			l.config.Counters.NoteDenial(request.Key, false, verdict.Now)
		case verdict.ShadowDenied && (byRule || !decision.Allowed):
			l.config.Counters.NoteDenial(request.Key, true, verdict.Now)
		}
	}
}

// recordRules counts each rule's hits, and gathers the metadata of the rules that had room.
func (c *Call) recordRules() {
	for i, rule := range c.matched {
		if rule == nil {
			continue
		}
		d := &c.Descriptors[i]
		kind, cost := c.demand(d)
		outcome := c.ruleOutcome(i)
		fitted := outcome == rules.Allowed || outcome == rules.NearLimit
		// A look is no hit, unless it is refused: limits on costs that come later deny only looks.
		uncharged := kind == meter.Look || c.Verdict.Outcome == RateLimited
		if kind != meter.Refund && (!fitted || !uncharged) {
			rule.Count(d.Entries, outcome, uint64(cost))
		}
		if outcome != rules.Denied {
			c.Verdict.Metadata = rule.MergeMetadata(c.Verdict.Metadata)
		}
	}
}

func (c *Call) ruleOutcome(i int) rules.Outcome {
	if o := c.ruleObstacle(i); o.found && c.over(o.place) {
		return rules.Denied
	} else if o.found {
		return rules.ShadowDenied
	}
	for _, place := range c.windows(i) {
		if window := c.bindingWindow(place); window.Used > window.Limit*4/5 {
			return rules.NearLimit
		}
	}
	return rules.Allowed
}
