package forms

import (
	"slices"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/console/view"
)

// Topic is the kind of thing that a form is about.
type Topic int

const (
	AboutAccount Topic = iota
	// AboutNewAccount is for a change that makes up its own account.
	AboutNewAccount
	AboutTerm
	AboutKey
)

// Subject is what a form is about.
type Subject struct {
	Topic Topic
	View  *adminv1.AccountView
	// ID names the term or the key. For a new subscription it is the product, if any.
	ID             string
	Plans          []*adminv1.Plan
	DefaultProduct string
}

// Term is the contract or the subscription. It is empty if there is none.
func (s Subject) Term() view.Term {
	if s.Topic != AboutTerm {
		return view.Term{}
	}
	return view.FindTerm(s.View, s.ID)
}

// gone says that the account lacks what the form is about.
func (s Subject) Gone() bool {
	switch s.Topic {
	case AboutTerm:
		return s.Term().ID == ""
	case AboutKey:
		return !slices.ContainsFunc(s.View.Account.Keys, func(key *adminv1.Key) bool { return key.Id == s.ID })
	default:
		return false
	}
}

// unboostedLimits is where a new contract starts from, so that it does not make a boost permanent unnoticed.
func (s Subject) unboostedLimits() *adminv1.Limits {
	inForce := s.View.InForce
	if inForce.Contract != nil {
		return inForce.Contract.Limits
	}
	for _, plan := range s.Plans {
		if plan.Name == inForce.Plan {
			return plan.Limits
		}
	}
	return inForce.Limits
}
