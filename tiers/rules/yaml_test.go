package rules

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"example.com/rlsd/internal/quota"
)

const everySetting = `
domain: shop
account_quota: true
descriptors:
  - key: account
    shadow_mode: true
    quota_mode: true
    detailed_metric: true
    metadata: {team: billing}
    rate_limits:
      - {name: each, unit: second, requests_per_unit: 10}
      - {unit: minute, unit_multiplier: 5, requests_per_unit: 0, replaces: [{name: other}]}
  - key: file
    value: "*.zip"
    share_threshold: true
    value_to_metric: true
    descriptors:
      - {key: version, value: "1.10", rate_limit: {unlimited: true}}
  - {key: rlsd.endpoint, value: "POST /chat", charge: {requests: 0, cents: 9007199254740991}, reserve: {tokens: 2000}}
`

func TestEverySettingIsReadAndWrittenBack(t *testing.T) {
	domain := load(t, everySetting)
	assert.True(t, domain.AccountQuota)
	rule := domain.Rule("account")
	assert.Equal(t, []Limit{{10, quota.Second, "each"}, {0, quota.Minute.Times(5), "each"}}, rule.Limits)
	assert.Equal(t, []any{true, true, []string{"other"}, "each"}, []any{rule.Shadow, rule.AnyOf, rule.Replaces, rule.Label()})
	assert.True(t, domain.Rule("file=*.zip,version=1.10").Unlimited)
	assert.Equal(t, "charges 9007199254740991 cents, charges 0 requests, reserves 2000 tokens", domain.Rule("rlsd.endpoint=POST /chat").Summary())
	assert.Empty(t, domain.Warnings)

	written := asYAML(t, domain)
	assert.YAMLEq(t, everySetting, written)
	assert.Equal(t, written, asYAML(t, load(t, written)))
}

func TestLongListsAreWrittenInPartsThatReadAsOne(t *testing.T) {
	many := make([]Descriptor, 3*descriptorsPerPart)
	for i := range many {
		many[i] = Descriptor{Key: "k", Value: fmt.Sprintf(" %d\nlines\n\n", i), RateLimit: &RateLimit{Unlimited: true}}
	}
	config := &Config{Domain: "d", Descriptors: slices.Concat(many, []Descriptor{{Key: "a", Descriptors: []Descriptor{{Key: "b", Descriptors: many}, {Key: "c"}}}, {Key: "z"}})}
	inParts, err := config.YAML()
	require.NoError(t, err)
	atOnce, err := encodeYAML(config)
	require.NoError(t, err)
	assert.Equal(t, string(atOnce), string(inParts))
}

func asYAML(t testing.TB, domain *Domain) string {
	text, err := domain.Config.YAML()
	require.NoError(t, err)
	return string(text)
}

func TestFilesAsPeopleWriteThem(t *testing.T) {
	const clean = "domain: d\ndescriptors:\n  - key: code\n    value: \"010\"\n    rate_limit:\n      unit: day\n      requests_per_unit: 1000\n    shadow_mode: true\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"Windows":           "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":            utf16,
		"empty documents":   "---\n# from a chart\n---\n" + clean + "---\n",
		"a name at the top": "name: default/eg/http\n" + clean,
		"a bare number":     strings.Replace(clean, `"010"`, "010", 1),
		"yes for true":      strings.Replace(clean, "true", "yes", 1),
		"a quoted limit":    strings.Replace(clean, "1000", `"1000"`, 1),
		"grouped digits":    strings.Replace(clean, "1000", "1_000", 1),
		"a chart's float":   strings.Replace(clean, "1000", "1e+03", 1),
		"empty settings":    clean + "    descriptors:\n    metadata:\n    quota_mode:\n",
		"JSON":              `{"domain":"d","descriptors":[{"key":"code","value":"010","shadow_mode":true,"rate_limit":{"unit":"day","requests_per_unit":1000}}]}`,
		"a merge key":       strings.Replace(clean, "unit: day", "<<: [{unit: day}, {unit: hour, requests_per_unit: 1}]", 1),
	} {
		assert.Equal(t, clean, asYAML(t, load(t, text)), name)
	}
	assert.Equal(t, quota.Day, load(t, strings.Replace(clean, "day", "DAY", 1)).Rules[0].Limits[0].Window)
}

