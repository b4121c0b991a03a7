package tiers

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
)

const (
	minSecretBytes = 8
	maxSecretBytes = 512
)

// newSecret has 130 random bits, and a prefix for people and secret scanners.
func newSecret(prefix string) string {
	return prefix + rand.Text()
}

// hashSecret takes up to maxSecretBytes, through a buffer that stays on the stack.
func hashSecret(secret string) [sha256.Size]byte {
	return sha256.Sum256(append(make([]byte, 0, maxSecretBytes), secret...))
}

// newID is random, or follows from the request's id so that a resend finds
// what the first sending made.
func newID(prefix, account, requestID string) string {
	hash := sha256.Sum256([]byte(prefix + account + "\x00" + cmp.Or(requestID, rand.Text())))
	return prefix + hex.EncodeToString(hash[:6])
}
