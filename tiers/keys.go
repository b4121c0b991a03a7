package tiers

import (
	"cmp"
	"context"
	"strings"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

const (
	keyIDPrefix     = "k-"
	keySecretPrefix = "rlk_"
)

// CreateKey creates an API key, and shows it this once.
func (s *Store) CreateKey(ctx context.Context, request *adminv1.CreateKeyRequest) (*adminv1.CreateKeyResponse, error) {
	secret, key := newKey(newID(keyIDPrefix, request.Account, request.RequestId))
	change, err := s.changeAccount(ctx, accountWrite{
		action: "key.create", id: request.Account, intent: intentOf(request), expected: request.ExpectedVersion, creates: true,
		apply: func(tx *transaction, account *tiersv1.Account) error {
			if findKey(account, key.Id) != nil {
				return fail(ErrExists, "this request already created the key %s, which cannot be shown again; if it never arrived, revoke it and create another", key.Id)
			}
			var check checker
			key.Created, key.Until, key.Note = tx.now, check.second("until", request.Until), check.text("note", request.Note)
			check.span(key.Created, key.Until)
			account.Keys = append(account.Keys, key)
			return check.err()
		},
	})
	if err != nil {
		return nil, err
	}
	return &adminv1.CreateKeyResponse{Change: change, Key: keyMessage(key), Secret: unlessDryRun(request, secret)}, nil
}

func newKey(id string) (secret string, key *tiersv1.Key) {
	secret = newSecret(keySecretPrefix)
	hash := hashSecret(secret)
	return secret, &tiersv1.Key{Id: id, Sha256: hash[:]}
}

// unlessDryRun withholds a secret that was not saved, and so would never work.
func unlessDryRun(request writeRequest, secret string) string {
	if request.GetDryRun() {
		return ""
	}
	return secret
}

// ListKeys lists an account's keys, revoked ones too.
func (s *Store) ListKeys(_ context.Context, request *adminv1.ListKeysRequest) (*adminv1.ListKeysResponse, error) {
	found, err := s.state().registered(request.Account)
	if err != nil {
		return nil, err
	}
	return &adminv1.ListKeysResponse{Keys: mapSlice(found.account().Keys, keyMessage)}, nil
}

// RevokeKey revokes a key. Its hash stays, so that no import can bring it back.
func (s *Store) RevokeKey(ctx context.Context, request *adminv1.RevokeKeyRequest) (*adminv1.RevokeKeyResponse, error) {
	owner := request.Account
	if owner == "" {
		var err error
		if owner, err = s.ownerOfKeyID(ctx, request.Id); err != nil {
			return nil, err
		}
	}
	var key *tiersv1.Key
	change, err := s.changeAccount(ctx, accountWrite{
		action: "key.revoke", id: owner, intent: intentOf(request), expected: request.ExpectedVersion,
		apply: func(tx *transaction, account *tiersv1.Account) error {
			if key = findKey(account, request.Id); key == nil {
				return noKey()
			}
			key.Revoked = cmp.Or(key.Revoked, tx.now)
			return nil
		},
	})
	if err != nil {
		return nil, err
	}
	return &adminv1.RevokeKeyResponse{Change: change, Key: keyMessage(key)}, nil
}

// ownerOfKeyID reads every account: revoking is too rare to earn an index.
func (s *Store) ownerOfKeyID(ctx context.Context, id string) (string, error) {
	if id == "" {
		return "", noKey()
	}
	state, err := s.begin(ctx)
	if err != nil {
		return "", err
	}
	var owners []string
	for e := range state.accounts.all {
		if strings.Contains(e.encoded(), id) && findKey(e.account(), id) != nil {
			owners = append(owners, e.id())
		}
	}
	switch len(owners) {
	case 0:
		return "", noKey()
	case 1:
		return owners[0], nil
	}
	return "", fail(ErrInvalid, "accounts %q and %q both have a key with this id; name the account", owners[0], owners[1])
}

func findKey(account *tiersv1.Account, id string) *tiersv1.Key {
	for _, key := range account.Keys {
		if key.Id == id {
			return key
		}
	}
	return nil
}

// noKey does not repeat the id, in case it was given the key itself.
func noKey() error {
	return fail(ErrNotFound, "no key has this id; list the account's keys to see their ids")
}
