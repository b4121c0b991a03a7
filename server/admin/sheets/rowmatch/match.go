package rowmatch

// This file pairs each row with the term that it means.

import (
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

// matchedRow is a row together with what it was matched to.
type matchedRow struct {
	Row
	// previous is the same row at the last import, or nil if it had none.
	previous *rememberedRow
	// baseline is what the row is compared with: the previous row, or failing that the term
	// itself. It is empty for a row that adds a term.
	baseline Term
	// similarity is set only for a row that gives no id.
	similarity similarity
	// completed is the row with the id of its term, and with the baseline's values in the columns that its sheet lacks.
	completed Term
}

// matchRows matches the rows that give an id first, so that no other row can claim their terms.
func (m *merge) matchRows(rows []Row) []*matchedRow {
	var all, withoutID []*matchedRow
	for _, row := range rows {
		r := &matchedRow{Row: row}
		all = append(all, r)
		if r.ID != "" {
			m.matchByID(r)
		}
		// matchByID takes the id away from a row that cannot mean that term.
		if r.ID == "" {
			withoutID = append(withoutID, r)
		}
	}
	if len(withoutID) > 0 {
		m.matchBySimilarity(withoutID)
	}
	return all
}

func (m *merge) matchByID(r *matchedRow) {
	term, known := findTerm(m.Account, r.ID)
	r.baseline = term.Term
	r.previous = m.rememberedRowOf(r.ID, true)
	if r.previous != nil {
		r.baseline = r.previous.Term
		known = true
	}
	r.baseline.ID = r.ID
	m.claim(r.ID, nil)
	if known && r.baseline.IsContract != r.IsContract {
		m.resolveKindMismatch(r)
	}
}

// resolveKindMismatch handles a row that reads as a contract but has a subscription's id, or the reverse.
func (m *merge) resolveKindMismatch(r *matchedRow) {
	// A row with neither a plan nor limits is read as a contract. But a sheet such as
	// "account,id,until" may change the dates of a subscription too.
	if r.IsContract && r.Columns.InSheet && !r.givesLimits() {
		r.IsContract, r.IsTrialOrBoost = false, false
		r.Entitlement = r.baseline.Entitlement
		r.Columns.NoTrial = true
		return
	}
	// Otherwise a contract's row now has only a plan, which ends the contract, or a plan's row now has
	// limits, which adds a contract. From here on it counts as a row with no id. The id's kind is
	// remembered, so that the row still means the same once the first term is gone.
	if r.previous == nil {
		m.remembered = append(m.remembered, &rememberedRow{Term: r.baseline, byID: true})
	}
	if !r.IsContract && r.Columns.canClearLimitsOf(r.baseline) {
		m.endTerm(r.baseline)
	}
	r.ID, r.baseline, r.previous = "", Term{}, nil
}

// candidate is what a row with no id may mean: a remembered row, or a term of unknown origin.
type candidate struct {
	Term
	// previous is nil for a term of unknown origin.
	previous *rememberedRow
}

// matchBySimilarity makes the surest matches first, so that a vague row cannot claim the term of an exact one.
func (m *merge) matchBySimilarity(rows []*matchedRow) {
	candidates := m.candidates()
	scores := make([][]similarity, len(rows))
	for i, r := range rows {
		for _, c := range candidates {
			scores[i] = append(scores[i], m.similarity(r.Row, c))
		}
	}
	for level := identical; level > unrelated; level-- {
		// Both lists are searched from the end, because of two terms that are alike the later one applies.
		for i, r := range slices.Backward(rows) {
			if r.similarity != unrelated {
				continue
			}
			for j, c := range slices.Backward(candidates) {
				if scores[i][j] == level && m.isUnclaimed(c) {
					r.similarity, r.previous, r.baseline = level, c.previous, c.Term
					m.claim(c.ID, c.previous)
					break
				}
			}
		}
	}
	for i, r := range rows {
		if r.similarity.isUndated() {
			m.refuseAmbiguous(r, rows, candidates, scores[i])
		}
	}
}

func (m *merge) candidates() (candidates []candidate) {
	origins := map[string]tiersv1.Origin{}
	for _, term := range storedTerms(m.Account) {
		origins[term.ID] = term.origin
		if term.origin == tiersv1.Origin_ORIGIN_UNSPECIFIED {
			candidates = append(candidates, candidate{Term: term.Term})
		}
	}
	// A term may have two remembered rows, one with an id and one without. The one without is listed
	// last, and so wins a tie.
	for _, byID := range []bool{true, false} {
		for _, r := range m.remembered {
			// A row with an id may have edited a term that a person made. A row with no id must not claim that term.
			isImported := !byID || origins[r.ID] == tiersv1.Origin_ORIGIN_IMPORT
			if r.byID == byID && isImported && !m.mustLeaveAlone(r.source) {
				candidates = append(candidates, candidate{r.Term, r})
			}
		}
	}
	return candidates
}

// refuseAmbiguous refuses a row that was matched without its dates, if it could as well mean
// another term. scores has the row's similarity to each candidate.
func (m *merge) refuseAmbiguous(r *matchedRow, rows []*matchedRow, candidates []candidate, scores []similarity) {
	for j, other := range candidates {
		if !scores[j].isUndated() || other.ID == r.baseline.ID || m.hasEnded(other.Term) {
			continue
		}
		// An unchanged row normally passes, since it leaves the other term alone. There are two
		// exceptions. The other term may fit the row just as well, and would be pruned. Or the row
		// repeats a scheduled term, and may have been meant to change the term that is in force.
		prunesAnEqual := scores[j] == undatedUnchanged && m.options.Prune
		mayMeanAChange := scores[j] == undatedChanged && r.baseline.From > m.Now
		if r.similarity == undatedUnchanged && !prunesAnEqual && !mayMeanAChange {
			continue
		}
		// If two changed rows were each matched without dates, their terms could as well be swapped.
		maySwap := r.similarity == undatedChanged && slices.ContainsFunc(rows, func(row *matchedRow) bool {
			return row.similarity == undatedChanged && row.baseline.ID == other.ID
		})
		if m.isUnclaimed(other) || maySwap {
			m.Check.Line = r.Line
			m.Check.Fault("from", "this row could mean the %s, %s, or the %s, %s: add the columns from and until, or a column named id",
				other.name(), other.dates(), r.baseline.name(), r.baseline.dates())
			return
		}
	}
}

func (m *merge) isUnclaimed(c candidate) bool {
	return !m.claimedTerms[c.ID] && !m.claimedRows[c.previous]
}

// claim notes that the file has a row for a term, a remembered row, or both.
func (m *merge) claim(id string, previous *rememberedRow) {
	if id != "" {
		m.claimedTerms[id] = true
	}
	if previous != nil {
		m.claimedRows[previous] = true
	}
}
