package rowmatch

import (
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
)

// likeness says how surely a row with no id means a term. The surest matches
// are made first, so that a vague row cannot take the term of an exact one.
type likeness uint8

// A row's start, its end and its entitlement each count as one difference.
const (
	unlike likeness = iota
	// movedEarlier is the row of a term that has not started, with both its dates corrected to earlier ones.
	movedEarlier
	oneDifference
	// An "undated" match rests on no date, because the sheet has no column for a date that the earlier row had.
	undatedChanged
	undatedUnchanged
	sameStart
	sameStartOneDifference
	// A "migrated" term is from format 1, which did not remember rows.
	migratedDates
	// otherKind has no difference, but for being a trial or a boost, or having been pruned.
	otherKind
	migratedExact
	exact
)

func (l likeness) isUnchanged() bool { return l == exact || l == undatedUnchanged }
func (l likeness) isUndated() bool   { return l == undatedChanged || l == undatedUnchanged }

// candidate is what a row with no id may mean: an earlier row, or a migrated term.
type candidate struct {
	Term
	earlier *remembered
}

// matchRows pairs the rows that have no id with the terms that they mean.
func (m *matcher) matchRows(rows []*entry) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r *entry) bool { return r.ID != "" })
	if len(rows) == 0 {
		return
	}
	candidates := m.candidates()
	scores := make([][]likeness, len(rows))
	for i, r := range rows {
		for _, c := range candidates {
			scores[i] = append(scores[i], m.likeness(r.Row, c))
		}
	}
	for wanted := exact; wanted > unlike; wanted-- {
		// Both lists are searched from the end, because of two terms that are alike the later one applies.
		for i, r := range slices.Backward(rows) {
			for j := len(candidates) - 1; j >= 0 && r.likeness == unlike; j-- {
				if c := candidates[j]; scores[i][j] == wanted && m.isFree(c) {
					r.likeness, r.earlier, r.base = wanted, c.earlier, c.Term
					m.take(c.ID, c.earlier)
				}
			}
		}
	}
	for i, r := range rows {
		m.refuseGuess(r, rows, candidates, scores[i])
	}
}

// refuseGuess refuses a row that could as well mean another term, which only the missing dates would tell apart.
func (m *matcher) refuseGuess(r *entry, rows []*entry, candidates []candidate, scores []likeness) {
	if !r.likeness.isUndated() {
		return
	}
	for j, other := range candidates {
		if !scores[j].isUndated() || other.ID == r.base.ID || m.hasEnded(other.Term) {
			continue
		}
		// A row that repeats an earlier row needs no refusal, since it leaves the other term alone.
		// There are two exceptions. The other term may be just as likely meant, and would be pruned.
		// Or the row repeats a scheduled term, and may have been meant to change the one in force.
		if r.likeness == undatedUnchanged && (scores[j] == undatedUnchanged && !m.options.Prune || scores[j] == undatedChanged && r.base.From <= m.Now) {
			continue
		}
		isAlsoGuessed := func(row *entry) bool { return row.likeness == undatedChanged && row.base.ID == other.ID }
		if m.isFree(other) || (r.likeness == undatedChanged && slices.ContainsFunc(rows, isAlsoGuessed)) {
			m.Check.Line = r.Line
			m.Check.Fault("from", "this row could mean the %s, %s, or the %s, %s: add the columns from and until, or a column named id",
				other.name(), other.dates(), r.base.name(), r.base.dates())
			return
		}
	}
}

func (m *matcher) isFree(c candidate) bool { return !m.taken[c.ID] && !m.kept[c.earlier] }

func (m *matcher) take(id string, earlier *remembered) {
	if id != "" {
		m.taken[id] = true
	}
	if earlier != nil {
		m.kept[earlier] = true
	}
}

func (m *matcher) candidates() (candidates []candidate) {
	origins := map[string]tiersv1.Origin{}
	for _, term := range heldTerms(m.Account) {
		origins[term.ID] = term.origin
		if term.origin == tiersv1.Origin_ORIGIN_UNSPECIFIED {
			candidates = append(candidates, candidate{Term: term.Term})
		}
	}
	// A term may have two remembered rows, one with an id and one without. The one without is listed
	// last, and so wins a tie.
	for _, byID := range []bool{true, false} {
		for _, r := range m.memory {
			// A row with an id may have edited a term that no import made.
			if r.byID == byID && (!byID || origins[r.ID] == tiersv1.Origin_ORIGIN_IMPORT) && !m.isOutOfReach(r.source) {
				candidates = append(candidates, candidate{r.Term, r})
			}
		}
	}
	return candidates
}

