package limiter

import (
	"slices"
	"time"

	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/limiter/ticket"
	"example.com/rlsd/tiers"
)

// restoreEndedLimits is for a cost that is settled after its month or its year has ended. The cost counts
// in that period, so its overage must follow that period's limits, and not those of the next.
func (l *Limiter) restoreEndedLimits(s *settlement, now time.Time) {
	for _, window := range [...]quota.Window{quota.Month, quota.Year} {
		next := s.grant.Calendar.Period(window, now.Unix()).Start
		if s.ticket.Issued >= next {
			return // A year ends only with a month.
		}
		ended := slices.DeleteFunc(l.overageLimitsAt(&s.ticket, next-1), func(limit quota.Limit) bool { return limit.Window != window })
		s.grant.Limits = slices.DeleteFunc(s.grant.Limits, func(limit quota.Limit) bool { return limit.Window == window }).With(ended...)
	}
}

// overageLimitsAt returns the limits with an overage that a ticket's account had at a past second.
//
// An edit of a plan or a contract also changes what the accounts say of the past, and must not reach an
// ended period's invoice. So they are believed about a limit only if they still agree with the
// ticket about what that limit was at the ticket's own time.
func (l *Limiter) overageLimitsAt(t *ticket.Ticket, second int64) quota.Limits {
	at := func(second int64) quota.Limits {
		var grant tiers.Grant
		l.config.Accounts.ReadGrant(&grant, t.Account, time.Unix(second, 0))
		return withOverage(grant.Limits)
	}
	// A top-up that was bought just after the first call can have the same second.
	atIssue, justBefore := at(t.Issued), at(t.Issued-1)
	wasEdited := func(limit quota.Limit) bool {
		in := func(limits quota.Limits) quota.Limit {
			found, _ := limits.Find(limit.Meter, limit.Window)
			return found
		}
		return in(t.OverageLimits) != in(atIssue) && in(t.OverageLimits) != in(justBefore)
	}
	limits := slices.DeleteFunc(at(second), wasEdited)
	for _, limit := range t.OverageLimits {
		if wasEdited(limit) {
			limits = limits.With(limit)
		}
	}
	return limits
}

func withOverage(limits quota.Limits) (chosen quota.Limits) {
	for _, limit := range limits {
		if limit.Overage > 0 {
			chosen = append(chosen, limit)
		}
	}
	return chosen
}
