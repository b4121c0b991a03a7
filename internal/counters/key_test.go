package counters

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/rlsd/internal/quota"
)

func TestNoTwoIDsShareAnAccountKey(t *testing.T) {
	long := strings.Repeat("x", MaxAccountBytes)
	keys := map[string]bool{}
	for _, id := range []string{"acme", "", "\xff", "\xfe", long, long + "a", long + "b", AccountKey(""), ruleKey("r", quota.Day)} {
		key := AccountKey(id)
		require.True(t, ValidKey(key) && !isTagged(key), "%q", id)
		require.False(t, keys[key], "%q", id)
		keys[key] = true
	}
	require.Equal(t, long, AccountKey(long))
}

func TestNoTwoDescriptorsShareARuleKey(t *testing.T) {
	window, long := quota.Hour.Times(1), strings.Repeat("x", 300)
	hashed, _ := ParseKey(ruleKey("r", window, long))
	value := rapid.SampledFrom([]string{"", "a", "_", "a_", "\x01a", "\xff", long, long + "y", hashed.Values[0]})
	seen := map[string]string{}
	rapid.Check(t, func(t *rapid.T) {
		account, values := rapid.SampledFrom([]string{"", "a", long[:MaxAccountBytes]}).Draw(t, "account"), rapid.SliceOfN(value, 0, 3).Draw(t, "values")
		key, descriptor := string(AppendRuleKey(nil, ruleID("r"), window, account, values...)), fmt.Sprintf("%q %q", account, values)
		if earlier, found := seen[key]; found {
			require.Equal(t, earlier, descriptor)
		}
		seen[key] = descriptor

		parsed, valid := ParseKey(key)
		require.True(t, valid)
		require.Equal(t, []any{ruleID("r"), window, account}, []any{parsed.Rule, parsed.Window, parsed.Account})
		if len(parsed.Values) != 1 || !isDigest(parsed.Values[0]) {
			require.Equal(t, descriptor, fmt.Sprintf("%q %q", account, parsed.Values))
		}
	})
}

func TestCountersThatAreChargedTogetherHaveOneOwner(t *testing.T) {
	minute, daily := quota.Minute, quota.Day
	require.Equal(t, OwnerKey("acme"), OwnerKey(string(AppendRuleKey(nil, ruleID("r"), daily, "acme", "/search"))))
	require.Equal(t, OwnerKey("acme"), OwnerKey(MeterKey("acme", "key-1", "tokens")))
	require.Equal(t, OwnerKey("acme"), OwnerKey(SlotsKey("acme", "", quota.Requests, 300)))
	require.Equal(t, OwnerKey(ruleKey("r", minute, "a")), OwnerKey(ruleKey("r", daily, "a")))
	require.NotEqual(t, OwnerKey(ruleKey("r", daily, "a")), OwnerKey(ruleKey("r", daily, "b")))
}

// Keys are stored, so every release must write the same ones.
func TestARuleKeyIsPinned(t *testing.T) {
	key := AppendRuleKey(nil, RuleID([]byte("12345678")), quota.Week, "acme", "a", "")
	require.Equal(t, "\xff\x07\x00\x00\x00\x0112345678\x00\x04acme\x01a\x00", string(key))
}

func TestAMetersKeysArePinnedAndCanBeRead(t *testing.T) {
	for key, name := range map[string]Name{
		"acme": {Account: "acme", Meter: quota.Requests},
		"\xfe\x00\x00\x00\x00\x00\x00\x04acme\x06tokens\x00":     {Account: "acme", Meter: "tokens"},
		"\xfe\x00\x00\x00\x00\x00\x00\x04acme\x08requests\x02k1": {Account: "acme", APIKey: "k1", Meter: quota.Requests},
		"\xfe\x08\x00\x00\x01\x2c\x00\x04acme\x07reports\x00":    {Account: "acme", Meter: "reports", Window: quota.Concurrent.Times(300)},
	} {
		made := MeterKey(name.Account, name.APIKey, name.Meter)
		if name.Window != 0 {
			made = SlotsKey(name.Account, name.APIKey, name.Meter, 300)
		}
		require.Equal(t, key, made)
		parsed, _ := ParseKey(key)
		require.Equal(t, name, parsed)
	}
}

func FuzzAValidKeyIsSafeToUse(f *testing.F) {
	f.Add("\xff")
	f.Add(MeterKey("acme", "k1", "tokens"))
	f.Add(SlotsKey("acme", "", "tokens", 1))
	f.Add(ruleKey("r", quota.Year.Times(3), "a"))
	f.Add("\xff\x02\x00\x00\x00\x0012345678\x00\x00\x09")
	f.Fuzz(func(t *testing.T, key string) {
		_, parsed := ParseKey(key)
		if !ValidKey(key) {
			require.False(t, parsed)
			return
		}
		require.NotEmpty(t, OwnerKey(key))
		require.EqualValues(t, 1, charge(NewTable(Config{}), key, nil, 1, noon).Receipt.Amount)
	})
}
