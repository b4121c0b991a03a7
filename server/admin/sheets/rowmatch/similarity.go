package rowmatch

// This file scores how well a row with no id fits a candidate.

import (
	"slices"

	"example.com/rlsd/internal/quota"
)

// similarity says how surely a row with no id means a candidate. A higher value is surer.
type similarity uint8

// A row's start, its end and its entitlement each count as one difference from the previous row.
const (
	unrelated similarity = iota
	// movedEarlier is the row of a term that has not started, with both its dates corrected to earlier ones.
	movedEarlier
	// oneDifference is a row whose start alone has changed.
	oneDifference
	// An undated match rests on no date, because the sheet has no column for a date that the previous row had.
	undatedChanged
	undatedUnchanged
	// sameStart is a row that has kept its start, and changed both its end and its entitlement.
	sameStart
	sameStartOneDifference
	// unknownOriginSameDates is a row with the dates of a term of unknown origin, and another entitlement.
	unknownOriginSameDates
	// nearlyIdentical is a row with no difference, except that it has become or ceased to be a trial
	// or a boost, or that it was pruned and is now back.
	nearlyIdentical
	unknownOriginIdentical
	identical
)

func (s similarity) isUnchanged() bool { return s == identical || s == undatedUnchanged }
func (s similarity) isUndated() bool   { return s == undatedChanged || s == undatedUnchanged }

func (m *merge) similarity(r Row, c candidate) similarity {
	if !r.isAbout(c.Term) {
		return unrelated
	}
	if c.previous == nil {
		return similarityToUnknownOrigin(r, c.Term, m.Now)
	}
	row := r.completedFrom(c.Term)
	differences := countTrue(row.From != c.From, row.Until != c.Until, !row.Entitlement.equal(c.Entitlement))
	sharesStart := r.From != 0 && r.From == c.From
	sharesEnd := r.Until != 0 && r.Until == c.Until
	borrowsADate := !row.sameDates(r.Term)
	switch {
	case c.previous.pruned && !sharesStart:
		// A pruned row that comes back without its old start begins a new term. Reviving the old
		// term would also cover the time for which the row was gone.
		return unrelated
	case borrowsADate && !sharesStart && !sharesEnd:
		return m.undatedSimilarity(row, c.Term, differences)
	case differences == 0 && row.IsTrialOrBoost == c.IsTrialOrBoost && !c.previous.pruned:
		return identical
	case differences == 0:
		return nearlyIdentical
	case row.IsTrialOrBoost != c.IsTrialOrBoost:
		return unrelated
	case row.From == c.From && differences == 1:
		return sameStartOneDifference
	case row.From == c.From || m.startsOnSameDateInNewZone(row, c.Term):
		return sameStart
	case differences == 1:
		return oneDifference
	case c.previous.paired && !r.IsContract && m.hadPairedContractFrom(row.From):
		// The sheet's row had a plan and limits, and its dates were the contract's. It has lost
		// its limits, so the same dates now belong to the plan.
		return oneDifference
	case m.isMovedEarlier(row, c.Term):
		return movedEarlier
	}
	return unrelated
}

// isAbout reports whether a row and a term concern the same product, or some of the same
// limits. So a sheet of token budgets leaves alone the contracts that only limit requests.
func (r Row) isAbout(term Term) bool {
	if !r.IsContract || !term.IsContract {
		return r.competesWith(term)
	}
	isShared := func(limit quota.Limit) bool {
		return hasLimit(term.Limits, limit) || (term.isBoost() && len(term.Limits.Of(limit.Meter)) > 0)
	}
	return slices.ContainsFunc(r.Limits, isShared) || slices.ContainsFunc(r.Overages, isShared)
}

// undatedSimilarity compares a row that no date ties to a previous row. The dates that the sheet has no
// columns for have been filled in from that previous row.
func (m *merge) undatedSimilarity(row, previous Term, differences int) similarity {
	endsBeforeItStarts := row.Until != 0 && row.From >= row.Until
	switch {
	case row.IsTrialOrBoost != previous.IsTrialOrBoost:
		return unrelated
	case differences == 0:
		return undatedUnchanged
	case m.hasEnded(previous):
		// A changed row is about what is to come, so it adds a term and does not rewrite one that is over.
		return unrelated
	case endsBeforeItStarts || (row.From != previous.From && differences > 1):
		return unrelated
	}
	return undatedChanged
}

// hasEnded reports whether a term is past its end, or is a paid subscription that a later imported one has replaced.
func (m *merge) hasEnded(term Term) bool {
	if term.isOver(m.Now) {
		return true
	}
	replacesIt := func(later *rememberedRow) bool {
		return later.competesWith(term) && !later.IsTrialOrBoost && !later.pruned && later.From > term.From && later.From <= m.Now
	}
	return !term.IsContract && !term.IsTrialOrBoost && slices.ContainsFunc(m.remembered, replacesIt)
}

// startsOnSameDateInNewZone reports whether the row's start has moved only because the account's time zone has changed.
func (m *merge) startsOnSameDateInNewZone(row, previous Term) bool {
	return row.From != 0 && row.From == m.Calendar().Rezone(previous.From)
}

// isMovedEarlier recognises the correction of a slip, such as 2028 typed for 2027: a scheduled term
// of the same length that now starts earlier. Dates that move later are more often a renewal.
func (m *merge) isMovedEarlier(row, previous Term) bool {
	// The same number of months can differ in length by this much.
	const slack = 3 * quota.DaySeconds
	growth := (row.Until - row.From) - (previous.Until - previous.From)
	hasSameLength := max(growth, -growth) <= slack
	startsEarlier := previous.From > m.Now && row.From != 0 && row.From < previous.From
	return startsEarlier && hasSameLength && row.Note == previous.Note && row.Entitlement.equal(previous.Entitlement)
}

// hadPairedContractFrom reports whether a remembered row with this start had both a plan and limits.
func (m *merge) hadPairedContractFrom(from int64) bool {
	return slices.ContainsFunc(m.remembered, func(r *rememberedRow) bool { return r.IsContract && r.paired && !r.pruned && r.From == from })
}

func countTrue(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}
