package rules

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/rlsd/internal/quota"
)

func TestDropReplaced(t *testing.T) {
	domain := load(t, `
domain: d
descriptors:
  - {key: base, rate_limit: {name: base, unit: hour, requests_per_unit: 1}}
  - {key: gold, rate_limit: {name: gold, unit: hour, requests_per_unit: 2, replaces: [{name: base}]}}
  - {key: staff, rate_limit: {name: staff, unlimited: true, replaces: [{name: gold}, {name: burst}]}}
  - {key: ban, rate_limit: {unit: hour, requests_per_unit: 0, replaces: [{name: staff}]}}
  - key: two
    rate_limits:
      - {name: burst, unit: second, requests_per_unit: 3}
      - {name: daily, unit: day, requests_per_unit: 4}
`)
	base, gold, staff, ban, two := domain.Rules[0], domain.Rules[1], domain.Rules[2], domain.Rules[3], domain.Rules[4]
	left := func(matched ...*Rule) (kept []*Rule) {
		var matches []Match
		for _, rule := range matched {
			matches = append(matches, Match{Rule: rule})
		}
		DropReplaced(matches)
		for _, match := range matches {
			kept = append(kept, match.Rule)
		}
		return kept
	}
	assert.Equal(t, []*Rule{nil, gold}, left(base, gold))
	assert.Equal(t, []*Rule{nil, nil, staff}, left(base, gold, staff), "a replaced rule still replaces")
	assert.Equal(t, []*Rule{staff, ban}, left(staff, ban), "an unlimited rule stays")
	assert.Equal(t, []Limit{{4, quota.Day, "daily"}}, left(two, staff)[0].Limits)
	assert.Len(t, two.Limits, 2)
}

func TestMergeMetadata(t *testing.T) {
	domain := load(t, `
domain: d
descriptors:
  - {key: a, rate_limit: {unit: day, requests_per_unit: 1}, metadata: {tier: first, backends: {a: 1}}}
  - {key: b, rate_limit: {unit: day, requests_per_unit: 1}, metadata: {tier: second, backends: {b: [yes, "no", 1.5, ~]}}}
  - {key: c, rate_limit: {unlimited: true}, metadata: {exempt: true}}
`)
	assert.Equal(t, map[string]any{"tier": "first", "backends": map[string]any{"a": 1.0, "b": []any{true, "no", 1.5, nil}}},
		domain.Rules[2].MergeMetadata(domain.Rules[1].MergeMetadata(domain.Rules[0].MergeMetadata(nil))).AsMap())
	assert.Equal(t, map[string]any{"tier": "first", "backends": map[string]any{"a": 1.0}}, domain.Rules[0].Metadata.AsMap(),
		"one call's merge must not reach the next")
	assert.Nil(t, domain.Rules[2].MergeMetadata(nil))
}

func TestIDsCannotCollide(t *testing.T) {
	domain := load(t, `
domain: d
descriptors:
  - {key: a, value: b, descriptors: [{key: c, rate_limit: &any {unlimited: true}}]}
  - {key: a, value: "b,c", rate_limit: *any}
  - {key: "a=b,c", rate_limit: *any}
  - {key: (own limit), rate_limit: *any}
`)
	digests := map[[8]byte]bool{}
	for _, rule := range domain.counted() {
		assert.Same(t, rule, domain.Rule(rule.ID))
		digests[rule.Digest] = true
	}
	assert.Len(t, digests, 6)
}