func TestMistakesAreRefusedByFileAndLine(t *testing.T) {
	const start = "domain: d\ndescriptors:\n  - key: k\n"
	const limit = start + "    rate_limit:\n      requests_per_unit: 5\n"
	for text, want := range map[string]string{
		"":                                                       "f.yaml:1: the file has no domain",
		"descriptors: []":                                        "f.yaml:1: the domain is missing",
		"- domain: d":                                            "f.yaml:1: a rules file must be a mapping",
		"domain: d\n7: x":                                        `f.yaml:2: unknown key "7"`,
		"domain: d\n---\ndomain: d":                              `f.yaml:3: duplicate domain "d": it is also at f.yaml:1`,
		"domain: d\ndescriptors:\n  key: k":                      "f.yaml:2: descriptors must be a list",
		"domain: d\ndescriptors:\n  - word":                      "f.yaml:3: a descriptor must be a mapping",
		"domain: d\ndescriptors:\n  - value: v":                  "f.yaml:3: the descriptor's key is missing",
		"domain: d\ndescriptors:\n  - key: account":              `f.yaml:3: the key "account" also names an rlsd account`,
		start + "    descriptors: [{key: account}]":              "account_quota: true",
		start + "    account_quota: true":                        "f.yaml:4: account_quota is misplaced: it belongs at the top",
		start + "    value: *":                                   "f.yaml:4: not valid YAML",
		start + "    value: *suffix":                             "f.yaml:4: not valid YAML",
		"```yaml\n" + start:                                      "f.yaml:1: not valid YAML",
		start + "    value: [a]":                                 "f.yaml:4: value must be text",
		start + "    key: other":                                 `f.yaml:4: "key" is set twice`,
		start + "  - key: k":                                     "f.yaml:4: duplicate descriptor k: it is also at f.yaml:3",
		start + "    ratelimit: {}":                              `f.yaml:4: unknown key "ratelimit"`,
		start + "    rate_limit:\n    unit: day":                 `f.yaml:5: unit is misplaced: it belongs under "rate_limit"`,
		start + "    rate_limit: [{unit: day}]":                  "f.yaml:4: rate_limit holds one window",
		start + "    shadow_mode: maybe":                         "f.yaml:4: shadow_mode must be true or false",
		start + "    share_threshold: true":                      "f.yaml:3: share_threshold needs a value with a wildcard",
		start + "    rate_limits: [{unit: day}, {unit: DAY}]":    "f.yaml:4: rate_limits has two windows of the same length",
		start + "    rate_limits: [{unit: day}, {unlimited: y}]": "f.yaml:4: an unlimited rule has no other windows",
		start + "    rate_limit: {requests_per_unit: -1}":        "f.yaml:4: requests_per_unit must be a whole number",
		start + "    rate_limit: {requests_per_unit: 1.5}":       "f.yaml:4: requests_per_unit must be a whole number",
		start + "    rate_limit: {requests_per_unit: 1.000}":     "f.yaml:4: requests_per_unit must be a whole number",
		start + "    rate_limit: {requests_per_unit: 1e10}":      "f.yaml:4: requests_per_unit must be a whole number",
		start + "    rate_limit: {unit_multiplier: 0}":           "f.yaml:4: unit_multiplier must be a whole number from 1",
		"domain:\u00a0d\ndescriptors: []":                        "f.yaml:1: column 8 has a no-break space",
		start + "\u00a0\u00a0  value: v":                         "f.yaml:4: column 1 has a no-break space",
		start + "    \u200bvalue: v":                             "f.yaml:4: column 5 has an invisible character (U+200B)",
		start + "    rate_limit: {unit: day,\u00a0name: a}":      "f.yaml:4: column 28 has a no-break space",
		start + "    charge: 5":                                  "f.yaml:4: charge needs a meter and an amount",
		start + "    charge: {tokens: -1}":                       "f.yaml:4: tokens must be a whole number from 0 to 9007199254740991",
		start + "    charge: {Tokens: 1}":                        `f.yaml:3: write the meter "Tokens" as tokens`,
		start + "    reserve: {a b: 1}":                          `f.yaml:3: "a b" is not a meter's name`,
		start + "    reserve: {a: 1}\n    charge: {a: 1}":        "f.yaml:3: the meter a is under both",
		start + "    charge: {a: 1}\n    shadow_mode: true":      "f.yaml:3: shadow_mode cannot cover charge",
		start + "    charge: {a: 1}\naccount_quota: false":       "f.yaml:3: charge and reserve add to an account's meters",
		start + "    rate_limit: {unit: concurrent}":             "f.yaml:4: a rule cannot limit requests in flight",
		start + "  - {key: rlsd.endpoint, value: /login}":        "f.yaml:4: invalid endpoint \"/login\": write a method or *",
		start + "  - {key: rlsd.endpoint, value: PSOT /login}":   `"PSOT" is no HTTP method`,
		start + "  - {key: rlsd.endpoint, value: 'GET /a?b=c'}":  "leave out the query",
		limit:                             `f.yaml:5: invalid unit ""`,
		limit + "      unit: fortnight":   `f.yaml:6: invalid unit "fortnight"`,
		limit + "      shadow_mode: true": "f.yaml:6: shadow_mode is misplaced: it belongs in a descriptor",
		limit + "      unit: day\n      unlimited: true":                      "f.yaml:6: an unlimited rule has no unit",
		limit + "      unit: day\n    rate_limits: [{unit: hour}]":            "f.yaml:3: the descriptor has both",
		limit + "      unit: day\n      replaces: [{name: }]":                 "f.yaml:7: an item of replaces has no name",
		limit + "      unit: day\n      name: a\n      replaces: [{name: a}]": `f.yaml:8: the rule "a" replaces itself`,
	} {
		_, err := Load([]File{{"f.yaml", []byte(text)}}, Options{AccountKey: "account"})
		assert.ErrorContains(t, err, want, text)
	}
}

