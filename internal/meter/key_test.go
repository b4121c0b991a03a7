package meter

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/rlsd/internal/timeunit"
)

func TestNoTwoIDsShareAnAccountKey(t *testing.T) {
	long := strings.Repeat("x", MaxAccountBytes)
	keys := map[string]bool{}
	for _, id := range []string{"acme", "", "\xff", "\xfe", long, long + "a", long + "b", AccountKey(""), ruleKey("r", Span{Unit: timeunit.Day})} {
		key := AccountKey(id)
		require.True(t, ValidKey(key) && !IsRuleKey(key), "%q", id)
		require.False(t, keys[key], "%q", id)
		keys[key] = true
	}
	require.Equal(t, long, AccountKey(long))
}

func TestNoTwoDescriptorsShareARuleKey(t *testing.T) {
	span, long := Span{timeunit.Hour, 1}, strings.Repeat("x", 300)
	hashed, _ := ParseRuleKey(ruleKey("r", span, long))
	value := rapid.SampledFrom([]string{"", "a", "_", "a_", "\x01a", "\xff", long, long + "y", hashed.Values[0]})
	seen := map[string]string{}
	rapid.Check(t, func(t *rapid.T) {
		account, values := rapid.SampledFrom([]string{"", "a", long[:MaxAccountBytes]}).Draw(t, "account"), rapid.SliceOfN(value, 0, 3).Draw(t, "values")
		key, descriptor := string(AppendRuleKey(nil, ruleID("r"), span, account, values...)), fmt.Sprintf("%q %q", account, values)
		if earlier, found := seen[key]; found {
			require.Equal(t, earlier, descriptor)
		}
		seen[key] = descriptor

		parsed, valid := ParseRuleKey(key)
		require.True(t, valid)
		require.Equal(t, []any{ruleID("r"), span, account}, []any{parsed.Rule, parsed.Span, parsed.Account})
		if len(parsed.Values) != 1 || !isDigest(parsed.Values[0]) {
			require.Equal(t, descriptor, fmt.Sprintf("%q %q", account, parsed.Values))
		}
	})
}

func TestCountersThatAreChargedTogetherHaveOneOwner(t *testing.T) {
	minute, day := Span{Unit: timeunit.Minute}, Span{Unit: timeunit.Day}
	require.Equal(t, OwnerKey("acme"), OwnerKey(string(AppendRuleKey(nil, ruleID("r"), day, "acme", "/search"))))
	require.Equal(t, OwnerKey(ruleKey("r", minute, "a")), OwnerKey(ruleKey("r", day, "a")))
	require.NotEqual(t, OwnerKey(ruleKey("r", day, "a")), OwnerKey(ruleKey("r", day, "b")))
}

// Keys are stored, so every release must write the same ones.
func TestARuleKeyIsPinned(t *testing.T) {
	key := AppendRuleKey(nil, RuleID([]byte("12345678")), Span{Unit: timeunit.Week}, "acme", "a", "")
	require.Equal(t, "\xff\x07\x00\x00\x00\x0112345678\x00\x04acme\x01a\x00", string(key))
}

func FuzzAValidKeyIsSafeToUse(f *testing.F) {
	f.Add("\xff")
	f.Add(ruleKey("r", Span{timeunit.Year, 3}, "a"))
	f.Add("\xff\x02\x00\x00\x00\x0012345678\x00\x00\x09")
	f.Fuzz(func(t *testing.T, key string) {
		if _, parsed := ParseRuleKey(key); !ValidKey(key) {
			require.False(t, parsed)
			return
		}
		require.NotEmpty(t, OwnerKey(key))
		require.EqualValues(t, 1, charge(NewTable(Room{}), key, NoLimits(), 1, noon).Used[0])
	})
}
