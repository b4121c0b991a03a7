package store

import tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"

// Everything under Prefix is held in memory. Apart from the settings, a key is
// the prefix, a kind of record, a slash and the record's name.
const (
	Prefix        = "/rlsd/tiers/"
	accountPrefix = Prefix + "accounts/"
	settingsKey   = Prefix + "settings"

	plans  Kind[*tiersv1.Plan]  = "plans"
	tokens Kind[*tiersv1.Token] = "tokens"
	// What is revoked is named by its hash, so that no import can bring it back.
	revokedTokens Kind[*tiersv1.Token]      = "revoked-tokens"
	revokedKeys   Kind[*tiersv1.RevokedKey] = "revoked-keys"
)
