package rules

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADomainComesFromOneSourceWhateverTheOrder(t *testing.T) {
	for _, order := range [][]Source{{Files, XDS, Etcd}, {Etcd, XDS, Files}, {XDS, Files, Etcd}} {
		registry := NewRegistry()
		for _, source := range order {
			registry.Replace(source, []*Domain{load(t, shop)})
		}
		assert.Equal(t, Files, registry.Domain([]byte("shop")).Source)
		assert.Equal(t, []string{"shop"}, registry.Status()[Etcd].Overridden)

		registry.Replace(Files, nil)
		registry.Replace(XDS, nil)
		assert.Equal(t, Etcd, registry.Domain([]byte("shop")).Source)
		assert.Empty(t, registry.Status()[Etcd].Overridden)
	}
	assert.Nil(t, (*Registry)(nil).Domain([]byte("shop")))
}

const measured = `
domain: d
descriptors:
  - key: route
    value_to_metric: true
    descriptors: [{key: user, rate_limit: {name: by-route, unit: day, requests_per_unit: 1}}]
  - key: file
    value: "*.zip"
    share_threshold: true
    descriptors: [{key: user, detailed_metric: true, rate_limit: {unit: day, requests_per_unit: 1}}]
  - {key: idle, rate_limit: {unit: day, requests_per_unit: 1}}
`

func count(registry *Registry, text string, outcome HitResult) {
	match := matchesOf(registry.Domain([]byte("d")), descriptor(text))[0]
	match.Rule.Count(match.Entries, outcome, 1)
}

func TestMetricsOutliveReloadsAndFailures(t *testing.T) {
	registry := NewRegistry()
	for range 2 {
		registry.Replace(Files, []*Domain{load(t, measured)})
		count(registry, "route=/a\xff user=1", NearLimit)
		count(registry, "file=a.zip user=2", Denied)
	}
	registry.Fail(Files, errors.New("bad file"))

	text, err := testutil.CollectAndFormat(registry, expfmt.TypeTextPlain,
		"rlsd_rule_hits_total", "rlsd_rule_near_limit_total", "rlsd_rules", "rlsd_rules_load_failing", "rlsd_rules_loads_total")
	require.NoError(t, err)
	for _, want := range []string{
		`rlsd_rule_hits_total{domain="d",name="by-route",outcome="allowed",rule="route,user",values="route=/a?"} 2`,
		`rlsd_rule_near_limit_total{domain="d",name="by-route",rule="route,user",values="route=/a?"} 2`,
		`rlsd_rule_hits_total{domain="d",name="",outcome="denied",rule="file=*.zip,user",values="file=*.zip,user=2"} 2`,
		`rlsd_rules{domain="d",source="files"} 3`,
		`rlsd_rules_load_failing{source="files"} 1`,
		`rlsd_rules_loads_total{result="ok",source="files"} 2`,
	} {
		assert.Contains(t, string(text), want)
	}
	assert.NotContains(t, string(text), "idle")
}

func TestSeriesAreCappedAndNoHitIsLost(t *testing.T) {
	registry := NewRegistry()
	registry.Replace(Files, []*Domain{load(t, measured)})
	for i := range 3 * maxSeriesPerRule {
		count(registry, fmt.Sprintf("route=%d%s user=1", i, strings.Repeat("é", 500)), Allowed)
	}
	count(registry, "file=a.zip user=2", Allowed)

	domain := registry.Domain([]byte("d"))
	assert.Equal(t, Traffic{Allowed: 3 * maxSeriesPerRule}, domain.Rules[0].Traffic())
	assert.Contains(t, maps.Collect(domain.Rules[1].tally.bySeries()), "file=*.zip,user=2", "a flood on one rule leaves the others their series")
	assert.Equal(t, maxSeriesPerRule+2, testutil.CollectAndCount(registry, "rlsd_rule_near_limit_total"))
}
