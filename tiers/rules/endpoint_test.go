package rules

import (
	"fmt"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/rlsd/tiers/rules/endpoint"
)

func endpointEntry(value string) []Entry { return []Entry{{[]byte(EndpointKey), []byte(value)}} }

func endpointRules(t testing.TB, values ...string) *Domain {
	text := "domain: api\ndescriptors:\n"
	for _, value := range values {
		text += fmt.Sprintf("- {key: rlsd.endpoint, value: %q, rate_limit: {unit: minute, requests_per_unit: 1}}\n", value)
	}
	return load(t, text)
}

const (
	unmatched = "no reading matches"
	doubtful  = "some readings match"
	denied    = "too many readings"
	certain   = "every reading matches"
)

func howItMatches(domain *Domain, request string) string {
	switch matches := matchesOf(domain, endpointEntry(request)); {
	case len(matches) == 0:
		return unmatched
	case matches[0].Rule.ID == UnreadablePathID:
		return denied
	case matches[0].Doubtful:
		return doubtful
	}
	return certain
}

func TestEverySpellingOfARequestMatchesItsEndpoint(t *testing.T) {
	for _, c := range []struct {
		value, want string
		requests    []string
	}{
		{"POST /v1/login", certain, []string{"POST /v1/login", "post /v1/login?next=/a/../b", "POST http://host/v1/login", "POST,POST /v1/login"}},
		{"POST /v1/login", doubtful, []string{
			"POST /V1/LogIn", "POST /v1/login/", "POST //v1///login//", `POST /v1\login`, "POST /v1%2flogin", "POST /v1%5Clogin",
			"POST /v1/%6cogin", "POST /v1/%256cogin", "POST /v1/%4Cogin", "POST /v1/./login", "POST /v1/x/../login", "POST /../v1/login",
			"POST /v1/x/%2e%2E/login", "POST /v1/x/..;/login", "POST /v1/a%2fb/%2e%2e/login", "POST /v1//../login", "POST /v1/x//../login",
			"POST /v1;a=b/login;jsessionid=1", "POST /v1/login;a/b", "POST /v1/login%3Ba", "POST /v1/login#top", "POST /v1/login%3Fa=b",
			"POST /v1/login%00.png", "POST /v1/login.json", "POST /v1/login.tar.gz/", "POST /v1/login.", "POST /v1/login/.json",
			"POST /v1/login%20", "POST /v1/%09login", "POST /v1/login%C2%A0", "POST /index.php/v1/login", "POST v1/login", "POST /v1/log%C4%B1n",
			"POST //host/v1/login", `POST /\host/v1/login`, "POST ///host/v1/login",
			"PUT,post /v1/login", "GET /v1/login?a=b&_method=POST", "GET /v1/login?%5Fmethod=p%6fst", "GET /v1/login?.method=POST", "POST,junk /v1/login",
		}},
		{"POST /v1/login", unmatched, []string{
			"GET /v1/login", "POST /v1/logins", "POST /v1/login/help", "POST /login", "POST /other?/v1/login", "GET /v1/login?method=POST", "POST", "",
		}},
		{"GET /report/", doubtful, []string{"HEAD /report/", "GET /report"}},
		{"HEAD /report", unmatched, []string{"GET /report"}},
		{"* /docs/*", certain, []string{"GET /docs/", "BREW /docs/Intro.html", "GET /docs/a%2Fb", "HEAD /docs/a/../b", "GET /docs//a"}},
		{"* /docs/*", doubtful, []string{"GET /docs/../private", "GET /docs/..%2fprivate", "GET /docs/..;/private", `GET /docs/..\private`, "GET /DOCS/a", "GET /%64ocs/a"}},
		{"* /docs/*", unmatched, []string{"GET /docs", "GET /docsearch"}},
		{"GET /Users/*/avatar", certain, []string{"GET /Users/7/avatar"}},
		{"GET /openapi.json", certain, []string{"GET /openapi.json"}},
		{"GET /*.css", doubtful, []string{"GET /private.css"}},
		{"GET /*ping", certain, []string{"GET /db-ping"}},
		{"GET /*ping", doubtful, []string{"GET /reports.ping", "GET /reports%2Eping"}},
		{"GET /café", certain, []string{"GET /caf%C3%A9"}},
		{"GET /café", doubtful, []string{"GET /CAF%C3%89"}},
		{"GET /", certain, []string{"GET /", "GET /?a=b"}},
		{"* *", certain, []string{"GET /", "GET /a", "OPTIONS *", "GET /a/../b"}},
		{"* /*", certain, []string{"GET /", "GET /\xff"}},
	} {
		domain := endpointRules(t, c.value)
		for _, request := range c.requests {
			assert.Equal(t, c.want, howItMatches(domain, request), "%q against %q", request, c.value)
		}
	}
}

func TestAnOverrideCannotStandInForThePath(t *testing.T) {
	value := endpoint.Append(nil, [][]byte{[]byte("POST"), []byte("GET /free?, DELETE")}, []byte("/items"))
	assert.Equal(t, doubtful, howItMatches(endpointRules(t, "DELETE /items"), string(value)))
}

