package counters

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"
	"unicode/utf8"

	"example.com/rlsd/internal/quota"
)

const (
	// MaxAccountBytes is the longest id that is its own key.
	MaxAccountBytes = quota.MaxAccountBytes
	// MaxKeyBytes is the longest key of any counter.
	MaxKeyBytes = ruleAccountAt + 2 + MaxAccountBytes + maxValuesBytes

	maxValuesBytes = 256
	digestPrefix   = "#sha256:"
	digestBytes    = len(digestPrefix) + 2*sha256.Size
)

// A key is text that names a counter: whose it is, what it counts, and in which
// window. Keys are stored, so their layout is part of the format.
//
// The commonest counter is an account's requests, whose key is just the account.
// Every other key starts with one of these tags, which are never valid in UTF-8:
//
//	ruleTag     window, rule, account, values
//	meterTag    window, account, meter, API key
//	overageTag  window, account, meter, and nothing or one of the parts below
//
// The window is a unit and a 4-byte multiplier, or zeros for all of an account's
// windows. The account follows its length in 2 bytes, and each later part its
// length as a varint.
const (
	ruleTag    = 0xff
	meterTag   = 0xfe
	overageTag = 0xfd

	// These name the counters that billing keeps beside a meter's overage. The last two
	// are followed by the number of an epoch, which overage.go explains.
	resetsPart = "resets"
	usagePart  = "usage"
	excessPart = "excess"

	windowAt      = 1
	afterWindow   = windowAt + 1 + 4
	ruleAccountAt = afterWindow + len(RuleID{})
)

// RuleID tells one rule's counters from every other's, and gives them a memory budget of their own.
type RuleID [8]byte

// Name is a key, taken apart.
type Name struct {
	// Account comes from AccountKey. A rule's counter may have none.
	Account string
	// APIKey identifies the key of the account that the counter belongs to, if any. It is never the secret.
	APIKey string
	// Meter is empty for a rule's counter.
	Meter string
	// Window is 0 for a counter that has all of quota.AccountWindows.
	Window quota.Window

	Rule RuleID
	// Values tell a rule's counters apart.
	Values []string
}

// IsRule reports whether the counter is a rule's.
func (n Name) IsRule() bool { return n.Meter == "" }

// IsBilled reports whether the counter is the account's own usage of a meter, which history keeps.
func (n Name) IsBilled() bool { return !n.IsRule() && n.APIKey == "" && n.Window == 0 }

// AccountKey is the key of an account's requests. That is the id itself, unless it
// is empty, too long or not UTF-8, when it is the id's SHA-256 as text. An id that
// imitates such a text is hashed too, so distinct ids never share a counter.
func AccountKey(id string) string {
	if validAccountKey(id) && !isDigest(id) {
		return id
	}
	return digest([]byte(id))
}

// MeterKey is the key of an account's usage of a meter, or with apiKey that of one
// of its API keys. account comes from AccountKey.
func MeterKey(account, apiKey, meter string) string {
	if apiKey == "" && meter == quota.Requests {
		return account
	}
	return taggedKey(meterTag, 0, account, meter, apiKey)
}

// SlotsKey is the key of the requests that are in flight for a meter. A slot that
// nobody frees ends after lifetime seconds, or at most a thirtieth later.
func SlotsKey(account, apiKey, meter string, lifetime uint32) string {
	return taggedKey(meterTag, quota.Concurrent.Times(lifetime), account, meter, apiKey)
}

// overageKey is the key of the part of a meter's usage that was billed as overage.
func overageKey(key string) string { return billingKey(key, "") }

// billingKey is the key of a counter that is kept only to bill a meter's overage.
func billingKey(key, part string) string {
	return taggedKey(overageTag, 0, AccountOf(key), MeterOf(key), part)
}

func epochKey(key, part string, epoch int64) string {
	return billingKey(key, part+strconv.FormatInt(epoch, 10))
}

func taggedKey(tag byte, window quota.Window, account, meter, apiKey string) string {
	key := appendAccount(appendWindow(append(make([]byte, 0, 128), tag), window), account)
	return string(appendValue(appendValue(key, meter), apiKey))
}

// AppendRuleKey appends the key of a rule's counter. The key says how long the
// counter lives, so a replica can count without knowing the rule, and it holds no
// limit, so usage outlives a change of limit. For a rule with several windows,
// give the first.
//
// account is the key of the account that the counter belongs to, or empty. values
// are whatever else tells the rule's counters apart; if they are long or not UTF-8,
// their SHA-256 stands for them.
func AppendRuleKey[Text string | []byte](dst []byte, rule RuleID, window quota.Window, account string, values ...Text) []byte {
	dst = appendAccount(append(appendWindow(append(dst, ruleTag), window), rule[:]...), account)

	start, plain := len(dst), true
	for _, value := range values {
		dst = appendValue(dst, value)
		written := dst[len(dst)-len(value):]
		plain = plain && utf8.Valid(written) && (len(written) != digestBytes || !isDigest(string(written)))
	}
	if plain && len(dst)-start <= maxValuesBytes {
		return dst
	}
	return appendValue(dst[:start], digest(dst[start:]))
}

// WithWindow is the key of the same rule's counter in another of its windows.
func WithWindow(key string, window quota.Window) string {
	if windowOf(key) == window {
		return key
	}
	return string(appendWindow([]byte{key[0]}, window)) + key[afterWindow:]
}

func appendWindow(dst []byte, window quota.Window) []byte {
	if window == 0 {
		return append(dst, 0, 0, 0, 0, 0)
	}
	return binary.BigEndian.AppendUint32(append(dst, byte(window.Unit())), window.Multiplier())
}

func appendAccount(dst []byte, account string) []byte {
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(account))), account...)
}

func appendValue[Text string | []byte](dst []byte, value Text) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

func validAccountKey(key string) bool {
	return key != "" && len(key) <= MaxAccountBytes && utf8.ValidString(key)
}

func isDigest(text string) bool {
	return len(text) == digestBytes && strings.HasPrefix(text, digestPrefix)
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return digestPrefix + hex.EncodeToString(sum[:])
}
