package rowmatch

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/tiers"
)

// apply makes a row's term what the row says, as far as the row has changed.
func (m *merge) apply(r *entry, leftOut []Term) {
	term, exists := findTerm(m.Account, r.written.ID)
	seenBefore, endBefore := r.earlier != nil && !r.earlier.pruned, term.Until
	switch {
	case exists && seenBefore:
		term.Term = m.withChanges(term.Term, r.base, r.written)
	case exists && r.ID == "" && r.earlier == nil:
		// Format 1 kept a term's note where the row had none.
		adopted := r.written
		adopted.From, adopted.Note = term.From, cmp.Or(adopted.Note, term.Note)
		if m.endsAt(term.Term, adopted.Until) {
			adopted.Until = term.Until
		}
		term = held{adopted, tiersv1.Origin_ORIGIN_IMPORT}
	case exists:
		from := m.movedStart(term.Term, r.written)
		term.Term = r.written
		term.From = from
	case seenBefore && r.written.sameEffect(r.base):
		// The term was cancelled by hand, or was never needed.
	default:
		term, exists = m.newTerm(r, leftOut)
	}
	if exists {
		putTerm(m.Account, term)
	}
	if r.written.ID != "" && (!exists || !m.endsAt(term.Term, r.written.Until) || term.Entitlement != r.written.Entitlement) {
		m.notices = append(m.notices, tiers.Notice{Kind: tiers.NoEffect, Message: fmt.Sprintf(
			"The %s was changed or cancelled after its row was imported, and that change stays.", r.written.name())})
	}
	m.remember(r, term.origin == tiersv1.Origin_ORIGIN_IMPORT || r.written.ID == "", term.Until != endBefore)
}

// endsAt is also true of an open subscription that a move replaces at that time,
// since format 1 wrote a move's start as the end of the term before it.
func (m *merge) endsAt(term Term, until int64) bool {
	return term.Until == until || (term.Until == 0 && !term.IsContract && slices.ContainsFunc(m.Account.Subscriptions, func(move *tiersv1.Subscription) bool {
		return move.Product == term.Product && !move.Trial && move.From == until
	}))
}

// withChanges gives a term the fields that differ between two versions of its row.
func (m *merge) withChanges(term, was, is Term) Term {
	if is.From != was.From {
		term.From = m.movedStart(term, is)
	}
	// An end that was set by hand gives way to a start that has moved past it.
	if is.Until != was.Until || (is.From != was.From && term.From >= tiers.EndOf(term.Until)) {
		term.Until = is.Until
	}
	if is.Entitlement != was.Entitlement || is.Special != was.Special {
		term.Entitlement, term.Special = is.Entitlement, is.Special
	}
	if is.Note != was.Note {
		term.Note = is.Note
	}
	// A row with no start that now ends before its term began never applied.
	term.From = min(term.From, tiers.EndOf(term.Until))
	if term.From == term.Until && term.From > m.Now {
		term.From = m.start(is)
	}
	return term
}

// start is when a new term begins. One that is already over keeps its written start.
func (m *merge) start(row Term) int64 {
	if start := tiers.StartOf(row.From, m.Now); start < tiers.EndOf(row.Until) {
		return start
	}
	return row.From
}

// movedStart leaves a term that has begun as it is, unless the row gives it another start.
func (m *merge) movedStart(term, row Term) int64 {
	if row.From == term.From || (row.From == 0 && term.From <= m.Now && term.From < tiers.EndOf(row.Until)) {
		return term.From
	}
	return m.start(row)
}

// newTerm gives the term that a row adds, unless none is needed.
func (m *merge) newTerm(r *entry, leftOut []Term) (term held, needed bool) {
	term = held{r.written, tiersv1.Origin_ORIGIN_IMPORT}
	term.From = m.start(r.written)
	switch {
	case term.ID != "":
	case !r.IsContract && m.isSubscribedAs(term.Term):
		return term, false
	case !r.IsContract:
		term.ID = tiers.SubscriptionID.New(m.ID, "")
	default:
		if i := slices.IndexFunc(leftOut, term.overlaps); i >= 0 && !term.isBoost() {
			m.Check.Fault("from", "this contract, %s, overlaps the imported %s, %s, which the file leaves out: "+
				"to change that one, give this row its id in a column named id; to have both, put its row in the file too",
				term.dates(), leftOut[i].name(), leftOut[i].dates())
		}
		term.ID = tiers.ContractID.New(m.ID, "")
	}
	r.written.ID = term.ID
	return term, true
}

// isSubscribedAs is true if subscribing by hand would add nothing, as when the
// account was put on that plan before the sheet named it.
// A term that an import made does not count, since it may be pruned.
func (m *merge) isSubscribedAs(term Term) bool {
	if len(m.Account.Subscriptions) == 0 {
		return false
	}
	draft := tiers.Edit{ID: m.ID, Account: proto.CloneOf(&tiersv1.Account{Subscriptions: m.Account.Subscriptions}), Catalog: m.Catalog, Now: m.Now}
	same, err := draft.Subscribe(term.intoSubscription(&tiersv1.Subscription{}))
	return err == nil && len(draft.Account.Subscriptions) == len(m.Account.Subscriptions) && same.Origin != tiersv1.Origin_ORIGIN_IMPORT
}
