package counters

import (
	"encoding/binary"

	"example.com/rlsd/internal/quota"
)

// ValidKey reports whether a table takes a key that came from a peer or from storage.
// The other functions that read a key need a valid one.
func ValidKey(key string) bool {
	if !isTagged(key) {
		return validAccountKey(key)
	}
	at := accountAt(key)
	if len(key) < at+2 || len(key) > MaxKeyBytes || at+2+accountLength(key, at) > len(key) {
		return false
	}
	window := windowOf(key)
	if isRule(key) {
		return window.Valid()
	}
	meter, rest, hasMeter := cutValue(afterAccount(key))
	_, rest, hasAPIKey := cutValue(rest)
	return hasMeter && meter != "" && hasAPIKey && rest == "" && (window == 0 || window.Unit() == quota.Concurrent)
}

// ParseKey reports false for anything that this package's exported functions did not make.
func ParseKey(key string) (Name, bool) {
	if !ValidKey(key) || key[0] == overageTag {
		return Name{}, false
	}
	name := Name{Account: AccountOf(key), Meter: MeterOf(key), Window: windowOf(key)}
	if !isRule(key) {
		name.APIKey = apiKeyOf(key)
		return name, true
	}
	name.Rule = RuleID([]byte(ruleOf(key)))
	for rest := afterAccount(key); rest != ""; {
		value, after, ok := cutValue(rest)
		if !ok {
			return Name{}, false
		}
		name.Values, rest = append(name.Values, value), after
	}
	return name, true
}

// OwnerKey is the text whose hash decides which replica owns a counter. All the
// counters that belong to an account have the same one, so a call over several
// meters and an API key takes one hop. So do the several windows of a rule.
func OwnerKey(key string) string {
	if account := AccountOf(key); account != "" {
		return account
	}
	return key[afterWindow:]
}

// AccountOf is the account that a counter belongs to, or empty.
func AccountOf(key string) string {
	if !isTagged(key) {
		return key
	}
	at := accountAt(key)
	return key[at+2:][:accountLength(key, at)]
}

// MeterOf is what a counter counts. It is empty for a rule's.
func MeterOf(key string) string {
	switch {
	case !isTagged(key):
		return quota.Requests
	case isRule(key):
		return ""
	}
	meter, _, _ := cutValue(afterAccount(key))
	return meter
}

func apiKeyOf(key string) string {
	if !isTagged(key) {
		return ""
	}
	_, rest, _ := cutValue(afterAccount(key))
	apiKey, _, _ := cutValue(rest)
	return apiKey
}

// isBilled is Name.IsBilled for a key.
func isBilled(key string) bool {
	return !isTagged(key) || key[0] == meterTag && windowOf(key) == 0 && apiKeyOf(key) == ""
}

func isTagged(key string) bool { return key != "" && key[0] >= overageTag }

func isRule(key string) bool { return key != "" && key[0] == ruleTag }

// ruleOf is the id of a counter's rule, or empty.
func ruleOf(key string) string {
	if !isRule(key) {
		return ""
	}
	return key[afterWindow:ruleAccountAt]
}

// windowOf is 0 for a counter that has all of an account's windows.
func windowOf(key string) quota.Window {
	if !isTagged(key) || key[windowAt] == 0 {
		return 0
	}
	return quota.Window(key[windowAt]).Times(binary.BigEndian.Uint32([]byte(key[windowAt+1 : afterWindow])))
}

func accountAt(key string) int {
	if isRule(key) {
		return ruleAccountAt
	}
	return afterWindow
}

func accountLength(key string, at int) int { return int(key[at])<<8 | int(key[at+1]) }

func afterAccount(key string) string {
	at := accountAt(key)
	return key[at+2+accountLength(key, at):]
}

func cutValue(text string) (value, rest string, ok bool) {
	length, read := binary.Uvarint([]byte(text[:min(len(text), binary.MaxVarintLen16)]))
	if read <= 0 || length > uint64(len(text)-read) {
		return "", "", false
	}
	return text[read:][:length], text[read:][length:], true
}
