package server

import (
	"math"
	"net/http"
	"strings"
	"testing"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protojson"

	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
)

const (
	acmeJSON = `{"domain":"api","descriptors":[{"entries":[{"key":"account","value":"acme"}]}]}`

	httpRules = `domain: api
descriptors:
- {key: monitor, rate_limit: {unlimited: true}}
- {key: trial, metadata: {tier: "o\"p\ts é", all: [1.5, 0, null, false, "", {}, [], {a: b}]}, shadow_mode: true, rate_limit: {unit: year, requests_per_unit: 0}}
- {key: remote_address, rate_limit: {name: by-address, unit: minute, requests_per_unit: 12}}
- {key: auth, value: failed, descriptors: [{key: remote_address, rate_limit: {unit: minute, requests_per_unit: 2}}]}`
)

func startWithKeys(t *testing.T) *service {
	s := start(t)
	s.SetRules(t, httpRules)
	s.AddKey("secret", "acme")
	s.AddKey("other", "globex")
	s.AddKey("stopped", "initech")
	s.EditGrant("initech", func(g *tiers.Grant) { g.Suspended = true })
	return s
}

func TestJSONAnswersAsGRPCDoes(t *testing.T) {
	overHTTP, overGRPC := startWithKeys(t), startWithKeys(t)
	for _, c := range []struct {
		status      int
		descriptors string
	}{
		{200, `{"entries":[{"key":"account","value":"acme"}]},{"entries":[{"key":"unknown"}]}`},
		{200, `{"entries":[{"key":"rlsd.key","value":"API secret"}],"hits_addend":"8"}`},
		{429, `{"entries":[{"key":"account","value":"acme"}]},{"entries":[{"key":"monitor"}]}`},
		{200, `{"entries":[{"key":"account","value":"acme"}],"hitsAddend":5,"isNegativeHits":true}`},
		{200, `{"entries":[{"key":"trial"}]},{"entries":[{"key":"remote_address","value":"é<"}]}`},
		{429, `{"entries":[{"key":"x"}],"limit":{"requests_per_unit":1,"unit":"HOUR","unit_multiplier":6}}`},
		{429, `{"entries":[{"key":"x"}],"limit":{"requests_per_unit":0,"unit":"SECOND"}}`},
		{401, `{"entries":[{"key":"rlsd.key","value":"guess"}]}`},
		{403, `{"entries":[{"key":"account","value":"initech"}]}`},
	} {
		body := `{"domain":"api","hits_addend":2,"descriptors":[` + c.descriptors + `]}`
		var request rlsv3.RateLimitRequest
		require.NoError(t, protojson.Unmarshal([]byte(body), &request))
		want, err := rlsv3.NewRateLimitServiceClient(overGRPC.conn).ShouldRateLimit(metadata.AppendToOutgoingContext(t.Context(), "x-request-id", "r1"), &request)
		require.NoError(t, err)
		response := overHTTP.request("POST /json", body, "X-Request-Id", "r1")
		require.Equal(t, c.status, response.Code, body)
		require.Equal(t, "application/json", response.Header().Get("Content-Type"))
		require.JSONEq(t, protojson.Format(want), response.Body.String(), body)
	}
}

func TestJSONRefusesBadInputWithTheCause(t *testing.T) {
	s := start(t)
	for cause, body := range map[string]string{
		"not a RateLimitRequest": "", "unknown field": `{"domian":"api"}`, "no descriptors": `{"domain":"api"}`,
		"at most 512 KiB": acmeJSON + strings.Repeat(" ", MaxRequestBytes),
	} {
		response := s.request("POST /json", body)
		require.Equal(t, http.StatusBadRequest, response.Code)
		require.Contains(t, response.Body.String(), cause)
	}
	require.Equal(t, http.StatusMethodNotAllowed, s.request("GET /json", "").Code)
	require.Equal(t, http.StatusForbidden, s.request("POST /json", acmeJSON, "Sec-Fetch-Site", "cross-site").Code)
	require.Zero(t, s.Used("acme"))
}

