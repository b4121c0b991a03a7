package limiter

import "example.com/rlsd/internal/quota"

// A call may touch many counters. This file chooses which of their limits the client is told about.

// findTightest picks, for each descriptor and each account, the counter that the client should hear about.
func (c *Call) findTightest() {
	keepTighter := func(tightest *int, place int) {
		if *tightest == none || c.tighter(place, *tightest) {
			*tightest = place
		}
	}
	for _, link := range c.links {
		keepTighter(&c.targets[link.descriptor].tightest, link.counter)
		if account := c.counters[link.counter].account; account != none {
			keepTighter(&c.accounts[account].tightest, link.counter)
		}
	}
}

// over reports whether the call did not fit a counter, and shadow mode does not excuse that.
func (c *Call) over(place int) bool {
	return !c.charge.Decisions[place].Allowed && !c.counters[place].shadow && c.Stage < After
}

// tighter reports whether the counter at a, rather than that at b, is what the client should hear about.
func (c *Call) tighter(a, b int) bool {
	switch {
	case c.over(a) != c.over(b):
		return c.over(a)
	case c.over(a):
		return c.charge.Decisions[a].Wait > c.charge.Decisions[b].Wait
	default:
		return c.leastRemaining(a) < c.leastRemaining(b)
	}
}

func (w *workspace) leastRemaining(place int) int64 {
	if len(w.charge.Requests[place].Limits) == 0 {
		return quota.Unlimited
	}
	return w.remaining(place, w.charge.Decisions[place].Binding)
}

// remaining is what is left of one of a counter's limits. A rule that a call did
// not fit reports nothing left, as envoyproxy/ratelimit does.
func (w *workspace) remaining(place, limit int) int64 {
	request, decision := &w.charge.Requests[place], &w.charge.Decisions[place]
	remaining := request.Limits[limit].Remaining(decision.Usage[limit].Used)
	if !decision.Allowed && request.Cost > remaining && w.counters[place].rule != nil {
		return 0
	}
	return remaining
}

func (w *workspace) readState(state *LimitState, place, limit int) {
	decision := &w.charge.Decisions[place]
	state.Limit, state.OfKey, state.Binding = w.charge.Requests[place].Limits[limit], w.counters[place].ofKey, limit == decision.Binding
	state.Used, state.Remaining, state.Reset = decision.Usage[limit].Used, w.remaining(place, limit), decision.Usage[limit].Reset
	if state.Window == quota.Concurrent {
		// The counter knows only when a slot would lapse, but any request in flight may end at once.
		state.Reset = 1
	}
}

// reportLimits picks the account and the limits that the client hears about. A rule's limits stay out of them unless it denied.
func (c *Call) reportLimits(enforced int) {
	verdict, chosen := &c.Verdict, none
	for i := range c.accounts {
		tightest := c.accounts[i].tightest
		if chosen == none || tightest != none && (c.accounts[chosen].tightest == none || c.tighter(tightest, c.accounts[chosen].tightest)) {
			chosen = i
		}
	}
	if chosen != none {
		verdict.Account, verdict.Plan = c.accounts[chosen].key, c.accounts[chosen].grant.Plan
	}

	first := enforced
	if first == none && chosen != none {
		first = c.accounts[chosen].tightest
	}
	if first == none {
		return
	}
	verdict.Periods = c.charge.Requests[first].Periods
	c.addLimits(first)
	for place := range c.counters {
		if account := c.counters[place].account; account != none && account == c.counters[first].account && place != first {
			verdict.Periods = c.accounts[account].periods
			c.addLimits(place)
		}
	}
}

func (c *Call) addLimits(place int) {
	for limit := range c.charge.Requests[place].Limits {
		c.Verdict.Limits = append(c.Verdict.Limits, LimitState{})
		c.readState(&c.Verdict.Limits[len(c.Verdict.Limits)-1], place, limit)
	}
}

// addStatus describes the tightest of a descriptor's counters.
func (c *Call) addStatus(t *target) {
	c.Verdict.Statuses = append(c.Verdict.Statuses, DescriptorStatus{Exempt: t.exempt && t.tightest == none})
	if t.tightest == none || len(c.charge.Requests[t.tightest].Limits) == 0 {
		return
	}
	status, binding := &c.Verdict.Statuses[len(c.Verdict.Statuses)-1], c.charge.Decisions[t.tightest].Binding
	c.readState(&status.State, t.tightest, binding)
	status.Over, status.Metered = c.over(t.tightest), status.State.Limited()
	if rule := c.counters[t.tightest].rule; rule == nil {
		status.Name = status.State.Name()
	} else if binding < len(rule.Limits) {
		status.Name = rule.Limits[binding].Name
	}
}
