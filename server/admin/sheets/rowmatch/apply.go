package rowmatch

// This file changes or adds the term of one matched row.

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/tiers"
)

// apply makes a row's term what the row says, as far as the row has changed.
// leftOut are the imported terms that the file has no row for.
func (m *merge) apply(r *matchedRow, leftOut []Term) {
	term, exists := findTerm(m.Account, r.completed.ID)
	before := term.Term
	wasInLastImport := r.previous != nil && !r.previous.pruned
	switch {
	case exists && wasInLastImport:
		term.Term = m.withChanges(term.Term, r.baseline, r.completed)
	case exists && r.previous == nil && r.ID == "":
		term = m.adopt(term.Term, r.completed)
	case exists && r.previous == nil:
		// The row names a term by its id for the first time.
		term.Term = m.overwrite(term.Term, r.onlyGivenFields().completedFrom(term.Term))
	case exists:
		// The row is back, after an import pruned its term.
		term.Term = r.completed
		term.From = m.startOfChangedTerm(before, r.completed)
	case wasInLastImport && r.completed.sameEffect(r.baseline) && !m.recreatesTerm(r):
		// The row is unchanged and has no term. Either a person cancelled the term, or it was never needed.
	default:
		term, exists = m.newTerm(r, leftOut)
	}
	madeByImport := term.origin == tiersv1.Origin_ORIGIN_IMPORT
	if exists && madeByImport && m.options.Exact && !m.mustLeaveAlone(m.sourceOf(term.ID)) {
		// An exact import also undoes the edits that were made by hand.
		term.Term = m.overwrite(term.Term, r.completedFrom(term.Term))
	}
	if exists {
		putTerm(m.Account, term)
	}
	if r.previous != nil || before.ID != "" {
		m.noteSurprises(r, term, exists)
	}
	m.remember(r, madeByImport || r.completed.ID == "", term.Until != before.Until)
}

// recreatesTerm reports whether an exact import makes a term for an unchanged row that has none.
func (m *merge) recreatesTerm(r *matchedRow) bool {
	if !m.options.Exact || r.previous.source != m.options.Source {
		return false
	}
	if r.completed.ID != "" {
		return true
	}
	// The row never had a term, because somebody else had already given the account its plan.
	// It needs a term of its own once the product has no subscription left.
	goesOn := func(s *tiersv1.Subscription) bool { return s.Product == r.Product && tiers.EndOf(s.Until) > m.Now }
	return !r.completed.isOver(m.Now) && !slices.ContainsFunc(m.Account.Subscriptions, goesOn)
}

// noteSurprises gives a notice where the term is not what a reader of the row would expect.
func (m *merge) noteSurprises(r *matchedRow, term storedTerm, exists bool) {
	if r.completed.ID == "" {
		return
	}
	row := r.Row
	if term.origin != tiersv1.Origin_ORIGIN_IMPORT {
		row = r.onlyGivenFields()
	}
	expected := row.completedFrom(term.Term)
	// A row with no column for its end agrees with any end, but its reader still takes the term to be running.
	endedByHand := row.Columns.NoUntil && term.isOver(m.Now) && !r.completed.isOver(m.Now)
	switch {
	case !exists || endedByHand || !m.endsAt(term.Term, expected.Until) || !term.Entitlement.equal(expected.Entitlement):
		m.notice(tiers.NoEffect, "The %s was changed or cancelled after its row was imported, and that change stays.", r.completed.name())
	case r.similarity == undatedUnchanged && m.hasEnded(r.baseline):
		m.notice(tiers.NoEffect, "The row is that of the %s, which has ended. To start it again, give the row its new dates.", term.name())
	case r.similarity == movedEarlier:
		m.notice(tiers.LeftOut, "The %s was to run %s, and this row moves it. To have both terms, put both rows in the file.", term.name(), r.baseline.dates())
	}
}

// newTerm returns the term that a row adds. None is needed if the account already has the row's plan.
func (m *merge) newTerm(r *matchedRow, leftOut []Term) (term storedTerm, needed bool) {
	term = storedTerm{r.completed, tiersv1.Origin_ORIGIN_IMPORT}
	term.From = m.startOfNewTerm(r.completed)
	switch {
	case term.ID != "":
		return term, true
	case r.IsContract:
		term.ID = m.newID(tiers.ContractID)
	case m.isAlreadySubscribed(term.Term):
		return term, false
	default:
		term.ID = m.newID(tiers.SubscriptionID)
	}
	m.checkAgainstLeftOut(term.Term, leftOut)
	r.completed.ID = term.ID
	return term, true
}

// checkAgainstLeftOut looks for an earlier term that the new one may have been meant to replace.
// Two contracts that overlap are a fault, and any other such pair gets a notice.
func (m *merge) checkAgainstLeftOut(term Term, leftOut []Term) {
	if term.IsTrialOrBoost {
		return
	}
	for _, old := range leftOut {
		if !term.competesWith(old) {
			continue
		}
		if term.IsContract && term.overlaps(old) {
			m.Check.Fault("from", "this contract, %s, overlaps the imported %s, %s, which the file leaves out: "+
				"to change that one, give this row its id in a column named id; to have both, put its row in the file too",
				term.dates(), old.name(), old.dates())
			return
		}
		if !old.isOver(m.Now) && (term.IsContract || old.From > m.Now) {
			m.notice(tiers.LeftOut, "This adds a term beside the imported %s, %s, which the file leaves out. That one stays: end it if this row was meant to replace it.",
				old.name(), old.dates())
		}
	}
}

// newID derives an unused id from the account's version, so that a dry run shows the id that the import then saves.
func (m *merge) newID(kind tiers.IDKind) string {
	for {
		m.idsTried++
		id := kind.New(m.ID, fmt.Sprintf("\x00import %d %d", m.Version, m.idsTried))
		_, exists := findTerm(m.Account, id)
		if !exists && !m.claimedTerms[id] && !hasRowFor(m.remembered, id) {
			return id
		}
	}
}

// isAlreadySubscribed reports whether subscribing by hand would add nothing, as when the account was put on
// that plan before the sheet named it. A term that an import made does not count, since it may be pruned.
func (m *merge) isAlreadySubscribed(term Term) bool {
	if len(m.Account.Subscriptions) == 0 {
		return false
	}
	account := proto.CloneOf(&tiersv1.Account{Subscriptions: m.Account.Subscriptions, BillingChanges: m.Account.BillingChanges})
	draft := tiers.Edit{ID: m.ID, Account: account, Catalog: m.Catalog, Now: m.Now}
	same, err := draft.Subscribe(term.intoSubscription(&tiersv1.Subscription{}))
	return err == nil && len(draft.Account.Subscriptions) == len(m.Account.Subscriptions) && same.Origin != tiersv1.Origin_ORIGIN_IMPORT
}