func TestSettingsThatDoNothingOrDenyAllAreWarnedOf(t *testing.T) {
	domain := load(t, "domain: d\ndescriptors:\n- key: a\n  shadow_mode: true\n  descriptors:\n  - key: b\n    rate_limit: {unit: day}")
	assert.Regexp(t, `^rules.yaml:7: a,b has no requests_per_unit.*\nrules.yaml:3: shadow_mode .* a,b does not inherit them`, domain.Warnings.Error())
	assert.False(t, domain.Rules[0].Shadow)
}

func TestValuesThatMatchLessThanTheySeemToAreWarnedOf(t *testing.T) {
	for node, want := range map[string]string{
		"{key: k, value: a\u00a0}":                                                  "has a no-break space",
		"{key: remote_address, value: 10.0.0.0/33}":                                 "neither an address nor a range",
		"{key: remote_address, value: '::1'}, {key: remote_address, value: '0::1'}": "0::1 is another spelling of ::1",
		"{key: rlsd.endpoint, value: 'GET /users/{id}'}":                            "write * for a part of the path that varies",
		"{key: rlsd.endpoint, value: 'GET /*.css', charge: {requests: 0}}":          "exempts no request",
	} {
		assert.ErrorContains(t, load(t, "{domain: d, descriptors: ["+node+"]}").Warnings, want)
	}
}

// The text is only counted here. BenchmarkLoadMost loads it, which takes seconds.
func TestTheMostRulesAreWithinEveryOtherLimit(t *testing.T) {
	for _, text := range []string{manyRules("/tenants/%d", maxDescriptors), manyOneLineRules(maxDescriptors)} {
		assert.LessOrEqual(t, countItems([]byte(text)), maxItems)
		assert.LessOrEqual(t, len(text), MaxBytes)
	}
}

