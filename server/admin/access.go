package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

// maxRevokedListed keeps ListKeys within gRPC's usual 4 MiB, whatever the notes.
const maxRevokedListed = 1500

func (m *methods) CreateKey(ctx context.Context, request *adminv1.CreateKeyRequest) (*adminv1.CreateKeyResponse, error) {
	secret, key := tiers.NewKey(tiers.KeyID.New(request.Account, request.RequestId))
	write := accountWrite{Intent: intent("key.create", request), id: request.Account, expected: request.ExpectedVersion, creates: true}
	change, err := m.changeAccount(ctx, write, func(edit *tiers.Edit, state *store.State) error {
		if request.RequestId != "" && keyOf(edit, state, key.Id) != nil {
			return tiers.Fail(tiers.ErrExists, "this request already created the key %s, which cannot be shown again; if it never arrived, revoke it and create another", key.Id)
		}
		key.Until, key.Note = adminmsg.ReadSecond(&edit.Check, "until", request.Until), request.Note
		return edit.AddKey(key)
	})
	return &adminv1.CreateKeyResponse{Change: change, Key: adminmsg.Key(key), Secret: unlessDryRun(request, secret)}, err
}

// keyOf finds one of an account's keys, revoked or not.
func keyOf(edit *tiers.Edit, state *store.State, id string) *tiersv1.Key {
	if key := tiers.Find(edit.Account.Keys, id); key != nil {
		return key
	}
	for revoked := range state.RevokedKeys(edit.ID) {
		if revoked.Key.Id == id {
			return revoked.Key
		}
	}
	return nil
}

// unlessDryRun withholds a secret that was not saved, and so would never work.
func unlessDryRun(request writeRequest, secret string) string {
	if request.GetDryRun() {
		return ""
	}
	return secret
}

func (m *methods) ListKeys(_ context.Context, request *adminv1.ListKeysRequest) (*adminv1.ListKeysResponse, error) {
	state := m.store.State()
	account, err := registered(state, request.Account)
	if err != nil {
		return nil, err
	}
	return &adminv1.ListKeysResponse{Keys: withRevokedKeys(state, request.Account, adminmsg.Each(account.Keys, adminmsg.Key), maxRevokedListed)}, nil
}

func (m *methods) FindKey(_ context.Context, request *adminv1.FindKeyRequest) (*adminv1.FindKeyResponse, error) {
	if strings.TrimSpace(request.Secret) == "" {
		return nil, tiers.Invalid("secret", "the key is missing")
	}
	state := m.store.State()
	for secret := range tiers.PastedSecrets(request.Secret) {
		hash := tiers.HashSecret(secret)
		if account, key := state.KeyByHash(hash[:]); key != nil {
			return &adminv1.FindKeyResponse{Account: account, Key: adminmsg.Key(key)}, nil
		}
	}
	return nil, tiers.Fail(tiers.ErrNotFound, "no account has this key; check that all of it was pasted")
}

func (m *methods) RevokeKey(ctx context.Context, request *adminv1.RevokeKeyRequest) (*adminv1.RevokeKeyResponse, error) {
	write := accountWrite{Intent: intent("key.revoke", request), id: request.Account, expected: request.ExpectedVersion}
	write.Urgent = true
	if write.id == "" {
		var err error
		if write.id, err = m.ownerOfKey(ctx, request.Id); err != nil {
			return nil, err
		}
	}
	var key *tiersv1.Key
	change, err := m.changeAccount(ctx, write, func(edit *tiers.Edit, state *store.State) error {
		if key = keyOf(edit, state, request.Id); key == nil {
			return noKey()
		}
		key.Revoked = cmp.Or(key.Revoked, edit.Now)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &adminv1.RevokeKeyResponse{Change: change, Key: adminmsg.Key(key)}, nil
}

func (m *methods) ownerOfKey(ctx context.Context, id string) (string, error) {
	if id == "" {
		return "", noKey()
	}
	state, err := m.store.Sync(ctx)
	if err != nil {
		return "", err
	}
	switch owners := state.KeyOwners(id); len(owners) {
	case 0:
		return "", noKey()
	case 1:
		return owners[0], nil
	default:
		return "", tiers.Invalid("account", "accounts %q and %q both have a key with this id; name the account", owners[0], owners[1])
	}
}

// noKey does not repeat the id, in case it was given the key itself.
func noKey() error {
	return tiers.Fail(tiers.ErrNotFound, "no key has this id; list the account's keys to see their ids")
}

func (m *methods) StartDayPass(ctx context.Context, request *adminv1.StartDayPassRequest) (*adminv1.StartDayPassResponse, error) {
	id := tiers.PassID.New("", request.RequestId)
	secret, key := tiers.NewKey(tiers.KeyID.New(id, ""))
	change, err := m.changeAccount(ctx, accountWrite{Intent: intent("pass.start", request), id: id, creates: true}, func(edit *tiers.Edit, state *store.State) error {
		if existing, _ := state.Account(id); existing != nil {
			return tiers.Fail(tiers.ErrExists, "this request already started the day pass %s, whose key cannot be shown again; start another with a new request id", id)
		}
		return edit.StartPass(key, request.Note)
	})
	if err != nil {
		return nil, err
	}
	return &adminv1.StartDayPassResponse{Account: id, Secret: unlessDryRun(request, secret), Key: adminmsg.Key(key), InForce: change.After.InForce}, nil
}

func (m *methods) WhoAmI(ctx context.Context, _ *adminv1.WhoAmIRequest) (*adminv1.WhoAmIResponse, error) {
	caller := tiers.CallerOf(ctx)
	return &adminv1.WhoAmIResponse{Name: caller.Name, Role: adminv1.Role(caller.Role)}, nil
}

func (m *methods) CreateToken(ctx context.Context, request *adminv1.CreateTokenRequest) (*adminv1.CreateTokenResponse, error) {
	secret := tiers.NewTokenSecret()
	hash := tiers.HashSecret(secret)
	token := &tiersv1.Token{Sha256: hash[:], Role: tiers.Role(request.Role)}
	_, err := m.store.Write(ctx, intent("token.create", request), func(tx *store.Tx) error {
		if tx.Tokens()[request.Name] != nil {
			return tiers.Fail(tiers.ErrExists, "there is already a token named %q; revoke it or choose another name", request.Name)
		}
		var check tiers.Checker
		check.Token(request.Name, token.Role, len(tx.Tokens()))
		token.Created = tx.Now
		tx.PutToken(request.Name, token)
		return check.Err()
	})
	return &adminv1.CreateTokenResponse{Token: adminmsg.Token(request.Name, token), Secret: unlessDryRun(request, secret)}, err
}

func (m *methods) ListTokens(context.Context, *adminv1.ListTokensRequest) (*adminv1.ListTokensResponse, error) {
	tokens := m.store.State().Tokens()
	message := func(name string) *adminv1.Token { return adminmsg.Token(name, tokens[name]) }
	return &adminv1.ListTokensResponse{Tokens: adminmsg.Each(slices.Sorted(maps.Keys(tokens)), message)}, nil
}

func (m *methods) RevokeToken(ctx context.Context, request *adminv1.RevokeTokenRequest) (*adminv1.RevokeTokenResponse, error) {
	var token *tiersv1.Token
	urgent := intent("token.revoke", request)
	urgent.Urgent = true
	_, err := m.store.Write(ctx, urgent, func(tx *store.Tx) (err error) {
		token, err = tx.RevokeToken(request.Name)
		return err
	})
	return &adminv1.RevokeTokenResponse{Token: adminmsg.Token(request.Name, token)}, err
}