func (m *matcher) likeness(r Row, c candidate) likeness {
	if !r.isAbout(c.Term) {
		return unlike
	}
	if c.earlier == nil {
		return migratedLikeness(r, c.Term, m.Now)
	}
	row := r.over(c.Term)
	differences := count(row.From != c.From, row.Until != c.Until, !row.Entitlement.equal(c.Entitlement))
	sharesADate := (r.From != 0 && r.From == c.From) || (r.Until != 0 && r.Until == c.Until)
	switch {
	case c.earlier.pruned && (r.From == 0 || r.From != c.From):
		// Such a row starts a new term when it comes back, so the time in between stays as it was.
		return unlike
	case !row.sameDates(r.Term) && !sharesADate:
		return m.undatedLikeness(row, c.Term, differences)
	case differences == 0 && row.Special == c.Special && !c.earlier.pruned:
		return exact
	case differences == 0:
		return otherKind
	case row.Special != c.Special:
		return unlike
	case row.From == c.From && differences == 1:
		return sameStartOneDifference
	case row.From == c.From || m.isRezoned(row, c.Term):
		return sameStart
	case differences == 1:
		return oneDifference
	case c.earlier.paired && !r.IsContract && m.hadPairedContractFrom(row.From):
		// The row has lost its limits, so its dates now belong to the plan that stood beside them.
		return oneDifference
	case m.isMovedEarlier(row, c.Term):
		return movedEarlier
	}
	return unlike
}

// isAbout is false of a term for another product or other limits. So a sheet
// of token budgets leaves alone the contracts that only limit requests.
func (r Row) isAbout(term Term) bool {
	if !r.IsContract || !term.IsContract {
		return r.competes(term)
	}
	isShared := func(limit quota.Limit) bool {
		return names(term.Limits, limit) || (term.isBoost() && len(term.Limits.Of(limit.Meter)) > 0)
	}
	return slices.ContainsFunc(r.Limits, isShared) || slices.ContainsFunc(r.Overages, isShared)
}

// undatedLikeness compares a row that no date ties to an earlier row. The dates that the sheet has no
// columns for have been filled in from that earlier row.
func (m *matcher) undatedLikeness(row, earlier Term, differences int) likeness {
	switch {
	case row.Special != earlier.Special:
		return unlike
	case differences == 0:
		return undatedUnchanged
	case m.hasEnded(earlier) || (row.Until != 0 && row.From >= row.Until) || (row.From != earlier.From && differences > 1):
		// A changed row is about what is to come, so it adds a term and does not rewrite one that is over.
		return unlike
	}
	return undatedChanged
}

// hasEnded is also true of a paid subscription that a later one has replaced.
func (m *matcher) hasEnded(term Term) bool {
	return term.isOver(m.Now) || !term.IsContract && !term.Special && slices.ContainsFunc(m.memory, func(later *remembered) bool {
		return later.competes(term) && !later.Special && !later.pruned && later.From > term.From && later.From <= m.Now
	})
}

// isRezoned finds a row whose dates are as before, and mean other moments because the account's zone has changed.
func (m *matcher) isRezoned(row, earlier Term) bool {
	return row.From != 0 && row.From == m.Calendar().Rezone(earlier.From)
}

// isMovedEarlier finds a slip such as 2028 for 2027. Dates that move the other way are more often a renewal.
func (m *matcher) isMovedEarlier(row, earlier Term) bool {
	// The same number of months can differ in length by this much.
	const slack = 3 * quota.DaySeconds
	growth := (row.Until - row.From) - (earlier.Until - earlier.From)
	return earlier.From > m.Now && row.From != 0 && row.From < earlier.From && max(growth, -growth) <= slack &&
		row.Note == earlier.Note && row.Entitlement.equal(earlier.Entitlement)
}

// hadPairedContractFrom says whether an earlier row with this start had both a plan and limits.
func (m *matcher) hadPairedContractFrom(from int64) bool {
	return slices.ContainsFunc(m.memory, func(r *remembered) bool { return r.IsContract && r.paired && !r.pruned && r.From == from })
}

func count(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}
