package rowmatch

// This file refuses the rows that are invalid, or that contradict each other.

import (
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
)

// completeAndCheck fills in each row from its baseline, and returns the rows that are then valid.
func (m *merge) completeAndCheck(rows []*matchedRow) (valid []*matchedRow) {
	for _, r := range rows {
		r.completed = r.completedFrom(r.baseline)
		if m.checkTerm(r.completed, r.Line) {
			valid = append(valid, r)
		}
	}
	return valid
}

// checkTerm records the faults of a completed row, and reports whether it has none.
func (m *merge) checkTerm(term Term, line int32) bool {
	check := &m.Check
	check.Line = line
	faultsBefore := len(check.Faults)
	if !term.IsContract {
		check.Subscription(term.intoSubscription(&tiersv1.Subscription{}), m.Catalog, m.Now)
		return len(check.Faults) == faultsBefore
	}
	for _, limit := range term.Limits {
		if limit.Amount != missingAmount {
			continue
		}
		if limit.Overage != 0 {
			check.Fault("overage", "the overage on %s %s has no limit to go past: give that limit too", limit.Meter, limit.Window.Per())
		} else {
			check.Fault("per_"+limit.Window.String(), "the limit is missing: give a whole number, or %q", quota.UnlimitedWord)
		}
	}
	check.Contract(term.intoContract(&tiersv1.Contract{}), m.Now)
	return len(check.Faults) == faultsBefore
}

// refuseRepeats refuses the second of two rows of which one could never apply.
func (m *merge) refuseRepeats(rows []*matchedRow) {
	for i, r := range rows {
		m.Check.Line = r.Line
		first := slices.IndexFunc(rows[:i], r.clashesWith)
		if first < 0 {
			continue
		}
		place := m.options.Place(rows[first].Line)
		if r.IsContract {
			m.Check.Fault("from", "the contract on %s has the same dates, so only one could apply: delete one, or change its dates", place)
		} else {
			m.Check.Fault("product", "the same product and start is on %s: give it once", place)
		}
	}
}

func (r *matchedRow) clashesWith(other *matchedRow) bool {
	given, otherGiven := r.withGivenDates(), other.withGivenDates()
	if !given.repeats(otherGiven) {
		return false
	}
	if r.ID == "" && other.ID == "" && !r.completed.repeats(other.completed) {
		// Their terms differ only in a date that the sheet has no column for. The rows can be told
		// apart only if they say different things, and each continues a previous row.
		return given.sameEffect(otherGiven) || r.previous == nil || other.previous == nil
	}
	return !r.mayRepeat() || !other.mayRepeat()
}

// mayRepeat reports whether a row surely describes a term, and is no slip. An account may really
// hold two terms of which one hides the other, and a file that lists both must still import.
func (r *matchedRow) mayRepeat() bool {
	return r.ID != "" || r.similarity == identical || r.similarity == unknownOriginIdentical || r.MayRepeatDates
}

// withGivenDates is the completed row with only the dates that the file gives.
func (r *matchedRow) withGivenDates() Term {
	term := r.completed
	term.From, term.Until = r.From, r.Until
	return term
}
