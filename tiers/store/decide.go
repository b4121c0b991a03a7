package store

import (
	"time"

	"example.com/rlsd/tiers"
)

// This file is what decisions ask. The answers come from memory, and only Grant allocates.

// ReadGrant says what applies to an account, registered or not. It reuses the grant's
// list of limits, and does not keep account.
func (s *Store) ReadGrant(grant *tiers.Grant, account string, now time.Time) {
	found, catalog := s.State().lookup.account(account)
	found.readGrant(grant, catalog, now.Unix())
}

// Grant is ReadGrant into a new grant.
func (s *Store) Grant(account string, now time.Time) (grant tiers.Grant) {
	s.ReadGrant(&grant, account, now)
	return grant
}

// ReadKey describes an API key, and reports whether it is in force. Its account may
// be suspended. It reuses the grant's list of limits, and does not keep secret.
func (s *Store) ReadKey(grant *tiers.KeyGrant, secret string, now time.Time) bool {
	if len(secret) > tiers.MaxSecretBytes {
		return false
	}
	hash := tiers.HashSecret(secret)
	key, found := s.State().lookup.key(string(hash[:]))
	if !found || now.Unix() >= key.until() {
		return false
	}
	key.read(grant)
	return true
}

// ReadKeyByID is ReadKey for a key that a gateway has already had checked.
func (s *Store) ReadKeyByID(grant *tiers.KeyGrant, account, id string, now time.Time) bool {
	found, _ := s.State().lookup.account(account)
	for key := range found.keys {
		if key.id() == id && now.Unix() < key.until() {
			key.read(grant)
			return true
		}
	}
	return false
}

// KeyName reports whether a text is one of our API keys, be it in force, ended or revoked.
// Such a text must never be stored or shown, and the key's account and id can stand for it.
func (s *Store) KeyName(text string) (name string, ours bool) { return s.State().KeyName(text) }

// KeyName is Store.KeyName for one state.
func (s *State) KeyName(text string) (name string, ours bool) {
	if len(text) < tiers.MinSecretBytes || len(text) > tiers.MaxSecretBytes || !s.lookup.hasKeys.Load() {
		return "", false
	}
	hash := tiers.HashSecret(text)
	if key, found := s.lookup.key(string(hash[:])); found {
		return NameOfKey(key.owner.id(), key.id()), true
	}
	return s.lookup.revokedKey(hash)
}

// NameOfKey includes the account, because an import may give the same id to keys of two accounts.
func NameOfKey(account, id string) string { return account + "/" + id }

// KnownMeter reports whether a meter is requests, or is named by a plan, a contract, a top-up or a key.
func (s *Store) KnownMeter(name string) bool { return s.State().KnownMeter(name) }

// Meters lists the known meters, requests first.
func (s *Store) Meters() []string { return s.State().Meters() }
