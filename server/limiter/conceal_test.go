package limiter_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/server/limiter"
	"example.com/rlsd/tiers"
)

func TestConcealReplacesOnlyKeys(t *testing.T) {
	f := newFixture(t)
	f.AddKey("Imported-Key", "acme")
	f.AddKey("with/odd=marks", "acme")
	for text, want := range map[string]string{
		"Imported-Key": "(key k-1)", "Bearer Imported-Key": "(key k-1)", "with/odd=marks": "(key k-2)", "API with/odd=marks": "(key k-2)",
		"Basic " + base64.StdEncoding.EncodeToString([]byte("Imported-Key:")): "(key k-1)",
		"/search?api_key=Imported-Key&page=2":                                 "/search?api_key=(key k-1)&page=2",
		"/search?api_key=another-value":                                       "/search?api_key=another-value",
		"charlt_onward":                                                       "charlt_onward",
	} {
		require.Equal(t, want, limiter.Conceal(f, text))
	}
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
		seen = append(seen, verdict.Account)
	}
	everything := strings.ToLower(strings.Join(append(seen, f.Logs()), "\n"))
	require.Contains(t, everything, "/v1/(key k-2)/listings")
	require.NotContains(t, everything, strings.ToLower(own))
	require.NotContains(t, everything, "imported-key")
}