func TestMergeDomains(t *testing.T) {
	file := func(name, rest string) File { return File{name, []byte("domain: d\n" + rest)} }
	a, b := file("a", "descriptors: [{key: account, rate_limit: {unlimited: true}}]"), file("b", "account_quota: false\ndescriptors: [{key: k, rate_limit: {unlimited: true}}]")
	options := Options{AccountKey: "account", MergeDomains: true}
	domains, err := Load([]File{a, b}, options)
	require.NoError(t, err)
	assert.Len(t, domains[0].Rules, 2)
	assert.False(t, domains[0].AccountQuota)

	_, err = Load([]File{b, file("c", "descriptors: [{key: k}]")}, options)
	assert.ErrorContains(t, err, "c:2: duplicate descriptor k: it is also at b:3")
	_, err = Load([]File{b, file("c", "account_quota: true")}, options)
	assert.ErrorContains(t, err, "c:1: account_quota differs")
}

func TestHostileFilesAreRefusedInBoundedMemory(t *testing.T) {
	doubling := func(format string) string {
		var text strings.Builder
		for i := range 30 {
			fmt.Fprintf(&text, format, i+1, i)
		}
		return text.String()
	}
	const start = "domain: d\ndescriptors:\n"
	for text, want := range map[string]string{
		start + "- &n0 {key: k}\n" + doubling("- &n%d {key: k, descriptors: [*n%d, *n%[2]d]}\n"):          "too many descriptors",
		start + "- key: k\n  metadata:\n    n0: &n0 x\n" + doubling("    n%d: &n%[1]d [*n%d, *n%[2]d]\n"): "too large once their aliases",
		start + "- &n0 {key: k}\n" + doubling("- &n%d {<<: [*n%d, *n%[2]d]}\n"):                           "too large once their aliases",
		start + "- &self {key: k, descriptors: [*self]}":                                                  "nested up to 32 deep",
		start + "- {key: k, metadata: &self {a: *self}}":                                                  "nested up to 32 deep",
		start + "- &self {<<: *self}":                                                                     "too large once their aliases",
		start + "- {key: k, value: " + strings.Repeat("x", 5000) + "}":                                    "up to 4096 bytes",
		start + " [" + strings.Repeat("a,", maxItems) + "]":                                               "the limit is 4000000 colons",
		strings.Repeat(" ", MaxBytes+1):                                                                   "the limit is 32 MiB",
		start + strings.Repeat("- nonsense: 1\n", 1000):                                                   "unknown key",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Load([]File{{"f.yaml", []byte(text)}}, Options{})
		runtime.ReadMemStats(&after)
		require.ErrorContains(t, err, want)
		assert.LessOrEqual(t, len(err.(Faults)), maxFaults) //nolint:errorlint // Load promises this very type.
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(150<<20), want)
	}
}

// FuzzLoad checks that whatever loads can be written out, and then means the same.
func FuzzLoad(f *testing.F) {
	f.Add(everySetting)
	f.Add(shop)
	f.Fuzz(func(t *testing.T, text string) {
		domains, err := Load([]File{{"f.yaml", []byte(text)}}, Options{MergeDomains: true})
		if err != nil {
			require.Contains(t, err.Error(), "f.yaml")
			return
		}
		for _, domain := range domains {
			again, err := Load([]File{{"f.yaml", []byte(asYAML(t, domain))}}, Options{})
			require.NoError(t, err)
			require.Len(t, again[0].Rules, len(domain.Rules))
			for i, rule := range domain.Rules {
				require.Equal(t, rule.Digest, again[0].Rules[i].Digest)
				require.Equal(t, rule.Limits, again[0].Rules[i].Limits)
				require.Equal(t, rule.Metadata.AsMap(), again[0].Rules[i].Metadata.AsMap())
			}
		}
	})
}
