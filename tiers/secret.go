package tiers

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"regexp"
	"strings"
	"time"
	"unicode"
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
	TopUpID        IDKind = "t-"
	KeyID          IDKind = "k-"
	PassID         IDKind = "pass-"
)

// New returns a random id, or one that follows from the request's id, so that a
// resend finds what the first sending made.
func (kind IDKind) New(account, requestID string) string {
	hash := sha256.Sum256([]byte(string(kind) + account + "\x00" + cmp.Or(requestID, rand.Text())))
	return string(kind) + hex.EncodeToString(hash[:6])
}

// maxPastedSecrets bounds the work for a text that is mostly punctuation, in which nearly every part could be a secret.
const maxPastedSecrets = 10_000

// ownSecret matches the start of a key or a token that rlsd made. It does not match an id such as charlt_on.
var ownSecret = regexp.MustCompile("(" + KeyPrefix + "|" + TokenPrefix + ")[A-Z2-7]{4}")

// HoldsOwnSecret reports whether a text seems to hold all or the start of a key or a token that rlsd made.
func HoldsOwnSecret(text string) bool { return ownSecret.MatchString(text) }

// PastedSecrets yields each part of a pasted text that could be a secret. People
// paste a key with whatever stood around it: a header's name, quotes, a URL or a
// full stop. An imported key may hold punctuation itself, so a secret could begin
// or end at any punctuation within a word.
func PastedSecrets(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		left := maxPastedSecrets
		for word := range strings.FieldsSeq(text) {
			cuts := cutsOf(word)
			for i, start := range cuts {
				for _, end := range cuts[i+1:] {
					if end-start > MaxSecretBytes {
						break
					}
					if end-start < MinSecretBytes {
						continue
					}
					left--
					if left < 0 || !yield(word[start:end]) {
						return
					}
				}
			}
		}
	}
}

// cutsOf lists the word's ends, and each place in it that is not between two ASCII letters or digits.
func cutsOf(word string) (cuts []int) {
	afterPlain := false
	for at, r := range word {
		plain := r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
		if !plain || !afterPlain {
			cuts = append(cuts, at)
		}
		afterPlain = plain
	}
	return append(cuts, len(word))
}
