package tiers

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

const contractIDPrefix = "c-"

// AddContract adds a contract, which starts now unless it says otherwise.
func (s *Store) AddContract(ctx context.Context, request *adminv1.AddContractRequest) (*adminv1.AddContractResponse, error) {
	id := newID(contractIDPrefix, request.Account, request.RequestId)
	var contract *tiersv1.Contract
	change, err := s.changeAccount(ctx, accountWrite{
		action: "contract.add", id: request.Account, intent: intentOf(request), expected: request.ExpectedVersion, creates: true,
		apply: func(tx *transaction, account *tiersv1.Account) error {
			var check checker
			contract = check.contract(&adminv1.Contract{
				Id: id, Limits: request.Limits, From: cmp.Or(request.From, timestamp(tx.now)), Until: request.Until, Note: request.Note,
			})
			if index := contractIndex(account, id); index >= 0 {
				// Dates are not compared: a span from now gives others at each sending.
				first := account.Contracts[index]
				if !proto.Equal(first.Limits, contract.Limits) || first.Note != contract.Note {
					return fail(ErrExists, "this request id already added the contract %s, which has other limits or another note; edit it, or use a new request id", id)
				}
				contract = first
				return errResent
			}
			account.Contracts = append(account.Contracts, contract)
			keepAfterPass(account)
			return check.err()
		},
	})
	if err != nil {
		return nil, err
	}
	return &adminv1.AddContractResponse{Change: change, Contract: contractMessage(contract)}, nil
}

// EditContract changes the given fields of a contract.
func (s *Store) EditContract(ctx context.Context, request *adminv1.EditContractRequest) (*adminv1.EditContractResponse, error) {
	if request.ClearUntil && request.Until != nil {
		return nil, fail(ErrInvalid, "until: give an end or clear it, not both")
	}
	var contract *tiersv1.Contract
	change, err := s.changeAccount(ctx, accountWrite{
		action: "contract.edit", id: request.Account, intent: intentOf(request), expected: request.ExpectedVersion,
		apply: func(_ *transaction, account *tiersv1.Account) error {
			index := contractIndex(account, request.Id)
			if index < 0 {
				return noContract(request.Account, request.Id)
			}
			var check checker
			contract = check.contract(edited(contractMessage(account.Contracts[index]), request))
			account.Contracts[index] = contract
			return check.err()
		},
	})
	if err != nil {
		return nil, err
	}
	return &adminv1.EditContractResponse{Change: change, Contract: contractMessage(contract)}, nil
}

func edited(contract *adminv1.Contract, edit *adminv1.EditContractRequest) *adminv1.Contract {
	contract.Limits = &adminv1.Limits{
		PerMinute: cmp.Or(edit.Limits.GetPerMinute(), contract.Limits.PerMinute),
		PerHour:   cmp.Or(edit.Limits.GetPerHour(), contract.Limits.PerHour),
		PerDay:    cmp.Or(edit.Limits.GetPerDay(), contract.Limits.PerDay),
	}
	contract.From, contract.Until = cmp.Or(edit.From, contract.From), cmp.Or(edit.Until, contract.Until)
	if edit.ClearUntil {
		contract.Until = nil
	}
	if edit.Note != nil {
		contract.Note = *edit.Note
	}
	return contract
}

// EndContract ends a contract now, or removes one that has not started.
func (s *Store) EndContract(ctx context.Context, request *adminv1.EndContractRequest) (*adminv1.EndContractResponse, error) {
	var contract *tiersv1.Contract
	change, err := s.changeAccount(ctx, accountWrite{
		action: "contract.end", id: request.Account, intent: intentOf(request), expected: request.ExpectedVersion,
		apply: func(tx *transaction, account *tiersv1.Account) error {
			index := contractIndex(account, request.Id)
			if index < 0 {
				return noContract(request.Account, request.Id)
			}
			if contract = account.Contracts[index]; contract.From > tx.now {
				account.Contracts = slices.Delete(account.Contracts, index, index+1)
				return nil
			}
			contract.Until = min(endOf(contract.Until), tx.now)
			// One that started this very second must still end after its start.
			contract.From = min(contract.From, contract.Until-1)
			return nil
		},
	})
	if err != nil {
		return nil, err
	}
	return &adminv1.EndContractResponse{Change: change, Contract: contractMessage(contract)}, nil
}

func contractIndex(account *tiersv1.Account, id string) int {
	return slices.IndexFunc(account.Contracts, func(c *tiersv1.Contract) bool { return c.Id == id })
}

func noContract(account, id string) error {
	return fail(ErrNotFound, "account %q has no contract %.70q; list its contracts to see their ids", account, id)
}
