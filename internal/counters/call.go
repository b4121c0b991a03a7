package counters

import (
	"errors"
	"slices"
)

var (
	// ErrUnavailable means that the replica has not joined yet, or was the last to leave.
	ErrUnavailable = errors.New("this replica is starting or stopping, and has no count to answer from")
	// ErrOverloaded means that a counter's owner is alive, but could not decide in time.
	ErrOverloaded = errors.New("rlsd is overloaded: the counter's owner did not decide in time, and nothing was counted")
)

// Call is what one call from a gateway asks of the counters. Its requests are for distinct counters,
// and are charged all or nothing.
type Call struct {
	Requests []Request

	// Decisions is filled with one decision for each request.
	Decisions []Decision
	// Denied is the verdict. A denied call keeps none of its charges.
	Denied bool
	// Err is why there is no verdict. Such a call keeps none of its charges either.
	Err error
}

// Admitted is the verdict on a whole call, from the decisions for all of its counters.
func Admitted(requests []Request, decisions []Decision) bool {
	return !refused(requests, decisions, true, false)
}

// MustWait reports whether a whole call has no verdict yet, because the answer hangs
// on other calls' undecided charges. If the call is denied whatever becomes of
// those, MustWait clears Blocked, so that its decisions name only the real obstacles.
func MustWait(requests []Request, decisions []Decision) bool {
	return mustWait(requests, decisions, true)
}

func mustWait(requests []Request, decisions []Decision, whole bool) bool {
	if !slices.ContainsFunc(decisions, func(d Decision) bool { return d.Blocked }) {
		return false
	}
	if !refused(requests, decisions, whole, true) {
		return true
	}
	for i := range decisions {
		// A request that cannot be denied, such as a refund, stays Blocked. That tells the caller that
		// the request has not been applied yet.
		if d := &decisions[i]; d.Blocked && requests[i].Kind.CanBeDenied() {
			d.Allowed, d.Blocked, d.Wait = true, false, 0
		}
	}
	return false
}

// refused reports whether the decisions deny a call. whole says that the requests are all of the
// call's. Only then can the AnyOf requests deny it, since otherwise one that is decided elsewhere may
// fit. With hopeful set, a blocked request counts as allowed.
func refused(requests []Request, decisions []Decision, whole, hopeful bool) bool {
	var oneFails, oneFits bool
	for i := range requests {
		allowed := decisions[i].Allowed || hopeful && decisions[i].Blocked
		switch requests[i].Mode {
		case Enforce:
			if !allowed {
				return true
			}
		case AnyOf:
			oneFails, oneFits = oneFails || !allowed, oneFits || allowed
		}
	}
	return whole && oneFails && !oneFits
}
