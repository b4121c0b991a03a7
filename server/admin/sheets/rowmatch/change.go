package rowmatch

// This file merges the changes of a row into its term, field by field.

import (
	"slices"

	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
)

// overwrite gives a term every field of a row. A term that began when the row was imported keeps that start.
func (m *merge) overwrite(term, row Term) Term {
	before := term
	if m.startedAsWritten(term, row) {
		before.From = row.From
	}
	return m.withChanges(term, before, row)
}

// withChanges gives a term the fields that differ between two versions of its row.
func (m *merge) withChanges(term, before, after Term) Term {
	startMoved := after.From != before.From
	if startMoved {
		term.From = m.startOfChangedTerm(term, after)
	}
	// An end that was set by hand gives way to a start that has moved past it.
	if after.Until != before.Until || (startMoved && term.From >= tiers.EndOf(term.Until)) {
		term.Until = after.Until
	}
	if after.Product != before.Product {
		term.Product = after.Product
	}
	if after.Plan != before.Plan {
		term.Plan = after.Plan
	}
	if after.Note != before.Note {
		term.Note = after.Note
	}
	term.Limits = limitsWithChanges(term.Limits, before.Limits, after.Limits)
	// A boost's limits are added to others, and a contract's replace them, so the two kinds are
	// never mixed. A contract that the merge left with no limits also takes all of the row's.
	if after.IsTrialOrBoost != before.IsTrialOrBoost || (term.IsContract && len(term.Limits) == 0) {
		term.IsTrialOrBoost, term.Limits = after.IsTrialOrBoost, after.Limits
	}
	// A row with no start may now end before the moment at which it was first imported. Its term
	// then shrinks to nothing, and so has never applied.
	term.From = min(term.From, tiers.EndOf(term.Until))
	if term.From == term.Until && term.From > m.Now {
		term.From = m.startOfNewTerm(after)
	}
	return term
}

// limitsWithChanges merges each amount and each overage separately. So a row
// whose daily limit has changed leaves alone a minute's limit that was raised by hand.
func limitsWithChanges(limits, before, after quota.Limits) quota.Limits {
	wasRemoved := func(limit quota.Limit) bool { return hasLimit(before, limit) && !hasLimit(after, limit) }
	limits = slices.DeleteFunc(slices.Clone(limits), wasRemoved)
	for _, next := range after {
		old, wasInRow := before.Find(next.Meter, next.Window)
		if wasInRow && old == next {
			continue
		}
		limit, isInTerm := limits.Find(next.Meter, next.Window)
		// An overage needs an amount to go past, so a limit that was lifted by hand takes the row's amount too.
		if !isInTerm || !wasInRow || next.Amount != old.Amount || limit.Amount == quota.Unlimited {
			limit.Amount = next.Amount
		}
		if next.Overage != old.Overage || limit.Amount == quota.Unlimited {
			limit.Overage = next.Overage
		}
		limits = limits.With(limit)
	}
	return limits
}

// startOfNewTerm reads a missing start, or today's date, as now. A term that is already over keeps its written start.
func (m *merge) startOfNewTerm(row Term) int64 {
	if start := m.StartOf(row.From, m.Now); start < tiers.EndOf(row.Until) {
		return start
	}
	return row.From
}

// startOfChangedTerm keeps the start of a term that has begun, unless the row gives it another start.
func (m *merge) startOfChangedTerm(term, row Term) int64 {
	if row.From == term.From || (m.startedAsWritten(term, row) && term.From < tiers.EndOf(row.Until)) {
		return term.From
	}
	return m.startOfNewTerm(row)
}

// startedAsWritten reports whether a term's start is the one that the row asks for. A row with no
// start, or with the date on which it was imported, asked for the moment of that import.
func (m *merge) startedAsWritten(term, row Term) bool {
	return row.From == term.From || (term.From <= m.Now && m.StartOf(row.From, term.From) == term.From)
}
