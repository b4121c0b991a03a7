// Package credential finds API keys in the texts that clients send: to check
// them, and to keep them out of everything that is stored or shown.
package credential

import (
	"encoding/hex"
	"strings"

	"example.com/rlsd/tiers"
)

const (
	// StandInPrefix starts each text that Conceal puts in a key's place.
	StandInPrefix = "(key "
	// separators stand around a key in a header, a cookie or a URL.
	separators = " \t\"&,/:;=?"
)

// Keys recognises the API keys that were imported, which may have any form.
type Keys interface {
	// KeyName returns the account and the id of the key that a text is, even if that key has ended or was revoked.
	KeyName(text string) (name string, ours bool)
}

// Conceal replaces each of our API keys in a text by a stand-in. Descriptors' values go into
// counters, history, metrics and logs, which people who must not have the keys can read.
//
// A key always gets the same stand-in, and shares it with no other, so it can still be counted and
// matched. That of a key which rlsd made is its last characters and a hash, and needs no lookup.
// An imported key may be weak enough to guess from a hash, so it gets its name from keys, which may be nil.
func Conceal(keys Keys, text string) string {
	if len(text) < tiers.MinSecretBytes {
		return text
	}
	if !strings.ContainsAny(text, separators) {
		return concealWord(keys, text)
	}
	// An imported key may have separators of its own, and Basic hides a key in base64.
	candidates := [3]string{text}
	if strings.Contains(text, " ") {
		inHeader := InHeader([]byte(text))
		candidates[1], candidates[2] = string(inHeader[0]), string(inHeader[1])
	}
	for _, candidate := range candidates {
		if standIn := concealWord(keys, candidate); standIn != candidate {
			before, _, verbatim := strings.Cut(text, candidate)
			if !verbatim {
				before = "Basic "
			}
			return before + standIn
		}
	}
	return concealWords(keys, text)
}

// concealWords allocates only if it finds a key.
func concealWords(keys Keys, text string) string {
	var concealed []byte
	copied := 0
	for start := 0; start < len(text); {
		word := text[start:]
		if end := strings.IndexAny(word, separators); end >= 0 {
			word = word[:end]
		}
		if standIn := concealWord(keys, word); standIn != word {
			concealed, copied = append(append(concealed, text[copied:start]...), standIn...), start+len(word)
		}
		start += len(word) + 1
	}
	return string(concealed) + text[copied:]
}

func concealWord(keys Keys, word string) string {
	if len(word) < tiers.MinSecretBytes {
		return word
	}
	// A word that only looks like an rlsd key is concealed too. It may be a real key with one character too many
	// or too few, from which the real key is easy to guess.
	hasPrefix := strings.Contains(word, tiers.KeyPrefix) || strings.Contains(word, tiers.TokenPrefix)
	if hasPrefix && !strings.ContainsAny(word, separators) && tiers.HoldsOwnSecret(word) {
		hash := tiers.HashSecret(word)
		return StandInPrefix + "..." + strings.ToValidUTF8(tiers.KeySuffix(word), "") + "/" + hex.EncodeToString(hash[:8]) + ")"
	}
	if keys != nil {
		if name, ours := keys.KeyName(word); ours {
			return StandInPrefix + name + ")"
		}
	}
	return word
}
