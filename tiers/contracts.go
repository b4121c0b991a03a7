package tiers

import (
	"errors"
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
)

// ErrResent comes with the term that an earlier sending of the same request
// made. The account is unchanged.
var ErrResent = errors.New("already done")

// AddContract adds a contract or a boost.
func (e *Edit) AddContract(contract *tiersv1.Contract) (*tiersv1.Contract, error) {
	id := e.NewID(ContractID)
	if first := Find(e.Account.Contracts, id); first != nil && !e.Check.Failed() {
		// Dates are not compared, because a request for a span such as "14 days from now" has different dates each
		// time that it is sent.
		if !sameLimits(first, contract) || first.Boost != contract.Boost || first.Note != contract.Note {
			return nil, Fail(ErrExists, "this request id already added the contract %s, which has other limits or another note; edit it, or use a new request id", id)
		}
		return first, ErrResent
	}
	contract.From = e.StartOf(contract.From, e.Now)
	return contract, e.appendContract(id, contract)
}

func (e *Edit) appendContract(id string, contract *tiersv1.Contract) error {
	e.Check.Contract(contract, e.Now)
	contract.Id, contract.Origin = id, tiersv1.Origin_ORIGIN_HAND
	e.Account.Contracts = append(e.Account.Contracts, contract)
	KeepAfterPass(e.Account)
	return e.finish()
}

// RenewContract adds the contract that starts when another ends. It has the old
// limits until change, which also gives it its end, sets others. hasReason says
// that the request carries a reason, which would be lost if nothing were written.
func (e *Edit) RenewContract(id string, hasReason bool, change func(*tiersv1.Contract)) (*tiersv1.Contract, error) {
	old, err := e.contract(id)
	switch {
	case err != nil:
		return nil, err
	case old.Boost:
		return nil, Fail(ErrRefused, "%s is a boost, which is not renewed; edit its end instead", id)
	case old.Until == 0:
		return nil, Fail(ErrRefused, "contract %s has no end, so nothing can follow it; edit it to give it one", id)
	}
	next := &tiersv1.Contract{From: old.Until}
	SetContractLimits(next, ContractLimits(old))
	change(next)
	if next.Until == 0 {
		e.Check.Fault("until", "a renewal needs an end")
	}
	if e.Check.Failed() {
		return nil, e.Check.Err()
	}
	nextID := e.NewID(ContractID)
	if first := Find(e.Account.Contracts, nextID); first != nil {
		if first.From != next.From || !sameLimits(first, next) || first.Note != next.Note {
			return nil, Fail(ErrExists, "this request id already added the contract %s, which has other terms; edit it, or use a new request id", nextID)
		}
		return first, ErrResent
	}
	for _, other := range e.Account.Contracts {
		isTheSame := other.From == next.From && other.Until == next.Until && sameLimits(other, next)
		switch {
		case !competes(other, next) || other.From < next.From || other.From >= next.Until || other.From == other.Until:
		case isTheSame && !hasReason && (next.Note == "" || next.Note == other.Note):
			return other, ErrResent
		case isTheSame:
			return nil, Fail(ErrExists, "contract %s already renews this one on the same terms, so nothing was saved; edit that one to change its note", other.Id)
		case other.From == next.From || EndOf(other.Until) >= next.Until:
			return nil, Fail(ErrRefused, "contract %s already follows this one, and a renewal would overlap it; renew, edit or end that one", other.Id)
		}
	}
	return next, e.appendContract(nextID, next)
}

func sameLimits(a, b *tiersv1.Contract) bool {
	return slices.Equal(ContractLimits(a), ContractLimits(b))
}

// competes reports whether two contracts, neither of them a boost, name some of the same limits.
func competes(a, b *tiersv1.Contract) bool {
	return !a.Boost && !b.Boost && namedBy(ContractLimits(a), ContractLimits(b)) > 0
}

// EditContract lets change alter one contract, and checks the result.
func (e *Edit) EditContract(id string, change func(*tiersv1.Contract)) (*tiersv1.Contract, error) {
	contract, err := e.contract(id)
	if err != nil {
		return nil, err
	}
	from := contract.From
	change(contract)
	if contract.From != from {
		contract.From = e.StartOf(contract.From, e.Now)
	}
	e.Check.Contract(contract, e.Now)
	return contract, e.finish()
}

// EndContract ends a contract now, or removes one that has not started.
func (e *Edit) EndContract(id string) (*tiersv1.Contract, error) {
	contract, err := e.contract(id)
	if err == nil && !endNow(contract.From, &contract.Until, e.Now) {
		e.Account.Contracts = slices.DeleteFunc(e.Account.Contracts, func(other *tiersv1.Contract) bool { return other == contract })
	}
	return contract, err
}

func (e *Edit) contract(id string) (*tiersv1.Contract, error) {
	if contract := Find(e.Account.Contracts, id); contract != nil {
		return contract, nil
	}
	return nil, Fail(ErrNotFound, "account %q has no contract %.70q; list its contracts to see their ids", e.ID, id)
}

// Renewed reports whether a later contract for the same limits goes on from this one's end.
//
// A contract that starts before that end may be a renewal that was signed early, an addition that sets
// only some limits, or a short throttle that happens to outlast it. A renewal must set every limit
// that the first contract does. Then it counts in two cases. Either it goes on for another four
// weeks, or it lowers no limit and goes on for as long as the first contract lasted.
func Renewed(account *tiersv1.Account, contract *tiersv1.Contract) bool {
	const fourWeeks = 28 * quota.DaySeconds
	return contract.Until != 0 && slices.ContainsFunc(account.Contracts, func(next *tiersv1.Contract) bool {
		extension := EndOf(next.Until) - contract.Until
		if next.From <= contract.From || next.From > contract.Until || extension <= 0 || !competes(contract, next) {
			return false
		}
		if next.From == contract.Until {
			return true
		}
		return replacesAll(next, contract) && (extension >= fourWeeks ||
			extension >= contract.Until-contract.From && !lowers(ContractLimits(contract), ContractLimits(next)))
	})
}

// replacesAll reports whether next names each of a contract's limits. It need not name an
// unlimited second or month, which a contract gets without asking. See UsualLimits.
func replacesAll(next, contract *tiersv1.Contract) bool {
	written := without(ContractLimits(contract), func(limit quota.Limit) bool {
		return IsUsual(limit) && isUnlimited(limit) && (limit.Window == quota.Second || limit.Window == quota.Month)
	})
	return namedBy(written, ContractLimits(next)) == len(written)
}
