package view

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
)

const shownEndedTopUps = 5

// Timeline draws an account's terms on one axis of time.
type Timeline struct {
	Terms []Term
	// Now is the present's place on the axis, in percent.
	Now float64
}

// Term is a contract, a boost, a top-up or a subscription.
type Term struct {
	ID           string
	Contract     *adminv1.Contract
	Subscription *adminv1.Subscription
	TopUp        *adminv1.TopUp
	// Until is when it really ends, which for a subscription may be when the next one starts.
	From, Until *timestamppb.Timestamp
	Note        string
	// State is "scheduled", "in force", "overridden" or "ended".
	State   string
	Renewed bool
	// Left and Width place its bar, in percent.
	Left, Width float64
}

// Kind is "contract", "boost", "top-up" or "subscription", and empty for the zero Term.
func (t Term) Kind() string {
	switch {
	case t.Contract.GetBoost():
		return "boost"
	case t.Contract != nil:
		return "contract"
	case t.TopUp != nil:
		return "top-up"
	case t.Subscription != nil:
		return "subscription"
	}
	return ""
}

// termsOf lists contracts, then top-ups and then subscriptions, each with the latest start first.
func termsOf(view *adminv1.AccountView) []Term {
	withStatus := func(t Term) Term {
		status := view.Terms[t.ID]
		t.State, t.Until, t.Renewed = adminmsg.EnumWord(status.GetState()), status.GetUntil(), status.GetRenewed()
		return t
	}
	var contracts, topUps, subscriptions []Term
	for _, c := range slices.Backward(view.GetAccount().GetContracts()) {
		contracts = append(contracts, withStatus(Term{ID: c.Id, Contract: c, From: c.From, Note: c.Note}))
	}
	for _, t := range slices.Backward(view.GetAccount().GetTopUps()) {
		topUps = append(topUps, withStatus(Term{ID: t.Id, TopUp: t, From: t.From, Note: t.Note}))
	}
	for _, s := range slices.Backward(view.GetAccount().GetSubscriptions()) {
		subscriptions = append(subscriptions, withStatus(Term{ID: s.Id, Subscription: s, From: s.From, Note: s.Note}))
	}
	latestFirst := func(a, b Term) int { return cmp.Compare(b.From.GetSeconds(), a.From.GetSeconds()) }
	slices.SortStableFunc(contracts, latestFirst)
	slices.SortStableFunc(subscriptions, latestFirst)
	return slices.Concat(contracts, topUps, subscriptions)
}

// FindTerm gives the zero Term if the account has none with this id.
func FindTerm(view *adminv1.AccountView, id string) Term {
	for _, t := range termsOf(view) {
		if t.ID == id {
			return t
		}
	}
	return Term{}
}

// NewTimeline lays out an account's terms. Of its ended top-ups, which may be hundreds, it keeps the latest few.
func NewTimeline(view *adminv1.AccountView) Timeline {
	var endedTopUps int
	terms := slices.DeleteFunc(termsOf(view), func(t Term) bool {
		if t.TopUp == nil || t.State != "ended" {
			return false
		}
		endedTopUps++
		return endedTopUps > shownEndedTopUps
	})
	now := view.GetInForce().GetAt().GetSeconds()
	first, last := now, now
	for _, t := range terms {
		from, until := cmp.Or(t.From.GetSeconds(), now), cmp.Or(t.Until.GetSeconds(), now)
		first, last = min(first, from, until), max(last, from, until)
	}
	// A margin on each side lets a term with no start or no end visibly run past all the others.
	margin := max(last-first, quota.DaySeconds) / 12
	first, last = first-margin, last+margin
	place := func(second int64) float64 { return float64(1000*(second-first)/(last-first)) / 10 }
	for i := range terms {
		t := &terms[i]
		t.Left = place(cmp.Or(t.From.GetSeconds(), first))
		t.Width = max(place(cmp.Or(t.Until.GetSeconds(), last))-t.Left, leastVisiblePercent)
	}
	return Timeline{terms, place(now)}
}

// laterChanges lists the steps that come after an account's next change, and that change its limits.
func laterChanges(view *adminv1.AccountView) (steps []*adminv1.InForce) {
	last := view.NextChange
	for _, step := range view.Timeline {
		if last != nil && step.At.Seconds > last.At.Seconds && (step.Suspended != last.Suspended || !step.Suspended && !proto.Equal(step.Limits, last.Limits)) {
			steps, last = append(steps, step), step
		}
	}
	return steps
}
