package store

import (
	"bytes"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/packed"
)

// Accounts yields the accounts in order, from an id on. If text is not empty, it keeps
// those that have it, in any case, in their id or in a note, or as the suffix of a key.
func (s *State) Accounts(from, text string) iter.Seq[Record[*tiersv1.Account]] {
	return func(yield func(Record[*tiersv1.Account]) bool) {
		wanted := s.newAccountSearch(text)
		s.accounts.AscendGreaterOrEqual(searchEntry(from), func(e entry) bool {
			return text != "" && !wanted.matches(e) || yield(Record[*tiersv1.Account]{e.id(), e.version(), e.account()})
		})
	}
}

// AccountInAnyCase finds the registered account with this id, or else the only one whose id differs from it just in case.
func (s *State) AccountInAnyCase(id string) (registered string, found bool) {
	if s.entry(id) != "" {
		return id, true
	}
	var alike []string
	s.accounts.Ascend(func(e entry) bool {
		if strings.EqualFold(e.id(), id) {
			alike = append(alike, e.id())
		}
		return len(alike) < 2
	})
	if len(alike) != 1 {
		return "", false
	}
	return alike[0], true
}

// HasProduct reports whether any account has, or had, a subscription to a product.
func (s *State) HasProduct(product string) (found bool) {
	isOfProduct := func(subscription *tiersv1.Subscription) bool { return subscription.Product == product }
	// A record holds a name after one byte for its length, so few others need decoding.
	encoded := string(packed.AppendText(nil, product))
	s.accounts.Ascend(func(e entry) bool {
		found = strings.Contains(e.encoded(), encoded) && slices.ContainsFunc(e.account().Subscriptions, isOfProduct)
		return !found
	})
	return found
}

// search may read a million entries, so it decodes only those whose bytes hold
// its text, and allocates nothing for the others.
type search struct {
	// text is in lower case.
	text   string
	buffer []byte
	// suffix is what the text would be as the end of a key, or empty if it is not of that length.
	suffix string
	// revokedBy holds the accounts that had a key with that suffix.
	revokedBy map[string]bool
}

func newSearch(text string) *search {
	return &search{text: strings.ToLower(text), revokedBy: map[string]bool{}}
}

// newAccountSearch also takes the text for the end of a key.
func (s *State) newAccountSearch(text string) *search {
	wanted := newSearch(text)
	// People write the end of a key as "…ABCD" or "****ABCD".
	if suffix := strings.TrimLeft(text, "….*•"); len(suffix) == tiers.KeySuffixBytes {
		wanted.suffix = strings.ToLower(suffix)
		for revoked := range s.RevokedKeys("") {
			if wanted.endsKey(revoked.Key) {
				wanted.revokedBy[revoked.Account] = true
			}
		}
	}
	return wanted
}

func (s *search) matches(e entry) bool {
	if s.isIn(e.id()) || e.has(notesFlag) && s.isIn(e.encoded()) && anyNote(e.account(), s.isIn) {
		return true
	}
	return s.suffix != "" &&
		(s.revokedBy[e.id()] || s.holds(e.encoded(), s.suffix) && slices.ContainsFunc(e.account().Keys, s.endsKey))
}

// mayBeIn is false if the text is neither in an account's id nor anywhere in its record.
func (s *search) mayBeIn(e entry) bool { return s.isIn(e.id()) || s.isIn(e.encoded()) }

func (s *search) endsKey(key *tiersv1.Key) bool { return strings.EqualFold(key.Suffix, s.suffix) }

func (s *search) isIn(text string) bool { return s.holds(text, s.text) }

func (s *search) holds(text, lower string) bool {
	if lower == "" {
		return true
	}
	// Most searches are in ASCII, and need no copy of the text. Only two other letters, the
	// dotted capital I and the kelvin sign, are ASCII in lower case.
	if isASCII(lower) && !strings.Contains(text, "\u0130") && !strings.Contains(text, "\u212a") {
		first := rune(lower[0])
		return holdsFrom(text, lower, byte(first)) || unicode.IsLower(first) && holdsFrom(text, lower, byte(unicode.ToUpper(first)))
	}
	s.buffer = appendLower(s.buffer[:0], text)
	return bytes.Contains(s.buffer, []byte(lower))
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// holdsFrom reports whether text has part, in any case, at a place that starts with the byte first.
func holdsFrom(text, part string, first byte) bool {
	for {
		at := strings.IndexByte(text, first)
		if at < 0 || at+len(part) > len(text) {
			return false
		}
		if strings.EqualFold(text[at:at+len(part)], part) {
			return true
		}
		text = text[at+1:]
	}
}

func appendLower(buffer []byte, text string) []byte {
	for _, r := range text {
		switch {
		case r < 'A' || r > 'Z' && r < utf8.RuneSelf:
			buffer = append(buffer, byte(r))
		case r == utf8.RuneError:
			// A record's numbers and hashes are full of these, and looking up their case is slow.
			buffer = append(buffer, string(utf8.RuneError)...)
		default:
			buffer = utf8.AppendRune(buffer, unicode.ToLower(r))
		}
	}
	return buffer
}
