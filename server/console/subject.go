package console

import (
	"slices"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// topic is the kind of thing that a form is about.
type topic int

const (
	aboutAccount topic = iota
	// aboutNewAccount is for a change that makes up its own account.
	aboutNewAccount
	aboutContract
	aboutProduct
	// aboutAnyProduct is for one that the account may not have yet.
	aboutAnyProduct
	aboutKey
)

// subject is what a form is about.
type subject struct {
	topic topic
	View  *adminv1.AccountView
	// ID names the contract, the product or the key.
	ID string
	// start picks one of a product's subscriptions, by its term's Start.
	start string
	plans []*adminv1.Plan
}

// Term is the contract, or the product's subscription: the one picked, else the
// one that runs now, else the last to start. It is empty if there is none.
func (s subject) Term() (found term) {
	for _, t := range termsOf(s.View) {
		matches := t.Subscription != nil && t.Subscription.Product == s.ID
		if s.topic == aboutContract {
			matches = t.Contract != nil && t.Contract.Id == s.ID
		}
		if matches && t.Start() == s.start {
			return t
		}
		if running := t.State == "in force" || t.State == "overridden"; matches && (running || found.State == "") {
			found = t
		}
	}
	return found
}

// gone says that the account lacks what the form is about.
func (s subject) gone() bool {
	switch s.topic {
	case aboutContract, aboutProduct:
		return s.Term().State == ""
	case aboutKey:
		return !slices.ContainsFunc(s.View.Account.Keys, func(key *adminv1.Key) bool { return key.Id == s.ID })
	default:
		return false
	}
}
