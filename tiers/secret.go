package tiers

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"time"
)

// The lengths that an imported key may have.
const (
	MinSecretBytes = 8
	MaxSecretBytes = 512
)

// What every API key and admin token that rlsd makes begins with.
const (
	KeyPrefix   = "rlk_"
	TokenPrefix = "rlt_"
)

// SessionLength is how long a token stays signed in to the console if nobody signs out.
const SessionLength = 12 * time.Hour

// NewTokenSecret returns an admin token.
func NewTokenSecret() string { return newSecret(TokenPrefix) }

// newSecret has 130 random bits, and a prefix for people and secret scanners.
func newSecret(prefix string) string {
	return prefix + rand.Text()
}

// HashSecret does not allocate for a secret of up to MaxSecretBytes.
func HashSecret(secret string) [sha256.Size]byte {
	return sha256.Sum256(append(make([]byte, 0, MaxSecretBytes), secret...))
}

// IDKind is the prefix that tells what an id stands for.
type IDKind string

// The kinds of id.
const (
	SubscriptionID IDKind = "s-"
	ContractID     IDKind = "c-"
	KeyID          IDKind = "k-"
	PassID         IDKind = "pass-"
)

// New returns a random id, or one that follows from the request's id, so that a
// resend finds what the first sending made.
func (kind IDKind) New(account, requestID string) string {
	hash := sha256.Sum256([]byte(string(kind) + account + "\x00" + cmp.Or(requestID, rand.Text())))
	return string(kind) + hex.EncodeToString(hash[:6])
}
