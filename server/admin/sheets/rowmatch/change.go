package rowmatch

import (
	"slices"

	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
)

// setTo gives a term every field of a row.
func (m *matcher) setTo(term, row Term) Term {
	was := term
	if m.startedAsWritten(term, row) {
		was.From = row.From
	}
	return m.withChanges(term, was, row)
}

// withChanges gives a term the fields that differ between two versions of its row.
func (m *matcher) withChanges(term, was, is Term) Term {
	if is.From != was.From {
		term.From = m.movedStart(term, is)
	}
	// An end that was set by hand gives way to a start that has moved past it.
	if is.Until != was.Until || (is.From != was.From && term.From >= tiers.EndOf(term.Until)) {
		term.Until = is.Until
	}
	if is.Product != was.Product {
		term.Product = is.Product
	}
	if is.Plan != was.Plan {
		term.Plan = is.Plan
	}
	if is.Note != was.Note {
		term.Note = is.Note
	}
	term.Limits = limitsWithChanges(term.Limits, was.Limits, is.Limits)
	// The limits of a boost mean something else than a contract's, so the two are never mixed.
	if is.Special != was.Special || (term.IsContract && len(term.Limits) == 0) {
		term.Special, term.Limits = is.Special, is.Limits
	}
	// A row with no start may now end before the moment at which it was first imported. Its term then never applied.
	term.From = min(term.From, tiers.EndOf(term.Until))
	if term.From == term.Until && term.From > m.Now {
		term.From = m.start(is)
	}
	return term
}

// limitsWithChanges takes each amount and each overage by itself, so that a row
// whose day has changed leaves a minute that was raised by hand.
func limitsWithChanges(limits, was, is quota.Limits) quota.Limits {
	limits = slices.DeleteFunc(slices.Clone(limits), func(limit quota.Limit) bool { return names(was, limit) && !names(is, limit) })
	for _, next := range is {
		old, wasNamed := was.Find(next.Meter, next.Window)
		limit, named := limits.Find(next.Meter, next.Window)
		if wasNamed && old == next {
			continue
		}
		// An overage needs an amount to go past.
		if !named || !wasNamed || next.Amount != old.Amount || limit.Amount == quota.Unlimited {
			limit.Amount = next.Amount
		}
		if next.Overage != old.Overage || limit.Amount == quota.Unlimited {
			limit.Overage = next.Overage
		}
		limits = limits.With(limit)
	}
	return limits
}

// start is when a new term begins. One that is already over keeps its written start.
func (m *matcher) start(row Term) int64 {
	if start := m.StartOf(row.From, m.Now); start < tiers.EndOf(row.Until) {
		return start
	}
	return row.From
}

// movedStart leaves a term that has begun as it is, unless the row gives it another start.
func (m *matcher) movedStart(term, row Term) int64 {
	if row.From == term.From || (m.startedAsWritten(term, row) && term.From < tiers.EndOf(row.Until)) {
		return term.From
	}
	return m.start(row)
}

// startedAsWritten allows for a row that meant "now" when it was imported: one with no start, or with that day's date.
func (m *matcher) startedAsWritten(term, row Term) bool {
	return row.From == term.From || (term.From <= m.Now && m.StartOf(row.From, term.From) == term.From)
}