func TestEveryMatchingEndpointAppliesAndSharesItsCounter(t *testing.T) {
	domain := endpointRules(t, "* /*", "POST /reports*", "GET /reports*", "POST /reports/*/pdf", "")
	var counted []string
	for _, match := range matchesOf(domain, endpointEntry("POST /reports/7/pdf?token=secret")) {
		assert.False(t, match.Rule.Varies(0))
		counted = append(counted, string(match.Entries[0].Value))
	}
	assert.Equal(t, []string{"* /*", "POST /reports*", "POST /reports/*/pdf"}, counted)
}

func TestAnExemptionNeedsEveryReading(t *testing.T) {
	domain := load(t, `
domain: api
descriptors:
  - {key: rlsd.endpoint, rate_limit: {unit: minute, requests_per_unit: 1}}
  - {key: rlsd.endpoint, value: "GET /health*", rate_limit: {unlimited: true}}
  - {key: rlsd.endpoint, value: "GET /cheap/*", rate_limit: {unit: minute, requests_per_unit: 9, replaces: [{name: all}]}}
  - {key: all, rate_limit: {name: all, unit: minute, requests_per_unit: 1}}`)
	applying := func(request string) (counted []string) {
		matches := append(matchesOf(domain, endpointEntry(request)), matchesOf(domain, descriptor("all=1"))...)
		DropReplaced(matches)
		for _, match := range matches {
			if match.Rule != nil {
				counted = append(counted, string(match.Entries[0].Value))
			}
		}
		return counted
	}
	assert.Equal(t, []string{"GET /health*", "1"}, applying("GET /health"))
	assert.Equal(t, []string{"GET /admin", "1"}, applying("HEAD /health/../Admin.json/?key=secret"))
	assert.Equal(t, []string{"GET /cheap/*"}, applying("GET /cheap/a"))
	assert.Equal(t, []string{"GET /cheap/*", "GET /dear", "1"}, applying("GET /cheap/../dear"))
}

func TestAPathWithTooManyReadingsIsDenied(t *testing.T) {
	domain := endpointRules(t, "POST /login")
	for _, target := range []string{"/%" + strings.Repeat("25", 100) + "6cogin", strings.Repeat(`/a;b//%2e./\%20`, 4000)} {
		rule := only(domain, endpointEntry("POST "+target))
		assert.Equal(t, UnreadablePathID, rule.ID)
		assert.Zero(t, rule.Limits[0].Requests)
	}
	for _, target := range []string{
		"/fetch/" + url.QueryEscape("https://example.com/a%20b/c.png;v=1?size=2&x=%2F#top"),
		"/fetch/" + url.QueryEscape(url.QueryEscape("https://example.com/wiki/index.php/A_b?x=1")),
		"/files/" + strings.Repeat("a%2Cb/", 1500),
	} {
		assert.Equal(t, unmatched, howItMatches(domain, "POST "+target), target)
	}
}

func TestEndpointsAllocateNothing(t *testing.T) {
	domain := endpointRules(t, "POST /reports*", "* /*/7")
	var matcher Matcher
	var matches []Match
	for _, entries := range [][]Entry{endpointEntry("POST /reports/7?a=b"), endpointEntry("POST /x/..//%52eports/7")} {
		assert.Zero(t, testing.AllocsPerRun(100, func() {
			matcher.Reset(ipv6Prefix, nil)
			matches = matcher.Append(matches[:0], domain, entries)
		}))
		assert.Len(t, matches, 2)
	}
}

// TestEndpointsAgreeWithGosOwnRouting takes the standard library's decoding and cleaning as one framework.
func TestEndpointsAgreeWithGosOwnRouting(t *testing.T) {
	domain := endpointRules(t, "GET /a/*")
	pieces := []string{"/", "/", "/a/", "a", "A", "b", "..", ".", "%2e", "%2f", "%61", ";", `\`}
	rapid.Check(t, func(r *rapid.T) {
		for range 50 {
			target := "/" + strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 8).Draw(r, "pieces"), "")
			decoded, err := url.PathUnescape(target)
			require.NoError(r, err)
			routed, got := path.Clean(decoded), howItMatches(domain, "GET "+target)
			if strings.HasPrefix(strings.ToLower(routed), "/a/") {
				require.NotEqual(r, unmatched, got, target)
			}
			if got == certain {
				require.True(r, strings.HasPrefix(routed+"/", "/a/"), target)
			}
		}
	})
}

func TestRulesThatNoShippedGatewayMatchesAreNamed(t *testing.T) {
	const rules = `
account_quota: true
descriptors:
  - {key: account, rate_limit: &l {unlimited: true}, descriptors: [{key: remote_address, rate_limit: *l}, {key: rlsd.endpoint, rate_limit: *l}]}
  - {key: rlsd.endpoint, rate_limit: *l, descriptors: [{key: auth, rate_limit: *l}, {key: remote_address, rate_limit: *l}]}
  - {key: path, value: /a, rate_limit: *l}
  - {key: path, value: /b, rate_limit: *l}`
	warnings := load(t, "domain: api"+rules).Unreachable("account")
	require.Len(t, warnings, 2)
	assert.Regexp(t, "(?s)^rules.yaml:4: the shipped gateways never match account,rlsd.endpoint.*rules.yaml:6: .* path=/a", warnings.Error())
	assert.ErrorContains(t, load(t, "domain: other"+rules).Unreachable("account"), "--domain other")
	assert.Empty(t, load(t, shop).Unreachable("account"))
}
