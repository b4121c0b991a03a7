package limiter

import (
	"context"
	"slices"
	"time"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
)

// maxLookahead bounds the scheduled changes that one wait looks through.
const maxLookahead = 64

// Wait returns the seconds until a call that has been decided would pass, or 0 if it did.
// It allows for the changes of limit that are scheduled: a contract that ends in 20 seconds
// shortens a wait of hours, and one that starts before a window resets may lengthen it.
//
// If the call fits no limit that is scheduled, or an owner cannot be asked,
// the result is the wait under the present limits.
func Wait(ctx context.Context, grants Grants, decider Decider, call *counters.Call, now time.Time) int64 {
	return WaitFor(ctx, grants, decider, call, 0, now)
}

// WaitFor is Wait as if the accounts' meters had limits in only one window. Window 0 stands for all.
func WaitFor(ctx context.Context, grants Grants, decider Decider, call *counters.Call, window quota.Window, now time.Time) int64 {
	var scheduled []int
	var present, fixed int64
	for i := range call.Requests {
		request := &call.Requests[i]
		if request.Mode != counters.Enforce || !request.Kind.CanBeDenied() {
			continue
		}
		wait := waitIn(window, request, &call.Decisions[i])
		present = max(present, wait)
		if name, _ := counters.ParseKey(request.Key); name.IsBilled() {
			scheduled = append(scheduled, i)
		} else {
			fixed = max(fixed, wait)
		}
	}
	fixed = max(fixed, waitForAnyOf(call))
	present = max(present, fixed)
	if present == 0 {
		return 0
	}

	// Waiting for one meter may run into a lower limit on another, so this goes round until all fit at once.
	f := forecast{grants: grants, decider: decider, window: window, now: now, stepsLeft: maxLookahead * len(scheduled)}
	passes := now.Unix() + fixed
	for turn, fitting := 0, 0; fitting < len(scheduled); turn++ {
		i := scheduled[turn%len(scheduled)]
		fits, found := f.firstFit(ctx, &call.Requests[i], &call.Decisions[i], passes)
		if !found {
			return present
		}
		if fits > passes {
			passes, fitting = fits, 0
		}
		fitting++
	}
	return passes - now.Unix()
}

// waitIn is a decision's wait for one window, or for all if that is 0.
func waitIn(window quota.Window, request *counters.Request, decision *counters.Decision) int64 {
	if window == 0 || decision.Allowed {
		return decision.Wait
	}
	for i, limit := range request.Limits {
		if limit.Window == window && request.Cost > limit.Remaining(decision.Usage[i].Used) {
			return decision.Usage[i].Reset
		}
	}
	return 0
}

// waitForAnyOf is the shortest wait among the call's AnyOf requests, since it is enough that one of
// them fits.
func waitForAnyOf(call *counters.Call) (shortest int64) {
	found := false
	for i := range call.Requests {
		if wait := call.Decisions[i].Wait; call.Requests[i].Mode == counters.AnyOf && (!found || wait < shortest) {
			shortest, found = wait, true
		}
	}
	return shortest
}

// forecast tries today's usage against the limits of later times.
type forecast struct {
	grants    Grants
	decider   Decider
	window    quota.Window
	now       time.Time
	stepsLeft int
	grant     tiers.Grant
}

// firstFit finds the first second, from a given one on, at which an account's meter would admit a request.
func (f *forecast) firstFit(ctx context.Context, request *counters.Request, decision *counters.Decision, from int64) (second int64, found bool) {
	for ; from != tiers.Never && f.stepsLeft > 0; from = f.grant.Until {
		f.stepsLeft--
		f.grants.ReadGrant(&f.grant, counters.AccountOf(request.Key), time.Unix(from, 0))
		limits := f.grant.Limits.Of(counters.MeterOf(request.Key))
		if f.window != 0 {
			limits = slices.DeleteFunc(limits, func(limit quota.Limit) bool { return limit.Window != f.window })
		}
		need := (&counters.Request{Kind: request.Kind, Cost: request.Cost, Limits: limits}).Need()
		if exceedsAny(need, limits) {
			continue
		}

		wait := decision.Wait
		if !slices.Equal(limits, request.Limits) {
			look := counters.Call{Requests: []counters.Request{{
				Key: request.Key, Limits: limits, Periods: request.Periods, Kind: counters.Look, Mode: counters.Shadow, Cost: need,
			}}}
			if f.decider.Decide(ctx, &look, f.now) != nil {
				return 0, false
			}
			wait = look.Decisions[0].Wait
		}
		if second := max(from, f.now.Unix()+wait); second < f.grant.Until {
			return second, true
		}
	}
	return 0, false
}

// exceedsAny reports whether a cost is above a whole limit, so that no wait under that limit would help.
func exceedsAny(cost int64, limits quota.Limits) bool {
	return slices.ContainsFunc(limits, func(limit quota.Limit) bool { return cost > limit.Enforced() })
}
