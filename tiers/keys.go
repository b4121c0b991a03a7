package tiers

import (
	"cmp"
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

// KeySuffixBytes is the length of a key's suffix.
const KeySuffixBytes = 4

// NewKey returns an API key and its record, which holds only the hash and the suffix.
func NewKey(id string) (secret string, key *tiersv1.Key) {
	secret = newSecret(KeyPrefix)
	hash := HashSecret(secret)
	return secret, &tiersv1.Key{Id: id, Sha256: hash[:], Suffix: KeySuffix(secret)}
}

// KeySuffix is the end of a key, by which people recognise it. It is empty for a
// key so short that showing any of it would help to guess the rest.
func KeySuffix(secret string) string {
	if len(secret) < 5*KeySuffixBytes {
		return ""
	}
	return secret[len(secret)-KeySuffixBytes:]
}

// AddKey adds a key that works from now.
func (e *Edit) AddKey(key *tiersv1.Key) error {
	key.Created = e.Now
	e.Check.Text("note", key.Note)
	e.Check.Span(key.Created, key.Until)
	e.Account.Keys = append(e.Account.Keys, key)
	// An account that rotates its keys by letting them expire must not run out of room.
	var room Checker
	if room.Size(e.Account); room.Failed() {
		for _, old := range e.Account.Keys {
			if EndOf(old.Until) <= e.Now {
				old.Revoked = cmp.Or(old.Revoked, old.Until)
			}
		}
	}
	return e.finish()
}

// TakeRevokedKeys removes the revoked keys from an account, and returns them.
func TakeRevokedKeys(account *tiersv1.Account) (revoked []*tiersv1.Key) {
	account.Keys = slices.DeleteFunc(account.Keys, func(key *tiersv1.Key) bool {
		if key.Revoked != 0 {
			revoked = append(revoked, key)
		}
		return key.Revoked != 0
	})
	return revoked
}
