package store

import (
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/etcd/layout"
)

// These are the kinds of record that this package itself keeps.
const (
	plans  Kind[*tiersv1.Plan]  = layout.KindPlans
	tokens Kind[*tiersv1.Token] = layout.KindTokens
	// A revoked key or token is stored under the hash of its secret, so that no import can bring that secret back
	// under another name.
	revokedTokens Kind[*tiersv1.Token]      = layout.KindRevokedTokens
	revokedKeys   Kind[*tiersv1.RevokedKey] = layout.KindRevokedKeys
)