func TestAuthChecksTheKeyAndMetersIt(t *testing.T) {
	s := startWithKeys(t)
	response := s.request("DELETE /auth?hits_addend=0", "a body", "Authorization", "Bearer secret")
	require.Equal(t, http.StatusOK, response.Code)
	require.Equal(t, "acme", response.Header().Get("X-Account-Id"))
	require.Equal(t, `"minute";r=9;t=60`, response.Header().Get("RateLimit"))
	require.Len(t, response.Header().Get("X-Request-Id"), 36)
	for range 9 {
		require.Equal(t, http.StatusOK, s.request("GET /auth/nginx", "", "X-Api-Key", "secret").Code)
	}

	s.At(30)
	const documented = `{"error":{"code":"RATE_LIMITED","message":"Too many requests. Slow down.","retry_after_seconds":30,` +
		`"correlation_id":"r1","doc_url":"https://listingsapi.com/docs/error-codes#rate_limited"}}`
	response = s.request("GET /auth", "", "X-Api-Key", "secret", "X-Request-Id", "r1")
	require.Equal(t, []any{429, documented, "30", ""}, []any{response.Code, response.Body.String(), response.Header().Get("Retry-After"), response.Header().Get("X-Account-Id")})
	response = s.request("GET /auth/nginx", "", "X-Api-Key", "secret", "X-Request-Id", "r1")
	require.Equal(t, []any{403, "429", documented}, []any{response.Code, response.Header().Get("X-Rlsd-Status"), response.Header().Get("X-Rlsd-Error")})

	require.Equal(t, http.StatusUnauthorized, s.request("GET /auth", "").Code)
	response = s.request("GET /auth", "", "X-Api-Key", "stopped")
	require.Equal(t, []any{403, ""}, []any{response.Code, response.Header().Get("Retry-After")})
	require.Contains(t, response.Body.String(), "ACCOUNT_SUSPENDED")

	s.SetSettings(func(settings *tiers.Settings) { settings.Shadow = true })
	require.Equal(t, "true", s.request("GET /auth", "", "X-Api-Key", "secret").Header().Get("X-Rlsd-Shadow-Denied"))
	require.Empty(t, s.Logs())
}

func TestRulesSeeTheAddressThatTheProxyWrote(t *testing.T) {
	s := startWithKeys(t)
	status := func(path, key, forwardedFor string) int {
		return s.request("GET "+path, "", "X-Api-Key", key, "X-Forwarded-For", "made-up", "X-Forwarded-For", forwardedFor).Code
	}
	require.Equal(t, []int{401, 401, 429, 429, 401}, []int{
		status("/auth", "guess", "a"), status("/quota", "guess", "1, a"), status("/auth", "guess", "2,a"), status("/quota", "guess", "a"), status("/auth", "guess", "a, b"),
	})
	for range 6 {
		require.Equal(t, []int{200, 200}, []int{status("/auth", "secret", "a"), status("/auth", "other", "a")})
	}
	require.Equal(t, []int{429, 200}, []int{status("/auth", "secret", "a"), status("/auth", "secret", "b")})
}

func TestQuotaShowsEveryWindowAtNoCost(t *testing.T) {
	s := startWithKeys(t)
	s.SetLimits("acme", quota.RequestLimits(1, 600, quota.Unlimited))
	s.request("GET /auth", "", "X-Api-Key", "secret")
	s.At(10)
	for range 2 {
		response := s.request("GET /quota", "", "Authorization", "API secret")
		require.Equal(t, http.StatusOK, response.Code)
		require.Equal(t, "no-store", response.Header().Get("Cache-Control"))
		require.JSONEq(t, `{"account":"acme","plan":"launch","windows":[
			{"window":"second","limit":null,"used":0,"remaining":null,"reset_seconds":1},
			{"window":"minute","limit":1,"used":1,"remaining":0,"reset_seconds":50},
			{"window":"hour","limit":600,"used":1,"remaining":599,"reset_seconds":3590},
			{"window":"day","limit":null,"used":1,"remaining":null,"reset_seconds":86390},
			{"window":"month","limit":null,"used":1,"remaining":null,"reset_seconds":2678390}]}`, response.Body.String())
	}
	require.Equal(t, http.StatusForbidden, s.request("GET /quota", "", "X-Api-Key", "stopped").Code)
}

func BenchmarkHTTP(b *testing.B) {
	s := start(b)
	s.SetLimits("acme", quota.RequestLimits(math.MaxUint32, math.MaxUint32, math.MaxUint32))
	s.AddKey("secret", "acme")
	for _, line := range []string{"POST /json", "GET /auth"} {
		b.Run(line, func(b *testing.B) {
			for b.Loop() {
				require.Equal(b, http.StatusOK, s.request(line, acmeJSON, "X-Api-Key", "secret").Code)
			}
		})
	}
}
