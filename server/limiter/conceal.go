package limiter

import (
	"bytes"
	"encoding/hex"
	"strings"

	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/rules"
)

// separators stand around a key in a header, a cookie or a URL.
const separators = " \t\"&,/:;=?"

// Conceal replaces each of our API keys in a text by its id, as in "(key k-1f3a9c0d2b7e)".
// Descriptors' values go into counters, history, metrics and logs, which people who
// must not have the keys can read. The same key always gets the same stand-in, so it is still counted.
func Conceal(keys Keys, text string) string {
	if len(text) < tiers.MinSecretBytes {
		return text
	}
	if !strings.ContainsAny(text, separators) {
		return concealWord(keys, text)
	}
	// An imported key may have separators of its own, and Basic hides a key in base64.
	inHeader := keysIn([]byte(text))
	for _, candidate := range [...]string{text, string(inHeader[0]), string(inHeader[1])} {
		if id, ours := keys.KeyID(candidate); ours {
			return standIn(id)
		}
	}
	var concealed strings.Builder
	for {
		end := strings.IndexAny(text, separators)
		if end < 0 {
			return concealed.String() + concealWord(keys, text)
		}
		concealed.WriteString(concealWord(keys, text[:end]))
		concealed.WriteByte(text[end])
		text = text[end+1:]
	}
}

func concealWord(keys Keys, word string) string {
	if len(word) < tiers.MinSecretBytes {
		return word
	}
	if id, ours := keys.KeyID(word); ours {
		return standIn(id)
	}
	// A key with a character too many or too few is unknown, and still gives the real one away.
	if (strings.Contains(word, tiers.KeyPrefix) || strings.Contains(word, tiers.TokenPrefix)) && tiers.HoldsOwnSecret(word) {
		hash := tiers.HashSecret(word)
		return standIn("#" + hex.EncodeToString(hash[:8]))
	}
	return word
}

func standIn(id string) string { return "(key " + id + ")" }

// concealEntries conceals the keys in the values under which a rule counts a descriptor.
func concealEntries(keys Keys, match *rules.Match, descriptor []rules.Entry) {
	for i := range match.Entries {
		entry := &match.Entries[i]
		if !match.Rule.Varies(i) || isAddress(entry) {
			continue
		}
		value := entry.Value
		if string(entry.Key) == rules.EndpointKey {
			// An endpoint is counted in lower case, in which a key could be read but not recognised.
			value, _, _ = bytes.Cut(descriptor[i].Value, []byte("?"))
		}
		if len(value) < tiers.MinSecretBytes {
			continue
		}
		if concealed := Conceal(keys, string(value)); concealed != string(value) {
			entry.Value = []byte(concealed)
		}
	}
}

// isAddress spares the commonest value of all a search for keys.
func isAddress(entry *rules.Entry) bool {
	return string(entry.Key) == rules.AddressKey && (bytes.IndexByte(entry.Value, '.') >= 0 || bytes.IndexByte(entry.Value, ':') >= 0)
}
