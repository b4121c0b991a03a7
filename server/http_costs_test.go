package server

import (
	"net/http"
	"net/http/httptest"
	"testing"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"example.com/rlsd/client"
	"example.com/rlsd/internal/quota"
)

func startWithEndpoints(t *testing.T, token string) *service {
	s := prepare(t, token)
	s.Start()
	s.SetRules(t, `domain: api
descriptors:
- {key: rlsd.endpoint, value: POST /chat, reserve: {tokens: 200}}
- {key: rlsd.endpoint, value: POST /login, descriptors: [{key: remote_address, rate_limit: {unit: minute, requests_per_unit: 1}}]}`)
	s.AddKey("secret", "acme", quota.Limit{Meter: "tokens", Window: quota.Day, Amount: 5000})
	s.SetLimits("acme", quota.NewLimits(
		quota.Limit{Meter: quota.Requests, Window: quota.Concurrent, Amount: 1},
		quota.Limit{Meter: "tokens", Window: quota.Month, Amount: 500, Overage: 100}))
	return s
}

func TestBehindAProxyTheAPIReportsTheCostAndNoSlotIsTaken(t *testing.T) {
	s := startWithEndpoints(t, "token")
	ask := func(line string) *httptest.ResponseRecorder {
		return s.request(line, "", TokenHeader, "token", "X-Api-Key", "secret", "X-Forwarded-Method", "POST", "X-Forwarded-Uri", "/chat?q=1")
	}
	first, second := ask("GET /auth"), ask("GET /auth/nginx")
	require.Equal(t, []int{200, 200}, []int{first.Code, second.Code})
	require.Equal(t, `"tokens/month";r=200;t=2678400, "key:tokens/day";r=4600;t=86400`, second.Header().Get("RateLimit"))

	rlsd := httptest.NewServer(s.http)
	defer rlsd.Close()
	reporter, ticket := client.Reporter{URL: rlsd.URL}, first.Header().Get(client.TicketHeader)
	require.ErrorContains(t, reporter.Report(t.Context(), ticket, client.Cost{"tokens": 1}), "401")
	reporter.Token = "token"
	require.ErrorContains(t, reporter.Report(t.Context(), ticket, client.Cost{"tokens": -1}), "is not a cost")
	require.ErrorContains(t, reporter.Report(t.Context(), "forged", client.Cost{"tokens": 1}), "not one that this cluster gave out")
	require.NoError(t, reporter.Report(t.Context(), ticket, client.Cost{"tokens": 20}))
	require.NoError(t, reporter.Report(t.Context(), ticket, client.Cost{"tokens": 1}))
	require.Equal(t, http.StatusBadRequest, s.request("POST /cost", "tokens=1", TokenHeader, "token").Code)
	require.Equal(t, http.StatusNoContent,
		s.request("POST /cost", "", TokenHeader, "token", client.TicketHeader, second.Header().Get(client.TicketHeader), client.CostHeader, "tokens=500").Code)

	quotas := ask("GET /quota").Body.String()
	require.Contains(t, quotas, `{"window":"concurrent","limit":1,"used":0,"remaining":1,`)
	require.Contains(t, quotas, `"meters":{"tokens":[{"window":"month","limit":600,"included":500,"used":520,"remaining":80,"reset_seconds":2678400}]}`)
	require.Contains(t, quotas, `"key":{"tokens":[{"window":"day","limit":5000,"used":520,"remaining":4480,"reset_seconds":86400}]}`)
	require.Equal(t, http.StatusTooManyRequests, ask("GET /auth").Code)
}

func TestQuotaShowsAMeterThatIsUsedWithNoLimit(t *testing.T) {
	s := startWithEndpoints(t, "")
	s.SetLimits("acme", nil)
	s.SetLimits("globex", quota.NewLimits(quota.Limit{Meter: "cents", Window: quota.Day, Amount: 1}, quota.Limit{Meter: "private", Window: quota.Day, Amount: 1}))
	ticket := s.request("GET /auth", "", "X-Api-Key", "secret", "X-Forwarded-Method", "POST", "X-Forwarded-Uri", "/chat").Header().Get(client.TicketHeader)
	s.request("POST /cost", "", client.TicketHeader, ticket, client.CostHeader, "tokens=70", client.CostHeader, "cents=6")
	require.Contains(t, s.request("GET /quota", "", "X-Api-Key", "secret").Body.String(), `"meters":{`+
		`"cents":[{"window":"month","limit":null,"used":6,"remaining":null,"reset_seconds":2678400}],`+
		`"tokens":[{"window":"month","limit":null,"used":70,"remaining":null,"reset_seconds":2678400}]}`)
}

func TestAPublicRouteIsLimitedWithNoKey(t *testing.T) {
	s := startWithEndpoints(t, "")
	login := func(path, address, method string) *httptest.ResponseRecorder {
		return s.request("GET "+path, "", "X-Api-Key", "secret", "X-Forwarded-For", address,
			"X-Forwarded-Method", "GET", "X-HTTP-Method-Override", method, "X-Forwarded-Uri", "/login")
	}
	passed := login("/auth/public", "203.0.113.7", "POST")
	require.Equal(t, []any{200, ""}, []any{passed.Code, passed.Header().Get("X-Account-Id")})
	require.Equal(t, http.StatusTooManyRequests, login("/auth/public", "::ffff:203.0.113.7", "post").Code)
	require.Equal(t, "429", login("/auth/nginx/public", "203.0.113.7", "POST").Header().Get("X-Rlsd-Status"))
	require.Equal(t, []int{200, 200}, []int{login("/auth/public", "203.0.113.8", "POST").Code, login("/auth/public", "203.0.113.7", "GET").Code})
	require.Zero(t, s.Used("acme"))
}

func TestACallerOverJSONHoldsAndReleases(t *testing.T) {
	s := startWithEndpoints(t, "")
	call := func(id, entries string) (status int, response *rlsv3.RateLimitResponse) {
		answered := s.request("POST /json", `{"domain":"api","descriptors":[{"entries":[`+entries+`]}]}`, "Idempotency-Key", id)
		response = &rlsv3.RateLimitResponse{}
		require.NoError(t, protojson.Unmarshal(answered.Body.Bytes(), response))
		return answered.Code, response
	}
	const first = `{"key":"account","value":"acme"},{"key":"rlsd.reports_end","value":"true"}`
	call("1", first)
	status, response := call("1", first)
	ticket := response.GetDynamicMetadata().GetFields()["ticket"].GetStringValue()
	require.Equal(t, []any{200, "x-rlsd-ticket", ticket}, []any{status, response.RequestHeadersToAdd[0].Key, response.RequestHeadersToAdd[0].Value})

	status, response = call("2", first)
	require.Equal(t, http.StatusTooManyRequests, status)
	require.Subset(t, response.DynamicMetadata.AsMap(), map[string]any{"meter": "requests", "window": "concurrent", "retry_after_seconds": 1.0})
	call("", `{"key":"rlsd.ticket","value":"`+ticket+`"}`)
	status, _ = call("2", first)
	require.Equal(t, http.StatusOK, status)
}
