package tiers

import (
	"context"

	"github.com/google/btree"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// ListContracts lists contracts, the soonest to end first.
func (s *Store) ListContracts(_ context.Context, request *adminv1.ListContractsRequest) (*adminv1.ListContractsResponse, error) {
	page, err := newPage(request.PageSize, request.PageToken)
	if err != nil {
		return nil, err
	}
	state, now := s.state(), s.now().Unix()
	first, last := endingsAfter(now), int64(never)
	switch within := request.EndingWithinSeconds; {
	case within < 0 || within > maxSecond:
		return nil, fail(ErrInvalid, "ending_within_seconds: give a positive span")
	case within > 0:
		last = now + within
	case request.IncludeEnded || request.Account != "":
		first = endingsAfter(0)
	}
	if request.PageToken != "" {
		first = ending{page.start.Second, probe(page.start.Name), page.start.Index}
	}

	contracts := state.contracts
	if request.Account != "" {
		found, err := state.registered(request.Account)
		if err != nil {
			return nil, err
		}
		alone := emptySnapshot()
		alone.indexEndings(found, found.account(), (*btree.BTreeG[ending]).ReplaceOrInsert)
		contracts = alone.contracts
	}
	response := &adminv1.ListContractsResponse{}
	contracts.AscendRange(first, endingsAfter(last), func(e ending) bool {
		if page.full() {
			response.NextPageToken = cursor{e.account.id(), e.second, e.index}.token()
			return false
		}
		addToPage(page, &response.Contracts, state.listedContract(e, now))
		return true
	})
	return response, nil
}

func (s *snapshot) listedContract(e ending, now int64) *adminv1.ListedContract {
	contract := e.account.account().Contracts[e.index]
	listed := &adminv1.ListedContract{Account: e.account.id(), Contract: contractMessage(contract)}
	switch {
	case now < contract.From:
		listed.State = adminv1.ContractState_CONTRACT_STATE_SCHEDULED
	case now >= e.second:
		listed.State = adminv1.ContractState_CONTRACT_STATE_ENDED
	case e.account.timeline().choose(s.catalog, now).term == e.index:
		listed.State = adminv1.ContractState_CONTRACT_STATE_IN_FORCE
	default:
		listed.State = adminv1.ContractState_CONTRACT_STATE_OVERRIDDEN
	}
	return listed
}
