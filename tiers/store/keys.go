package store

import (
	"cmp"
	"encoding/hex"
	"iter"
	"strings"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/tiers"
)

// revocation places a revoked key among its account's, the latest first.
type revocation struct {
	account string
	second  int64
	name    string
}

func (a revocation) before(b revocation) bool {
	return cmp.Or(strings.Compare(a.account, b.account), cmp.Compare(b.second, a.second), strings.Compare(a.name, b.name)) < 0
}

func hashName(hash []byte) string { return hex.EncodeToString(hash) }

func (s *State) setRevokedKey(old, next rawRecord) error {
	place := func(r Record[*tiersv1.RevokedKey]) revocation {
		return revocation{r.Value.Account, r.Value.Key.GetRevoked(), r.Name}
	}
	if gone, err := revokedKeys.decode(old); err == nil {
		s.revocations.Delete(place(gone))
	}
	added, err := revokedKeys.decode(next)
	if err == nil && added.Value.Key != nil {
		s.revocations.ReplaceOrInsert(place(added))
		s.lookup.addRevokedKey(added.Value.Account, added.Value.Key)
	}
	return err
}

// RevokedKeys yields an account's revoked keys, the latest first. For an empty
// id it yields every account's, also those of deleted accounts.
func (s *State) RevokedKeys(account string) iter.Seq[*tiersv1.RevokedKey] {
	return func(yield func(*tiersv1.RevokedKey) bool) {
		s.revocations.AscendGreaterOrEqual(revocation{account: account, second: tiers.Never}, func(r revocation) bool {
			if account != "" && r.account != account {
				return false
			}
			revoked, _ := revokedKeys.Get(s, r.name)
			return yield(revoked.Value)
		})
	}
}

func (s *State) revokedKey(account, id string) *tiersv1.Key {
	for revoked := range s.RevokedKeys(account) {
		if revoked.Key.Id == id {
			return revoked.Key
		}
	}
	return nil
}

// KeyByHash finds a key, whether it works or not. key is nil if there is none.
func (s *State) KeyByHash(hash []byte) (account string, key *tiersv1.Key) {
	if revoked, found := revokedKeys.Get(s, hashName(hash)); found {
		return revoked.Value.Account, revoked.Value.Key
	}
	if row, found := s.lookup.key(string(hash)); found {
		return row.owner.id(), tiers.Find(row.owner.account().Keys, row.id())
	}
	return "", nil
}

// KeyRevoked reports whether the key with this hash was revoked. A damaged record of
// a revocation counts too, because the hash is in the record's name.
func (s *State) KeyRevoked(hash []byte) bool {
	_, key := s.KeyByHash(hash)
	return key.GetRevoked() != 0 || revokedKeys.Damaged(s, hashName(hash))
}

// KeyOwners lists the accounts that have a working key with this id, or failing that a revoked one. It reads every
// account, because revoking is too rare to be worth an index.
func (s *State) KeyOwners(id string) (owners []string) {
	s.accounts.Ascend(func(e entry) bool {
		for key := range e.keys {
			if key.id() == id {
				owners = append(owners, e.id())
			}
		}
		return true
	})
	if len(owners) > 0 {
		return owners
	}
	for revoked := range s.RevokedKeys("") {
		if revoked.Key.Id == id {
			return []string{revoked.Account}
		}
	}
	return nil
}

// PutRevokedKey records a revocation, unless it is known. The caller audits it,
// and sees to it that no account still holds the key.
func (tx *Tx) PutRevokedKey(account string, key *tiersv1.Key) {
	// Two writers that revoke the same key write the same thing, so neither needs to check for the other.
	if etcdKey := revokedKeys.key(hashName(key.Sha256)); tx.version(etcdKey) == 0 {
		tx.putAnyway(etcdKey, &tiersv1.RevokedKey{Account: account, Key: key})
	}
}

func (tx *Tx) moveOutRevokedKeys(id string, account *tiersv1.Account) {
	for _, key := range tiers.TakeRevokedKeys(account) {
		tx.PutRevokedKey(id, key)
	}
}
