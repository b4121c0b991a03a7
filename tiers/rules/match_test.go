package rules

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func load(t testing.TB, text string) *Domain {
	t.Helper()
	domains, err := Load([]File{{"rules.yaml", []byte(text)}}, Options{AccountKey: "account"})
	require.NoError(t, err)
	require.Len(t, domains, 1)
	return domains[0]
}

// descriptor reads "key=value key=value".
func descriptor(text string) (entries []Entry) {
	for _, field := range strings.Fields(text) {
		key, value, _ := strings.Cut(field, "=")
		entries = append(entries, Entry{[]byte(key), []byte(value)})
	}
	return entries
}

func matchesOf(domain *Domain, entries []Entry) []Match {
	var matcher Matcher
	matcher.Reset(ipv6Prefix, nil)
	return matcher.Append(nil, domain, entries)
}

// only returns the rule of a descriptor that has no endpoint, or nil.
func only(domain *Domain, entries []Entry) *Rule {
	if matches := matchesOf(domain, entries); len(matches) == 1 {
		return matches[0].Rule
	}
	return nil
}

const shop = `
domain: shop
descriptors:
  - {key: path, rate_limit: &limit {unit: minute, requests_per_unit: 5}}
  - {key: path, value: "/files/*", rate_limit: *limit}
  - {key: path, value: "/files/*.zip", rate_limit: *limit}
  - {key: path, value: "*.zip", rate_limit: *limit}
  - {key: path, value: /files/index, rate_limit: *limit}
  - {key: path, value: /free}
  - key: path
    value: /login
    descriptors: [{key: address, rate_limit: *limit}]
  - key: path
    value: "/v*/users/*"
    share_threshold: true
    descriptors: [{key: address, rate_limit: *limit}]
  - {key: a_b, value: c, rate_limit: *limit}
  - {key: "route/*", value: "route/*", rate_limit: *limit}
`

func TestMatch(t *testing.T) {
	domain := load(t, shop)
	for entries, want := range map[string]string{
		"path=/other":                   "path",
		"path=":                         "path",
		"path=/files/index":             "path=/files/index",
		"path=/files/":                  "path=/files/*",
		"path=/files/a.zip":             "path=/files/*", // the first wildcard, not the closest
		"path=/files/*.zip":             "path=/files/*.zip",
		"path=/a.zip":                   "path=*.zip",
		"path=/free":                    "", // a node with no limit exempts its value
		"path=/login":                   "",
		"path=/login address=1":         "path=/login,address",
		"path=/login address=1 more=1":  "",
		"address=1 path=/login":         "",
		"path=/v2/users/7 address=1":    "path=/v*/users/*,address",
		"path=/files/users/7 address=1": "",
		"a_b=c":                         "a_b=c",
		"a=b_c":                         "",
		"route/*=route/*":               "route/*=route/*",
		"route/x=route/x":               "", // a key is never a wildcard
		"":                              "",
	} {
		var got string
		if rule := only(domain, descriptor(entries)); rule != nil {
			got = rule.ID
		}
		assert.Equal(t, want, got, entries)
	}
}

func TestShareThresholdCoversTheRulesBelowIt(t *testing.T) {
	domain := load(t, shop)
	shared := only(domain, descriptor("path=/v2/users/7 address=1"))
	assert.Equal(t, []bool{false, true}, []bool{shared.Varies(0), shared.Varies(1)})
	assert.Equal(t, []string{"path=/v*/users/*", "address=1"}, shared.Entries([]string{"1"}))
	assert.True(t, only(domain, descriptor("path=/a.zip")).Varies(0))
	assert.False(t, only(domain, descriptor("path=/files/index")).Varies(0))
	assert.True(t, domain.ownLimit.Varies(40))
}

func TestMatchAndCountAllocateOnlyToLookForAKey(t *testing.T) {
	registry := NewRegistry()
	registry.Replace(Files, []*Domain{load(t, strings.Replace(shop, "share_threshold", "value_to_metric", 1))})
	name, entries := []byte("shop"), descriptor("path=/v2/users/7 address=1")
	var matcher Matcher
	var matches []Match
	assert.Equal(t, 1.0, testing.AllocsPerRun(100, func() {
		matcher.Reset(ipv6Prefix, nil)
		matches = matcher.Append(matches[:0], registry.Domain(name), entries)
		DropReplaced(matches)
		matches[0].Rule.Count(matches[0].Entries, Allowed, 1)
	}))
}

