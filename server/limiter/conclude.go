package limiter

import (
	"context"
	"slices"
	"time"

	"example.com/rlsd/tiers"
)

// conclude turns the counters' decisions into the verdict, and records it.
func (l *Limiter) conclude(ctx context.Context, call *Call, now time.Time) error {
	verdict := &call.Verdict
	if call.abandoned {
		verdict.clearOutcome()
		verdict.Statuses = append(verdict.Statuses, make([]DescriptorStatus, len(call.Descriptors))...)
		return nil
	}
	enforced := none
	if call.Stage < After {
		var shadowed int
		enforced, shadowed = call.obstacles()
		if enforced != none {
			l.correctWait(ctx, call, enforced, now)
			verdict.Outcome, verdict.Cause = RateLimited, call.cause(enforced)
		} else if shadowed != none && verdict.Outcome == Allowed {
			verdict.ShadowDenied, verdict.Cause = true, call.cause(shadowed)
		}
	}
	if call.holds && verdict.Outcome == Allowed {
		if err := l.issueTicket(ctx, call, now); err != nil {
			return err
		}
	}

	call.findTightest()
	if call.Stage < After {
		call.reportLimits(enforced)
	} else {
		verdict.clearOutcome()
		l.recordSettlement(call)
	}
	for i := range call.targets {
		call.addStatus(&call.targets[i])
	}
	l.recordAccounts(call)
	call.recordRules()
	return nil
}

// obstacles returns the places of two counters, each of which may be none. enforced is the counter
// that denies the call for longest. shadowed is the one that would do so if shadow mode were off.
func (c *Call) obstacles() (enforced, shadowed int) {
	enforced, shadowed = none, none
	decisions := c.charge.Decisions
	meet := func(place int) {
		longest := &enforced
		if c.counters[place].shadow {
			longest = &shadowed
		}
		if *longest == none || decisions[place].Wait > decisions[*longest].Wait {
			*longest = place
		}
	}
	// The anyOf rules deny only if all of them are spent, and then only until the first of them frees
	// quota.
	firstToFree, oneFits := none, false
	for place := range c.counters {
		switch anyOf := c.counters[place].anyOf; {
		case decisions[place].Allowed:
			oneFits = oneFits || anyOf
		case !anyOf:
			meet(place)
		case firstToFree == none || decisions[place].Wait < decisions[firstToFree].Wait:
			firstToFree = place
		}
	}
	if firstToFree != none && !oneFits && !c.hasShadowAnyOfRule() {
		meet(firstToFree)
	}
	return enforced, shadowed
}

// correctWait makes a denial's wait allow for the changes of limit that are already scheduled.
func (l *Limiter) correctWait(ctx context.Context, call *Call, obstacle int, now time.Time) {
	if slices.ContainsFunc(call.accounts, func(a account) bool { return a.grant.Until != tiers.Never }) {
		decision := &call.charge.Decisions[obstacle]
		decision.Wait = max(Wait(ctx, l.config.Accounts, l.config.Counters, &call.charge, now), 1)
		decision.Usage[decision.Binding].Reset = decision.Wait
	}
}

func (c *Call) cause(place int) Cause {
	request, decision, counter := &c.charge.Requests[place], &c.charge.Decisions[place], &c.counters[place]
	cause := Cause{Limit: request.Limits[decision.Binding], Counter: request.Key, Cost: request.Need(), Rule: counter.rule, Wait: decision.Wait}
	if counter.ofKey {
		cause.KeyID = c.key.ID
	}
	return cause
}
