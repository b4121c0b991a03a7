package rowmatch

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/tiers"
)

// apply makes a row's term what the row says, as far as the row has changed.
func (m *matcher) apply(r *entry, leftOut []Term) {
	term, exists := findTerm(m.Account, r.written.ID)
	before, seenBefore := term.Term, r.earlier != nil && !r.earlier.pruned
	switch {
	case exists && seenBefore:
		term.Term = m.withChanges(term.Term, r.base, r.written)
	case exists && r.ID == "" && r.earlier == nil:
		term = m.adopted(term.Term, r.written)
	case exists && r.earlier == nil:
		term.Term = m.setTo(term.Term, r.asGiven().over(term.Term))
	case exists:
		// The row is back, after an import ended its term.
		term.Term = r.written
		term.From = m.movedStart(before, r.written)
	case seenBefore && r.written.sameEffect(r.base) && !m.bringsBack(r):
		// The term was cancelled by hand, or was never needed.
	default:
		term, exists = m.newTerm(r, leftOut)
	}
	madeByImport := term.origin == tiersv1.Origin_ORIGIN_IMPORT
	if exists && madeByImport && m.options.Exact && !m.isOutOfReach(m.sourceOf(term.ID)) {
		term.Term = m.setTo(term.Term, r.over(term.Term))
	}
	if exists {
		putTerm(m.Account, term)
	}
	if r.earlier != nil || before.ID != "" {
		m.explain(r, term, exists)
	}
	m.remember(r, madeByImport || r.written.ID == "", term.Until != before.Until)
}

// bringsBack reports whether an exact import makes the term of an unchanged row that has none.
func (m *matcher) bringsBack(r *entry) bool {
	if !m.options.Exact || r.earlier.source != m.options.Source {
		return false
	}
	// A row with no term asked for a plan that somebody else had already given the account.
	// It needs a term of its own once the product has no subscription left.
	goesOn := func(s *tiersv1.Subscription) bool { return s.Product == r.Product && tiers.EndOf(s.Until) > m.Now }
	return r.written.ID != "" || (!r.written.isOver(m.Now) && !slices.ContainsFunc(m.Account.Subscriptions, goesOn))
}

// explain gives a notice where the term is not what a reader of the row would expect.
func (m *matcher) explain(r *entry, term held, exists bool) {
	row := r.Row
	if term.origin != tiersv1.Origin_ORIGIN_IMPORT {
		row = r.asGiven()
	}
	said := row.over(term.Term)
	// A row with no column for its end agrees with any end, but its reader still takes the term to be running.
	endedByHand := row.Columns.NoUntil && term.isOver(m.Now) && !r.written.isOver(m.Now)
	switch {
	case r.written.ID == "":
	case !exists || endedByHand || !m.endsAt(term.Term, said.Until) || !term.Entitlement.equal(said.Entitlement):
		m.notice(tiers.NoEffect, "The %s was changed or cancelled after its row was imported, and that change stays.", r.written.name())
	case r.likeness == undatedUnchanged && m.hasEnded(r.base):
		m.notice(tiers.NoEffect, "The row is that of the %s, which has ended. To start it again, give the row its new dates.", term.name())
	case r.likeness == movedEarlier:
		m.notice(tiers.LeftOut, "The %s was to run %s, and this row moves it. To have both terms, put both rows in the file.", term.name(), r.base.dates())
	}
}

func (m *matcher) notice(kind tiers.NoticeKind, format string, args ...any) {
	if notice := (tiers.Notice{Kind: kind, Message: fmt.Sprintf(format, args...)}); !slices.Contains(m.notices, notice) {
		m.notices = append(m.notices, notice)
	}
}

// newTerm gives the term that a row adds, unless none is needed.
func (m *matcher) newTerm(r *entry, leftOut []Term) (term held, needed bool) {
	term = held{r.written, tiersv1.Origin_ORIGIN_IMPORT}
	term.From = m.start(r.written)
	switch {
	case term.ID != "":
		return term, true
	case r.IsContract:
		term.ID = m.newID(tiers.ContractID)
	case m.isSubscribedAs(term.Term):
		return term, false
	default:
		term.ID = m.newID(tiers.SubscriptionID)
	}
	m.checkLeftOut(term.Term, leftOut)
	r.written.ID = term.ID
	return term, true
}

// checkLeftOut looks for an earlier term that the new one may have been meant to replace.
func (m *matcher) checkLeftOut(term Term, leftOut []Term) {
	for _, old := range leftOut {
		switch {
		case term.Special || !term.competes(old):
		case term.IsContract && term.overlaps(old):
			m.Check.Fault("from", "this contract, %s, overlaps the imported %s, %s, which the file leaves out: "+
				"to change that one, give this row its id in a column named id; to have both, put its row in the file too",
				term.dates(), old.name(), old.dates())
			return
		case !old.isOver(m.Now) && (term.IsContract || old.From > m.Now):
			m.notice(tiers.LeftOut, "This adds a term beside the imported %s, %s, which the file leaves out. That one stays: end it if this row was meant to replace it.",
				old.name(), old.dates())
		}
	}
}

// newID follows from the account's version, so that the check of an import shows the id that the write then saves.
func (m *matcher) newID(kind tiers.IDKind) string {
	for {
		m.idsMade++
		id := kind.New(m.ID, fmt.Sprintf("\x00import %d %d", m.Version, m.idsMade))
		_, exists := findTerm(m.Account, id)
		if !exists && !m.taken[id] && !slices.ContainsFunc(m.memory, func(r *remembered) bool { return r.ID == id }) {
			return id
		}
	}
}

// isSubscribedAs is true if subscribing by hand would add nothing, as when the account was put on
// that plan before the sheet named it. A term that an import made does not count, since it may be pruned.
func (m *matcher) isSubscribedAs(term Term) bool {
	if len(m.Account.Subscriptions) == 0 {
		return false
	}
	account := proto.CloneOf(&tiersv1.Account{Subscriptions: m.Account.Subscriptions, BillingChanges: m.Account.BillingChanges})
	draft := tiers.Edit{ID: m.ID, Account: account, Catalog: m.Catalog, Now: m.Now}
	same, err := draft.Subscribe(term.intoSubscription(&tiersv1.Subscription{}))
	return err == nil && len(draft.Account.Subscriptions) == len(m.Account.Subscriptions) && same.Origin != tiersv1.Origin_ORIGIN_IMPORT
}