// Without the rule that only a text's first occurrence is followed, this would never end.
func TestManyStarsAgainstALongValue(t *testing.T) {
	domain := load(t, `{domain: d, descriptors: [{key: k, value: "`+strings.Repeat("*a", 30)+`*b", rate_limit: {unlimited: true}}]}`)
	long := "k=" + strings.Repeat("a", 10_000)
	assert.Nil(t, only(domain, descriptor(long)))
	assert.NotNil(t, only(domain, descriptor(long+"b")))
}

func TestExplain(t *testing.T) {
	domain := load(t, shop)
	for entries, want := range map[string]string{
		"path=/v1/users/2 address=9": "path=/v1/users/2 matches the wildcard /v*/users/* (rules.yaml:13); address=9 matches the key, with any value (rules.yaml:16)",
		"path=/login":                "path=/login matches the exact value (rules.yaml:10); there is no limit at this depth; the rules go on with the key address",
		"host=x":                     "host=x matches nothing: the rules here have the keys a_b, path, route/*",
		"a_b=d":                      "a_b=d matches nothing: the rules for this key are for other values",
	} {
		steps := new(Matcher).Explain(domain, descriptor(entries))
		assert.Equal(t, want, strings.Join(steps, "; "))
	}
}

// naiveMatch is the order of matching as the manual words it, with no index.
func naiveMatch(level []Descriptor, entries []Entry) (found *Descriptor) {
	for _, entry := range entries {
		value := string(entry.Value)
		found = nil
		for _, fits := range []func(string) bool{
			func(written string) bool { return written != "" && written == value },
			func(written string) bool {
				pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(written), `\*`, ".*") + "$"
				return strings.Contains(written, "*") && regexp.MustCompile(pattern).MatchString(value)
			},
			func(written string) bool { return written == "" },
		} {
			for i := range level {
				if found == nil && level[i].Key == string(entry.Key) && fits(level[i].Value) {
					found = &level[i]
				}
			}
		}
		if found == nil {
			return nil
		}
		level = found.Descriptors
	}
	return found
}

func randomText(random *rand.Rand, alphabet string, longest int) string {
	text := make([]byte, random.IntN(longest+1))
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}

func randomTree(random *rand.Rand, depth int) (level []Descriptor) {
	taken := map[string]bool{}
	for range random.IntN(4 * depth) {
		d := Descriptor{Key: "k" + randomText(random, "_", 1), Value: randomText(random, "aab_**", 6)}
		if taken[d.Key+"="+d.Value] {
			continue
		}
		taken[d.Key+"="+d.Value] = true
		if random.IntN(4) > 0 {
			d.RateLimit = &RateLimit{Name: fmt.Sprint(random.Uint64()), Unlimited: true}
		}
		if depth > 1 {
			d.Descriptors = randomTree(random, depth-1)
		}
		level = append(level, d)
	}
	return level
}

func TestMatchAgreesWithItsNaiveTwin(t *testing.T) {
	var matches int
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		config := &Config{Domain: "d", Descriptors: randomTree(random, 3)}
		text, err := config.YAML()
		require.NoError(t, err)
		domain := load(t, string(text))
		for range 60 {
			entries := make([]Entry, 1+random.IntN(3))
			for i := range entries {
				entries[i] = Entry{[]byte("k" + randomText(random, "_", 1)), []byte(randomText(random, "aaabb_*", 7))}
			}
			var want, got string
			if found := naiveMatch(config.Descriptors, entries); found != nil && found.RateLimit != nil {
				want = found.RateLimit.Name
				matches++
			}
			if rule := only(domain, entries); rule != nil {
				got = rule.Name
			}
			require.Equal(t, want, got, "seed %d, descriptor %q, rules:\n%s", seed, entries, text)
		}
	}
	assert.Greater(t, matches, 2000, "too few descriptors matched for the comparison to mean much")
}

// ipv6Prefix is the default of the setting.
const ipv6Prefix = 64
