package meter

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"example.com/rlsd/internal/timeunit"
)

const (
	// MaxAccountBytes is the longest id that is its own key.
	MaxAccountBytes = 256
	// MaxKeyBytes is the longest key of any counter.
	MaxKeyBytes = accountAt + MaxAccountBytes + maxValuesBytes

	maxValuesBytes = 256
	digestPrefix   = "#sha256:"
	digestBytes    = len(digestPrefix) + 2*sha256.Size
)

// A rule's key is a mark, its span, its rule, the length of its account, that
// account, and then each value after its length. The mark is never valid in
// UTF-8, so no account has such a key. These are the parts' offsets.
const (
	ruleMark = 0xff

	unitAt          = 1
	multiplierAt    = unitAt + 1
	ruleAt          = multiplierAt + 4
	accountLengthAt = ruleAt + len(RuleID{})
	accountAt       = accountLengthAt + 2
)

// AccountKey is the key of an account's counter. That is the id itself, unless it
// is empty, too long or not UTF-8, when it is the id's SHA-256 as text. An id that
// imitates such a text is hashed too, so distinct ids never share a counter.
func AccountKey(id string) string {
	if validAccountKey(id) && !isDigest(id) {
		return id
	}
	return digest([]byte(id))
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

// RuleID tells one rule's counters from every other's, and gives them room of their own.
type RuleID [8]byte

// AppendRuleKey appends the key of one window of a rule. The key says how long the
// counter lives, so a replica can count without knowing the rule, and it holds no
// limit, so usage outlives a change of limit.
//
// account is the key of the account that the counter belongs to, or empty. values
// are whatever else tells the rule's counters apart; if they are long or not UTF-8,
// their SHA-256 stands for them.
func AppendRuleKey[Text string | []byte](dst []byte, rule RuleID, span Span, account string, values ...Text) []byte {
	dst = binary.BigEndian.AppendUint32(append(dst, ruleMark, byte(span.Unit)), max(span.Multiplier, 1))
	dst = binary.BigEndian.AppendUint16(append(dst, rule[:]...), uint16(len(account)))
	dst = append(dst, account...)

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

func appendValue[Text string | []byte](dst []byte, value Text) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

// RuleKey is the key of a rule's counter, taken apart.
type RuleKey struct {
	Rule    RuleID
	Span    Span
	Account string
	Values  []string
}

// ParseRuleKey reports false for anything that AppendRuleKey did not make.
func ParseRuleKey(key string) (RuleKey, bool) {
	if !IsRuleKey(key) || !ValidKey(key) {
		return RuleKey{}, false
	}
	parsed := RuleKey{Rule: RuleID([]byte(key[ruleAt:accountLengthAt])), Span: spanOf(key), Account: key[accountAt:][:accountLength(key)]}
	for rest := []byte(key[accountAt+len(parsed.Account):]); len(rest) > 0; {
		length, read := binary.Uvarint(rest)
		if read <= 0 || length > uint64(len(rest)-read) {
			return RuleKey{}, false
		}
		parsed.Values, rest = append(parsed.Values, string(rest[read:][:length])), rest[read:][length:]
	}
	return parsed, true
}

// IsRuleKey tells a rule's key from an account's.
func IsRuleKey(key string) bool { return key != "" && key[0] == ruleMark }

// ValidKey reports whether a table takes a key that came from a peer or from storage.
func ValidKey(key string) bool {
	if !IsRuleKey(key) {
		return validAccountKey(key)
	}
	return len(key) >= accountAt && len(key) <= MaxKeyBytes && timeunit.Unit(key[unitAt]).Valid() && accountAt+accountLength(key) <= len(key)
}

// OwnerKey is the text whose hash decides which replica owns a counter. Counters
// that are usually charged together have the same one: all that belong to an
// account, and the several windows of one rule.
func OwnerKey(key string) string {
	if !IsRuleKey(key) {
		return key
	}
	if length := accountLength(key); length > 0 {
		return key[accountAt:][:length]
	}
	return key[ruleAt:]
}

func accountLength(key string) int { return int(key[accountLengthAt])<<8 | int(key[accountLengthAt+1]) }

// spanOf is zero for an account's key.
func spanOf(key string) Span {
	if !IsRuleKey(key) {
		return Span{}
	}
	return Span{timeunit.Unit(key[unitAt]), binary.BigEndian.Uint32([]byte(key[multiplierAt:ruleAt]))}
}

// roomOf is the same for all the counters that compete for one room.
func roomOf(key string) string {
	if !IsRuleKey(key) {
		return ""
	}
	return key[ruleAt:accountLengthAt]
}
