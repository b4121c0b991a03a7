package limiter_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/server/limiter"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/rules"
)

func TestARuleCanNameAKeyWithoutHoldingIt(t *testing.T) {
	f := newFixture(t)
	own, _ := tiers.NewKey("k-1")
	domain := f.SetRules(t, `domain: api
descriptors:
- {key: header, rate_limit: {unit: minute, requests_per_unit: 1}}
- {key: header, value: Bearer `+own+`, detailed_metric: true, rate_limit: {unit: minute, requests_per_unit: 3}}
- {key: header, value: (key acme/k-1), rate_limit: {unit: minute, requests_per_unit: 5}}`)
	f.AddKey("Imported-Key", "acme")
	f.AddKey("Another-Key", "acme")
	text, err := domain.Config.YAML()
	require.NoError(t, err)
	require.NotContains(t, string(text)+domain.Rules[1].ID, own)

	// A client that sends a stand-in gets neither the key's rule nor its counter.
	require.Equal(t, []int{1, 1}, []int{f.admitted(9, "header=(key acme/k-1)"), f.admitted(9, "header=(key acme/k-2)")})
	require.Equal(t, []int{3, 5, 1}, []int{f.admitted(9, "header=Bearer "+own), f.admitted(9, "header=Imported-Key"), f.admitted(9, "header=Another-Key")})
}

func TestNoKeyReachesACounterOrTheLog(t *testing.T) {
	f := newFixture(t)
	f.SetRules(t, `domain: api
descriptors:
- {key: header, rate_limit: {unit: minute, requests_per_unit: 2}}
- {key: rlsd.endpoint, rate_limit: {unit: minute, requests_per_unit: 9}}`)
	own, _ := tiers.NewKey("k-1")
	f.AddKey(own, "acme")
	f.AddKey("Imported-Key", "acme")
	var seen []string
	f.BeforeDecide = func(call *counters.Call) error {
		for _, request := range call.Requests {
			seen = append(seen, request.Key)
		}
		return nil
	}
	for _, secret := range []string{own, "Imported-Key", own + "."} {
		require.Equal(t, 2, f.admitted(3, "header=Bearer "+secret), "each key still has a counter of its own")
		verdict := f.call("account="+secret, "other="+secret+",@5", "rlsd.meter="+secret, facts("rlsd.public=true", "GET", "/v1/"+secret+"/listings"))
		f.call(facts("rlsd.public=true", "GET", "/keys/"+secret+".json"), "remote_address=Bearer "+secret+",@5")
		f.call(facts("rlsd.public=true", "GET", "/escaped/"+strings.NewReplacer("-", "%2D", "_", "%5F").Replace(secret)))
		seen = append(seen, verdict.Account)
	}
	everything := strings.ToLower(strings.Join(append(seen, f.Logs()), "\n"))
	require.Contains(t, everything, "/v1/(key acme/k-2)/listings")
	require.NotContains(t, everything, strings.ToLower(own))
	require.NotContains(t, everything, "imported-key")
}

func TestAKeyThatIsImportedAfterItsRuleIsConcealedAndStillMatches(t *testing.T) {
	var registry *rules.Registry
	f := newFixture(t, func(c *limiter.Config) { registry, c.Rules.Keys = c.Rules, c.Accounts })
	f.SetRules(t, `domain: api
descriptors:
- {key: header, value: Imported-Key, rate_limit: {unit: minute, requests_per_unit: 2}}
- {key: cookie, value: "*Imported-Key*", rate_limit: {unit: minute, requests_per_unit: 3}}
- {key: rlsd.endpoint, value: GET /v1/Imported-Key/*, descriptors: [{key: remote_address, rate_limit: {unit: minute, requests_per_unit: 4}}]}`)
	f.AddKey("Imported-Key", "acme")
	registry.ConcealAgain()

	domain := registry.Domain([]byte("api"))
	text, err := domain.Config.YAML()
	require.NoError(t, err)
	require.NotContains(t, string(text)+domain.Rules[0].ID+domain.Rules[1].ID+domain.Rules[2].ID, "Imported-Key")
	require.Equal(t, []int{2, 3, 4}, []int{
		f.admitted(9, "header=Imported-Key"), f.admitted(9, "cookie=a; k=Imported-Key"), f.admitted(9, facts("rlsd.public=true", "GET", "/v1/Imported-Key/a")),
	})
	registry.ConcealAgain()
	require.Same(t, domain, registry.Domain([]byte("api")))
}
