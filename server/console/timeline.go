package console

import (
	"cmp"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

const leastAxisSeconds = 24 * 60 * 60

// timeline draws an account's contracts and subscriptions on one axis of time.
type timeline struct {
	Terms []term
	// Now is the present's place on the axis, in percent.
	Now float64
}

// term is a contract or a subscription.
type term struct {
	Contract     *adminv1.Contract
	Subscription *adminv1.Subscription
	From, Until  *timestamppb.Timestamp
	Note         string
	// State is "scheduled", "in force", "overridden" or "ended".
	State string
	// Left and Width place its bar, in percent.
	Left, Width float64
}

// termsOf lists contracts and then subscriptions, the latest start first.
func termsOf(view *adminv1.AccountView) []term {
	var contracts, subscriptions []term
	now, inForce := view.GetInForce().GetAt().GetSeconds(), view.GetInForce()
	for _, c := range view.GetAccount().GetContracts() {
		t := term{Contract: c, From: c.From, Until: c.Until, Note: c.Note}
		contracts = append(contracts, t.withState(now, proto.Equal(c, inForce.Contract)))
	}
	for _, s := range view.GetAccount().GetSubscriptions() {
		t := term{Subscription: s, From: s.From, Until: s.Until, Note: s.Note}
		subscriptions = append(subscriptions, t.withState(now, proto.Equal(s, inForce.Subscription)))
	}
	latestFirst := func(a, b term) int { return cmp.Compare(b.From.GetSeconds(), a.From.GetSeconds()) }
	slices.SortStableFunc(contracts, latestFirst)
	slices.SortStableFunc(subscriptions, latestFirst)
	return append(contracts, subscriptions...)
}

// withState takes from the admin API which term applies, and only dates the others.
func (t term) withState(now int64, applies bool) term {
	switch {
	case applies:
		t.State = "in force"
	case t.From.GetSeconds() > now:
		t.State = "scheduled"
	case t.Until != nil && t.Until.Seconds <= now:
		t.State = "ended"
	default:
		t.State = "overridden"
	}
	return t
}

// Start tells the subscriptions of one product apart.
func (t term) Start() string { return strconv.FormatInt(t.From.GetSeconds(), 10) }

func (t term) equal(other term) bool {
	return proto.Equal(t.Contract, other.Contract) && proto.Equal(t.Subscription, other.Subscription)
}

func newTimeline(view *adminv1.AccountView) timeline {
	terms, now := termsOf(view), view.GetInForce().GetAt().GetSeconds()
	first, last := now, now
	for _, t := range terms {
		from, until := cmp.Or(t.From.GetSeconds(), now), cmp.Or(t.Until.GetSeconds(), now)
		first, last = min(first, from, until), max(last, from, until)
	}
	// The margins are where open ends run on to.
	margin := max(last-first, leastAxisSeconds) / 12
	first, last = first-margin, last+margin
	place := func(second int64) float64 { return float64(1000*(second-first)/(last-first)) / 10 }
	for i := range terms {
		t := &terms[i]
		t.Left = place(cmp.Or(t.From.GetSeconds(), first))
		t.Width = max(place(cmp.Or(t.Until.GetSeconds(), last))-t.Left, leastVisiblePercent)
	}
	return timeline{terms, place(now)}
}
