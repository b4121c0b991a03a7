package tiers

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
)

// Subscribe adds a subscription. If the product already is on that plan until
// that end, as when a billing system sends the present plan again, it returns
// that term and changes at most its note.
func (e *Edit) Subscribe(next *tiersv1.Subscription) (*tiersv1.Subscription, error) {
	next.Product, next.From = cmp.Or(next.Product, e.Catalog.Settings.DefaultProduct), e.StartOf(next.From, e.Now)
	id := e.NewID(SubscriptionID)
	if first := Find(e.Account.Subscriptions, id); first != nil && !e.Check.Failed() {
		// Dates are not compared, because a request for a span such as "14 days from now" has different dates each
		// time that it is sent.
		if first.Product != NormalName(next.Product) || first.Plan != NormalName(next.Plan) || first.Trial != next.Trial {
			return nil, Fail(ErrExists, "this request id already added the subscription %s, which has other terms; edit it, or use a new request id", id)
		}
		return first, ErrResent
	}
	e.Check.Subscription(next, e.Catalog, e.Now)
	if e.Check.Failed() {
		return nil, e.Check.Err()
	}
	if same := e.sameSubscription(next); same != nil {
		same.Note = cmp.Or(next.Note, same.Note)
		return same, e.finish()
	}
	next.Id, next.Origin = id, tiersv1.Origin_ORIGIN_HAND
	e.Account.Subscriptions = append(e.Account.Subscriptions, next)
	KeepAfterPass(e.Account)
	return next, e.finish()
}

// sameSubscription finds the term that already says what next does.
func (e *Edit) sameSubscription(next *tiersv1.Subscription) *tiersv1.Subscription {
	same := e.sameSubscriptionAt(next, next.From)
	isDate := quota.IsMidnight(time.UTC, next.From) || quota.IsMidnight(e.Calendar().Zone(e.Now), next.From)
	if same == nil && next.From < e.Now && isDate {
		// The request may repeat one that was sent on the day of its start. That day's date
		// meant "now", so the term which it made starts at some later time of that day.
		return e.sameSubscriptionAt(next, min(next.From+quota.DaySeconds-1, e.Now))
	}
	return same
}

// sameSubscriptionAt returns the last term that has started by this second, if it is like next.
func (e *Edit) sameSubscriptionAt(next *tiersv1.Subscription, second int64) *tiersv1.Subscription {
	var last *tiersv1.Subscription
	for _, s := range e.Account.Subscriptions {
		if s.Product == next.Product && s.Trial == next.Trial && s.From <= second && s.From >= last.GetFrom() {
			last = s
		}
	}
	// A future term is the same only as one with the same start. It is not redundant beside
	// an earlier term on the same plan, because another plan may yet be put between the two.
	if last == nil || last.Plan != next.Plan || last.Until != next.Until || next.From > e.Now && next.From != last.From {
		return nil
	}
	return last
}

// EditSubscription lets change alter one subscription, and checks the result.
func (e *Edit) EditSubscription(id string, change func(*tiersv1.Subscription)) (*tiersv1.Subscription, error) {
	s, err := e.subscription(id)
	if err != nil {
		return nil, err
	}
	before := proto.CloneOf(s)
	change(s)
	if s.From != before.From {
		s.From = e.StartOf(s.From, e.Now)
	}
	if NormalName(s.Plan) != before.Plan {
		e.Check.KnownPlan("plan", NormalName(s.Plan), e.Catalog)
	}
	e.Check.Subscription(s, e.Catalog, e.Now)
	return s, e.finish()
}

// EndSubscription ends a subscription now, or removes one that has not started.
func (e *Edit) EndSubscription(id string) (*tiersv1.Subscription, error) {
	s, err := e.subscription(id)
	if err == nil && !endNow(s.From, &s.Until, e.Now) {
		e.Account.Subscriptions = slices.DeleteFunc(e.Account.Subscriptions, func(other *tiersv1.Subscription) bool { return other == s })
	}
	return s, err
}

// Unsubscribe ends a product now, cancels what is scheduled, and keeps the past.
func (e *Edit) Unsubscribe(product string) error {
	product = NormalName(product)
	if !slices.ContainsFunc(e.Account.Subscriptions, func(s *tiersv1.Subscription) bool { return s.Product == product }) {
		return Fail(ErrNotFound, "account %q has no subscription to %.70q; show the account to see its products", e.ID, product)
	}
	statuses := TermStatuses(e.Account, e.Now)
	e.Account.Subscriptions = slices.DeleteFunc(e.Account.Subscriptions, func(s *tiersv1.Subscription) bool {
		return s.Product == product && statuses[s.Id].State != Ended && !endNow(s.From, &s.Until, e.Now)
	})
	return nil
}

func (e *Edit) subscription(id string) (*tiersv1.Subscription, error) {
	if s := Find(e.Account.Subscriptions, id); s != nil {
		return s, nil
	}
	return nil, Fail(ErrNotFound, "account %q has no subscription %.70q; show the account to see their ids", e.ID, id)
}

// StartPass makes a new account a day pass with this key.
func (e *Edit) StartPass(key *tiersv1.Key, note string) error {
	if e.Catalog.Plans[SandboxPlan] == nil {
		return Fail(ErrRefused, "a day pass is on the plan %q, which does not exist; create it first", SandboxPlan)
	}
	end := e.Now + quota.DaySeconds
	if _, err := e.Subscribe(&tiersv1.Subscription{Plan: SandboxPlan, Until: end, Note: note}); err != nil {
		return err
	}
	e.Account.Expires, key.Until = end, end
	return e.AddKey(key)
}
