package tiers

import (
	"cmp"
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

// GetAccount says which limits apply and why. It leaves usage to the caller.
func (s *Store) GetAccount(_ context.Context, request *adminv1.GetAccountRequest) (*adminv1.GetAccountResponse, error) {
	var check checker
	check.accountID(request.Account)
	second := cmp.Or(check.second("at", request.At), s.now().Unix())
	state := s.state()
	if err := cmp.Or(check.err(), state.intact(accountPrefix+request.Account)); err != nil {
		return nil, err
	}
	found := state.entry(request.Account)
	return &adminv1.GetAccountResponse{View: state.view(request.Account, found.version(), found.account(), second)}, nil
}

// ListAccounts lists registered accounts in order of id.
func (s *Store) ListAccounts(_ context.Context, request *adminv1.ListAccountsRequest) (*adminv1.ListAccountsResponse, error) {
	page, err := newPage(request.PageSize, request.PageToken)
	if err != nil {
		return nil, err
	}
	state, now := s.state(), s.now().Unix()
	response := &adminv1.ListAccountsResponse{RegisteredAccounts: int64(state.accounts.count)}
	for e := range state.accounts.search(page.start.Name, request.Search) {
		if page.full() {
			response.NextPageToken = cursor{Name: e.id()}.token()
			break
		}
		addToPage(page, &response.Accounts, state.view(e.id(), e.version(), e.account(), now))
	}
	return response, nil
}

// SetAccountShadow turns shadow mode on or off for one account.
func (s *Store) SetAccountShadow(ctx context.Context, request *adminv1.SetAccountShadowRequest) (*adminv1.SetAccountShadowResponse, error) {
	change, err := s.changeAccount(ctx, accountWrite{
		action: "account.shadow", id: request.Account, intent: intentOf(request), expected: request.ExpectedVersion, creates: request.Shadow,
		apply: func(_ *transaction, account *tiersv1.Account) error {
			account.Shadow = request.Shadow
			return nil
		},
	})
	return &adminv1.SetAccountShadowResponse{Change: change}, err
}

// DeleteAccount deletes an account with all that it holds, even a damaged one.
func (s *Store) DeleteAccount(ctx context.Context, request *adminv1.DeleteAccountRequest) (*adminv1.DeleteAccountResponse, error) {
	id, response := request.Account, &adminv1.DeleteAccountResponse{}
	if err := CheckAccountID(id); err != nil {
		return nil, err
	}
	_, err := s.write(ctx, "account.delete", intentOf(request), func(tx *transaction) error {
		found := tx.entry(id)
		if found == "" && tx.intact(accountPrefix+id) == nil {
			return unregistered(id)
		}
		before := found.account()
		response.Change = &adminv1.AccountChange{Before: tx.view(id, found.version(), before, tx.now), After: tx.view(id, 0, nil, tx.now), Changed: true}
		tx.putAccount(id, found.version(), before, nil)
		return checkVersion("account", id, request.ExpectedVersion, found.version())
	})
	return response, err
}

func unregistered(id string) error {
	return fail(ErrNotFound, "account %q is not registered; check its spelling and case", id)
}

// accountWrite is one change to one account.
type accountWrite struct {
	action   string
	id       string
	intent   intent
	expected *int64
	// creates says that an unregistered account is registered, not refused.
	creates bool
	// apply changes a copy of the account, and may be run more than once.
	apply func(*transaction, *tiersv1.Account) error
}

// errResent is how apply says that an earlier sending did its work. That one
// moved the version, so the version is not checked.
var errResent = errors.New("already done")

func (s *Store) changeAccount(ctx context.Context, w accountWrite) (*adminv1.AccountChange, error) {
	if err := CheckAccountID(w.id); err != nil {
		return nil, err
	}
	var change *adminv1.AccountChange
	revision, err := s.write(ctx, w.action, w.intent, func(tx *transaction) error {
		if err := tx.intact(accountPrefix + w.id); err != nil {
			return err
		}
		found := tx.entry(w.id)
		if found == "" && !w.creates {
			return unregistered(w.id)
		}
		before, after := found.account(), cmp.Or(found.account(), &tiersv1.Account{})
		switch err := w.apply(tx, after); {
		case errors.Is(err, errResent):
		case errors.Is(err, ErrExists):
			return err
		default:
			var check checker
			check.size(after)
			if err := cmp.Or(checkVersion("account", w.id, w.expected, found.version()), err, check.err()); err != nil {
				return err
			}
		}
		change = &adminv1.AccountChange{
			Before:  tx.view(w.id, found.version(), before, tx.now),
			After:   tx.view(w.id, found.version(), after, tx.now),
			Created: before == nil,
			Changed: !proto.Equal(before, after),
		}
		if change.Changed {
			tx.putAccount(w.id, found.version(), before, after)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if revision != 0 {
		change.After.Account.Version = revision
	}
	return change, nil
}

// registered finds an account that must exist.
func (s *snapshot) registered(id string) (entry, error) {
	if err := cmp.Or(CheckAccountID(id), s.intact(accountPrefix+id)); err != nil {
		return "", err
	}
	found := s.entry(id)
	if found == "" {
		return "", unregistered(id)
	}
	return found, nil
}
