package tiers

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
)

// KeySuffixBytes is the length of a key's suffix.
const KeySuffixBytes = 4

// maxKeysBytes is the keys' share of an account's record. Customers create keys through a
// portal, and must not be able to leave no room for the next contract or subscription.
const maxKeysBytes = maxRecordBytes / 4 * 3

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

// Key finds one of the account's keys, revoked or not, or returns nil.
func (e *Edit) Key(id string) *tiersv1.Key {
	key := Find(e.Account.Keys, id)
	if key == nil && e.RevokedKey != nil {
		return e.RevokedKey(id)
	}
	return key
}

// IssueKey is NewKey with an id for this account. It refuses a resent request, whose key cannot be shown again.
func (e *Edit) IssueKey() (secret string, key *tiersv1.Key, err error) {
	id := e.NewID(KeyID)
	if e.Key(id) != nil {
		return "", nil, Fail(ErrExists, "this request already created the key %s, which cannot be shown again; if it never arrived, revoke it and create another", id)
	}
	secret, key = NewKey(id)
	return secret, key, nil
}

// AddKey adds a key that works from now.
func (e *Edit) AddKey(key *tiersv1.Key) error {
	key.Created = e.Now
	e.Check.Key(key)
	e.Check.Span(key.Created, key.Until)
	e.Account.Keys = append(e.Account.Keys, key)
	// An account that rotates its keys by letting them expire must not fill up with them.
	var size Checker
	size.Size(e.Account)
	if size.Failed() || keysBytes(e.Account) > maxKeysBytes {
		for _, old := range e.Account.Keys {
			if EndOf(old.Until) <= e.Horizon {
				old.Revoked = cmp.Or(old.Revoked, old.Until)
			}
		}
	}
	return e.finishKeys(0)
}

// keysBytes leaves out the revoked keys, which are stored apart.
func keysBytes(account *tiersv1.Account) (bytes int) {
	for _, key := range account.Keys {
		if key.Revoked == 0 {
			bytes += proto.Size(key)
		}
	}
	return bytes
}

// finishKeys refuses keys that are over their share, unless they took at least as many bytes before.
func (e *Edit) finishKeys(bytesBefore int) error {
	if bytes := keysBytes(e.Account); bytes > max(maxKeysBytes, bytesBefore) {
		return Invalid("account", "its keys would hold %d bytes, and the most is %d: revoke one, or shorten their notes", bytes, maxKeysBytes)
	}
	return e.finish()
}

// Key checks a key's note and limits.
func (c *Checker) Key(key *tiersv1.Key) {
	c.Text("note", key.Note)
	c.LimitsWithoutOverage("key", LimitsOf(key.Limits))
}

// SetKeyLimits gives a key limits of its own. An unlimited one is the same as none, and is left out.
func SetKeyLimits(key *tiersv1.Key, limits quota.Limits) {
	key.Limits = StoredLimits(without(limits, func(limit quota.Limit) bool { return isUnlimited(limit) && limit.Overage == 0 }))
}

// LineOf is the id of the first key in a key's line of rotations. See KeyGrant.Line.
func LineOf(key *tiersv1.Key) string { return cmp.Or(key.RotatedFrom, key.Id) }

// EditKey lets change alter a key, and then gives its limits to the other keys of its line.
func (e *Edit) EditKey(key *tiersv1.Key, change func(*tiersv1.Key)) error {
	if key.Revoked != 0 {
		return Fail(ErrRefused, "key %s is revoked, and cannot be changed; create another", key.Id)
	}
	until, bytesBefore := key.Until, keysBytes(e.Account)
	change(key)
	if key.Until != until {
		key.UntilBeforeRotation = nil
		e.Check.Span(key.Created, key.Until)
	}
	e.Check.Key(key)
	for _, other := range e.Account.Keys {
		if LineOf(other) == LineOf(key) {
			other.Limits = key.Limits
		}
	}
	return e.finishKeys(bytesBefore)
}

// RotateKey adds next in place of old, which works for at most grace seconds more.
// The new key has the old one's limits, usage, note and end.
func (e *Edit) RotateKey(old, next *tiersv1.Key, grace int64) error {
	switch {
	case old.Revoked != 0:
		return Fail(ErrRefused, "key %s is revoked, and cannot be rotated; create another", old.Id)
	case EndOf(old.Until) <= e.Now:
		return Fail(ErrRefused, "key %s has ended, and cannot be rotated; create another", old.Id)
	case grace < 0 || grace > MaxSecond-e.Now:
		return Invalid("grace_seconds", "give 0 or more seconds, ending before the year 10000")
	}
	next.Until = *cmp.Or(old.UntilBeforeRotation, &old.Until)
	next.Note, next.Limits, next.RotatedFrom = old.Note, old.Limits, LineOf(old)
	if end := e.Now + grace; end < EndOf(old.Until) {
		old.UntilBeforeRotation, old.Until = new(next.Until), end
	}
	return e.AddKey(next)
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
