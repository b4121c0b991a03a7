package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

// maxRevokedListed keeps ListKeys within gRPC's usual 4 MiB, whatever the notes.
const maxRevokedListed = 1500

func (m *methods) CreateKey(ctx context.Context, request *adminv1.CreateKeyRequest) (*adminv1.CreateKeyResponse, error) {
	var secret string
	var key *tiersv1.Key
	write := creating("key.create", request)
	// Only the write itself can tell for certain whether the account is registered, so this one check is not in package access.
	write.creates = tiers.CallerOf(ctx).Role != tiers.Keys
	change, err := m.changeAccount(ctx, write, func(edit *tiers.Edit) (err error) {
		secret, key, err = issueKey(edit, request)
		if err != nil {
			return err
		}
		key.Until, key.Note = adminmsg.EditedEnd(edit, request, 0, 0), request.Note
		tiers.SetKeyLimits(key, adminmsg.ReadLimitsOver(&edit.Check, request.Limits, nil))
		return edit.AddKey(key)
	})
	if err != nil {
		return nil, err
	}
	return &adminv1.CreateKeyResponse{Change: change, Key: adminmsg.Key(key), Secret: unlessDryRun(request, secret)}, nil
}

func (m *methods) EditKey(ctx context.Context, request *adminv1.EditKeyRequest) (*adminv1.EditKeyResponse, error) {
	change, key, err := m.changeKey(ctx, changing("key.edit", request), request.Id, func(edit *tiers.Edit, key *tiersv1.Key) error {
		return edit.EditKey(key, func(key *tiersv1.Key) {
			tiers.SetKeyLimits(key, adminmsg.EditedLimits(&edit.Check, request, tiers.LimitsOf(key.Limits)))
			key.Until, key.Note = adminmsg.EditedEnd(edit, request, key.Created, key.Until), *cmp.Or(request.Note, &key.Note)
		})
	})
	return &adminv1.EditKeyResponse{Change: change, Key: key}, err
}

func (m *methods) RotateKey(ctx context.Context, request *adminv1.RotateKeyRequest) (*adminv1.RotateKeyResponse, error) {
	if request.GraceSeconds == nil {
		return nil, tiers.Invalid("grace_seconds", "the field is missing: say how long the old key goes on working, or give 0 to end it now")
	}
	var secret string
	var next *tiersv1.Key
	change, old, err := m.changeKey(ctx, changing("key.rotate", request), request.Id, func(edit *tiers.Edit, old *tiersv1.Key) (err error) {
		secret, next, err = issueKey(edit, request)
		if err != nil {
			return err
		}
		return edit.RotateKey(old, next, request.GetGraceSeconds())
	})
	if err != nil {
		return nil, err
	}
	return &adminv1.RotateKeyResponse{Change: change, Key: adminmsg.Key(next), Secret: unlessDryRun(request, secret), OldKey: old}, nil
}

// issueKey gives the key of a dry run no suffix, because the key that is saved later will have another.
func issueKey(edit *tiers.Edit, request writeRequest) (secret string, key *tiersv1.Key, err error) {
	secret, key, err = edit.IssueKey()
	if err == nil && request.GetDryRun() {
		key.Suffix = ""
	}
	return secret, key, err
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
	return &adminv1.ListKeysResponse{Keys: m.listedKeys(state, request.Account, adminmsg.Each(account.Keys, adminmsg.Key), maxRevokedListed)}, nil
}

// listedKeys adds an account's latest revoked keys to its others. It puts all in order of creation, with their days of last use.
func (m *methods) listedKeys(state *store.State, account string, keys []*adminv1.Key, mostRevoked int) []*adminv1.Key {
	most := len(keys) + mostRevoked
	for revoked := range state.RevokedKeys(account) {
		keys = append(keys, adminmsg.Key(revoked.Key))
		if len(keys) == most {
			break
		}
	}
	slices.SortStableFunc(keys, func(a, b *adminv1.Key) int { return cmp.Compare(a.Created.GetSeconds(), b.Created.GetSeconds()) })
	return adminmsg.Each(keys, func(key *adminv1.Key) *adminv1.Key { return m.withLastUse(account, key) })
}

func (m *methods) withLastUse(account string, key *adminv1.Key) *adminv1.Key {
	key.LastUsed = m.lastUse(account, key.Id)
	return key
}

// lastUse asks this replica's copy of the counters, since using a key or a token writes nothing to its record.
func (m *methods) lastUse(account, id string) (day *string) {
	if m.cluster == nil {
		return nil
	}
	second, used := m.cluster.Table().LastUse(account, id, m.now().Unix())
	if !used {
		return nil
	}
	return new(time.Unix(second, 0).UTC().Format(time.DateOnly))
}

func (m *methods) FindKey(_ context.Context, request *adminv1.FindKeyRequest) (*adminv1.FindKeyResponse, error) {
	if strings.TrimSpace(request.Secret) == "" {
		return nil, tiers.Invalid("secret", "the key is missing")
	}
	state := m.store.State()
	for secret := range tiers.PastedSecrets(request.Secret) {
		hash := tiers.HashSecret(secret)
		if account, key := state.KeyByHash(hash[:]); key != nil {
			return &adminv1.FindKeyResponse{Account: account, Key: m.withLastUse(account, adminmsg.Key(key))}, nil
		}
	}
	return nil, tiers.Fail(tiers.ErrNotFound, "no account has this key; check that all of it was pasted")
}

func (m *methods) RevokeKey(ctx context.Context, request *adminv1.RevokeKeyRequest) (*adminv1.RevokeKeyResponse, error) {
	write := changing("key.revoke", request)
	write.Urgent = true
	change, key, err := m.changeKey(ctx, write, request.Id, func(edit *tiers.Edit, key *tiersv1.Key) error {
		key.Revoked = cmp.Or(key.Revoked, edit.Now)
		return nil
	})
	return &adminv1.RevokeKeyResponse{Change: change, Key: key}, err
}

// changeKey is changeAccount for one key, whose account the request need not name. It returns the key as it then is.
func (m *methods) changeKey(ctx context.Context, write accountWrite, id string, apply func(*tiers.Edit, *tiersv1.Key) error) (*adminv1.AccountChange, *adminv1.Key, error) {
	if write.id == "" {
		owner, err := m.ownerOfKey(ctx, id)
		if err != nil {
			return nil, nil, err
		}
		write.id = owner
	}
	var key *tiersv1.Key
	change, err := m.changeAccount(ctx, write, func(edit *tiers.Edit) error {
		key = edit.Key(id)
		if key == nil {
			return noKey()
		}
		return apply(edit, key)
	})
	if err != nil {
		return nil, nil, err
	}
	return change, m.withLastUse(write.id, adminmsg.Key(key)), nil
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
	change, err := m.changeAccount(ctx, accountWrite{Intent: intent("pass.start", request), id: id, creates: true}, func(edit *tiers.Edit) error {
		if edit.Version != 0 {
			return tiers.Fail(tiers.ErrExists, "this request already started the day pass %s, whose key cannot be shown again; start another with a new request id", id)
		}
		return edit.StartPass(key, request.Note)
	})
	if err != nil {
		return nil, err
	}
	return &adminv1.StartDayPassResponse{Account: id, Secret: unlessDryRun(request, secret), Key: adminmsg.Key(key), InForce: change.After.InForce}, nil
}
