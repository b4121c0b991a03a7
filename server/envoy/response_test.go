package envoy

import (
	"math"
	"strconv"
	"strings"
	"testing"

	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/answer"
	"example.com/rlsd/test/limitertest"
	"example.com/rlsd/tiers"
)

const docs = "https://listingsapi.com/docs/error-codes#"

func requireStatuses(t *testing.T, want string, response *rlsv3.RateLimitResponse) {
	require.JSONEq(t, `{"statuses":`+want+`}`, protojson.Format(&rlsv3.RateLimitResponse{Statuses: response.Statuses}))
}

func TestADenialCarriesTheDocumentedError(t *testing.T) {
	s := start(t)
	s.call(costing("acme", 10))
	s.At(30)
	response := s.call(entries("account", "acme", "request_id", "9f2c1e64-2b1a-4b0e-9f1a-2c7d5e8a1b3c"))
	require.Equal(t, `{"error":{"code":"RATE_LIMITED","message":"Too many requests. Slow down.","retry_after_seconds":30,`+
		`"correlation_id":"9f2c1e64-2b1a-4b0e-9f1a-2c7d5e8a1b3c","doc_url":"https://listingsapi.com/docs/error-codes#rate_limited"}}`,
		string(response.RawBody))
	require.Equal(t, "application/json", headers(response)["content-type"])
	require.Equal(t, "30", headers(response)["retry-after"])
	require.Equal(t, `"minute";r=0;t=30`, headers(response)["RateLimit"])
	require.Equal(t, map[string]any{
		"retry_after_seconds": 30.0, "meter": "requests", "window": "minute", "account": "acme", "plan": "launch",
		"code": "RATE_LIMITED", "message": "Too many requests. Slow down.", "doc_url": docs + "rate_limited",
	}, response.DynamicMetadata.AsMap())
}

func TestOneCallChecksTheKeyAndMetersIt(t *testing.T) {
	s := start(t).with("x-request-id", "r1", stageHeader, "0 -")
	s.AddKey("secret", "acme")
	response := s.call(entries("rlsd.key", "Bearer secret"))
	require.Equal(t, ok, response.OverallCode)
	require.Len(t, response.RequestHeadersToAdd, 1)
	require.Equal(t, []string{"x-account-id", "acme"}, []string{response.RequestHeadersToAdd[0].Key, response.RequestHeadersToAdd[0].Value})
	require.Nil(t, response.DynamicMetadata)

	response = s.call(entries("rlsd.key", "Bearer guess"))
	require.Equal(t, overLimit, response.OverallCode)
	require.Equal(t, `{"error":{"code":"UNAUTHORIZED","message":"Send a valid API key as 'Authorization: API <key>'.","correlation_id":"r1","doc_url":"`+docs+`unauthorized"}}`, string(response.RawBody))
	require.Equal(t, map[string]string{"content-type": "application/json", "www-authenticate": "Bearer"}, headers(response))
	require.Subset(t, response.DynamicMetadata.AsMap(), map[string]any{"code": "UNAUTHORIZED"})
	require.Empty(t, response.RequestHeadersToAdd)

	s.EditGrant("acme", func(g *tiers.Grant) { g.Suspended = true })
	response = s.call(entries("rlsd.key", "Bearer secret"))
	require.Equal(t, overLimit, response.OverallCode)
	require.Equal(t, "ACCOUNT_SUSPENDED", parseError(t, response.RawBody).Code)
	require.NotContains(t, string(response.RawBody), "retry_after")
	require.Equal(t, map[string]string{"content-type": "application/json"}, headers(response))
	require.Subset(t, response.DynamicMetadata.AsMap(), map[string]any{"code": "ACCOUNT_SUSPENDED", "account": "acme"})
	require.Empty(t, response.RequestHeadersToAdd)
	require.Equal(t, 1, s.Used("acme"))
}

func TestOnlyAMarkedFirstCallWithAnAccountGetsItAsMetadata(t *testing.T) {
	s := start(t)
	require.Equal(t, map[string]any{"account": "acme"}, s.with(stageHeader, "0 -").call(account("acme")).DynamicMetadata.AsMap())
	require.Nil(t, s.with(stageHeader, "0 -").call(entries("path", "/")).DynamicMetadata)
	require.Nil(t, s.with(stageHeader, "200 -").call(account("acme")).DynamicMetadata)
	require.Nil(t, s.call(account("acme")).DynamicMetadata)
}

func TestAShadowDenialIsMarkedAndOtherwiseLooksAllowed(t *testing.T) {
	s := start(t)
	s.SetSettings(func(settings *tiers.Settings) { settings.Shadow = true })
	response := s.call(costing("acme", 11))
	require.Equal(t, []rlsv3.RateLimitResponse_Code{ok, ok}, []rlsv3.RateLimitResponse_Code{response.OverallCode, response.Statuses[0].Code})
	require.Equal(t, map[string]any{"shadow_denied": true, "meter": "requests", "window": "minute", "account": "acme", "plan": "launch"}, response.DynamicMetadata.AsMap())
	require.Empty(t, response.RawBody)
	require.NotContains(t, headers(response), "retry-after")
	require.NotContains(t, headers(response), "content-type")
}

func TestErrorsFollowTheSettings(t *testing.T) {
	s := start(t)
	s.SetSettings(func(settings *tiers.Settings) {
		settings.Message, settings.DocURL = `"Später" <b>\`, "https://example.com/errors?a=1&b=2"
	})
	response := s.call(costing("acme", 11))
	require.Equal(t, `"Später" <b>\`, parseError(t, response.RawBody).Message)
	require.Subset(t, response.DynamicMetadata.AsMap(), map[string]any{"message": `"Später" <b>\`, "doc_url": "https://example.com/errors?a=1&b=2#rate_limited"})
	s.SetSettings(func(settings *tiers.Settings) { settings.DocURL = "https://example.com/docs#errors" })
	require.Equal(t, "https://example.com/docs#errors", parseError(t, s.call(entries("rlsd.key", "-")).RawBody).DocURL)
}

func TestCorrelationID(t *testing.T) {
	s := start(t)
	idFor := func(header, entry string) string {
		return parseError(t, s.with("x-request-id", header).call(costing("acme", 11), entries("request_id", entry)).RawBody).CorrelationID
	}
	require.Equal(t, "from-metadata", idFor("from-metadata", "from-entry"))
	require.Equal(t, "\"},\n<\\é", idFor("", "\"},\n<\\é"))
	require.Equal(t, strings.Repeat("x", 128), idFor(strings.Repeat("x", 128), ""))
	require.NoError(t, uuid.Validate(idFor(strings.Repeat("x", 129), "")))
	require.NoError(t, uuid.Validate(idFor("", "")))
	require.NotEqual(t, idFor("", ""), idFor("", ""))
}

func TestEachDescriptorGetsTheStatusOfItsBindingWindow(t *testing.T) {
	s := start(t)
	s.At(100)
	s.SetLimits("hourly", quota.RequestLimits(50, 5, 50))
	s.SetLimits("daily", quota.RequestLimits(50, 50, 3))
	s.SetLimits("free", nil)
	response := s.call(account("hourly"), entries("path", "/"), account("acme"), account("daily"), account("free"))
	requireStatuses(t, `[
		{"code":"OK","currentLimit":{"name":"hour","requestsPerUnit":5,"unit":"HOUR"},"limitRemaining":4,"durationUntilReset":"3500s"},
		{"code":"OK"},
		{"code":"OK","currentLimit":{"name":"minute","requestsPerUnit":10,"unit":"MINUTE"},"limitRemaining":9,"durationUntilReset":"60s"},
		{"code":"OK","currentLimit":{"name":"day","requestsPerUnit":3,"unit":"DAY"},"limitRemaining":2,"durationUntilReset":"86300s"},
		{"code":"OK"}]`, response)
	require.Equal(t, `"day";r=2;t=86300`, headers(response)["RateLimit"])
}

func TestARuleAnswersAsEnvoyExpects(t *testing.T) {
	s := start(t)
	s.SetRules(t, `domain: api
descriptors:
- {key: login, rate_limit: {name: logins, unit: week, requests_per_unit: 1}}
- {key: monitor, rate_limit: {unlimited: true}}
- {key: tagged, metadata: {tier: {name: ops}}, rate_limit: {unit: day, requests_per_unit: 9}}`)
	own := entries("other", "1")
	own.Limit = &ratelimitv3.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: 7, Unit: typev3.RateLimitUnit_MINUTE, UnitMultiplier: wrapperspb.UInt32(5)}
	require.Empty(t, s.call(entries("login", "a")).ResponseHeadersToAdd)

	response := s.call(entries("login", "a"), entries("monitor", "1"), own)
	requireStatuses(t, `[
		{"code":"OVER_LIMIT","currentLimit":{"name":"logins","requestsPerUnit":1,"unit":"WEEK"},"durationUntilReset":"518400s"},
		{"code":"OK","limitRemaining":4294967295},
		{"code":"OK","currentLimit":{"requestsPerUnit":7,"unit":"MINUTE","unitMultiplier":5},"limitRemaining":7,"durationUntilReset":"300s"}]`, response)
	require.Equal(t, map[string]string{
		"RateLimit-Policy": `"week";q=1;w=604800`, "RateLimit": `"week";r=0;t=518400`, "retry-after": "518400", "content-type": "application/json",
	}, headers(response))
	require.Subset(t, response.DynamicMetadata.AsMap(), map[string]any{"rule": "logins", "window": "week"})
	require.Equal(t, map[string]any{"metadata": map[string]any{"tier": map[string]any{"name": "ops"}}}, s.call(entries("tagged", "1")).DynamicMetadata.AsMap())
}

func TestQuotaHeaders(t *testing.T) {
	unix := func(second int64) string { return strconv.FormatInt(limitertest.Midnight+second, 10) }
	for style, want := range map[answer.HeaderStyle]map[string]string{
		answer.NoHeaders: {},
		answer.IETF: {
			"RateLimit-Policy": `"minute";q=10;w=60, "hour";q=600;w=3600, "day";q=7200;w=86400`,
			"RateLimit":        `"minute";r=3;t=17`,
		},
		answer.XRateLimit: {
			"X-RateLimit-Limit": "10", "X-RateLimit-Remaining": "3", "X-RateLimit-Reset": unix(60),
			"X-RateLimit-Minute-Limit": "10", "X-RateLimit-Minute-Remaining": "3", "X-RateLimit-Minute-Reset": unix(60),
			"X-RateLimit-Hour-Limit": "600", "X-RateLimit-Hour-Remaining": "593", "X-RateLimit-Hour-Reset": unix(3600),
			"X-RateLimit-Day-Limit": "7200", "X-RateLimit-Day-Remaining": "7193", "X-RateLimit-Day-Reset": unix(86400),
		},
	} {
		s := startWith(t, style)
		s.call(costing("acme", 6))
		s.At(43)
		response := s.call(account("acme"))
		require.Equal(t, want, headers(response))
		require.Empty(t, response.RawBody)
	}
}

func TestHeadersHaveTheWindowsThatAreLimited(t *testing.T) {
	limits := quota.RequestLimits(quota.Unlimited, math.MaxUint32, quota.Unlimited).With(
		quota.Limit{Meter: quota.Requests, Window: quota.Second, Amount: 9}, quota.Limit{Meter: quota.Requests, Window: quota.Month, Amount: 5})
	s := start(t)
	s.SetLimits("acme", limits)
	require.Equal(t, map[string]string{
		"RateLimit-Policy": `"second";q=9;w=1, "hour";q=4294967295;w=3600, "month";q=5;w=2678400`, "RateLimit": `"month";r=4;t=2678400`,
	}, headers(s.call(account("acme"))))
	s.At(31 * 86400)
	require.Contains(t, headers(s.call(account("acme")))["RateLimit-Policy"], `"month";q=5;w=2419200`)
	require.Contains(t, headers(s.call(account("other")))["RateLimit-Policy"], `"minute";q=10`)

	s = startWith(t, answer.XRateLimit)
	s.SetLimits("acme", limits)
	got := headers(s.call(account("acme")))
	require.Len(t, got, 9)
	require.Subset(t, got, map[string]string{"X-RateLimit-Second-Remaining": "8", "X-RateLimit-Hour-Limit": "4294967295", "X-RateLimit-Month-Limit": "5"})
}

func TestEnvoyIsGivenNothingWithWhichToRepeatOurHeaders(t *testing.T) {
	s := startWith(t, answer.XRateLimit)
	require.NotNil(t, s.call(account("acme")).Statuses[0].CurrentLimit)
	require.Nil(t, s.with("x-envoy-internal", "true").call(account("acme")).Statuses[0].CurrentLimit)
	require.NotNil(t, start(t).with("x-envoy-internal", "true").call(account("acme")).Statuses[0].CurrentLimit)
}

func TestHeadersNameTheirMeterAndLargeAmountsSaturate(t *testing.T) {
	answerIn := func(style answer.HeaderStyle) *rlsv3.RateLimitResponse {
		s := startWith(t, style)
		s.SetLimits("acme", quota.NewLimits(
			quota.Limit{Meter: quota.Requests, Window: quota.Concurrent, Amount: 4},
			quota.Limit{Meter: "micro_dollars", Window: quota.Year, Amount: quota.MaxAmount}))
		s.AddKey("secret", "acme", quota.Limit{Meter: quota.Requests, Window: quota.Day, Amount: 100})
		return s.call(entries("rlsd.key", "secret", "rlsd.reports_end", "true"), entries("rlsd.meter", "micro_dollars"))
	}
	response := answerIn(answer.IETF)
	requireStatuses(t, `[
		{"code":"OK","currentLimit":{"name":"concurrent","requestsPerUnit":4},"limitRemaining":3,"durationUntilReset":"1s"},
		{"code":"OK","currentLimit":{"name":"micro_dollars/year","requestsPerUnit":4294967295,"unit":"YEAR"},"limitRemaining":4294967295,"durationUntilReset":"31536000s"}]`, response)
	require.Equal(t, map[string]string{
		"RateLimit-Policy": `"concurrent";q=4;qu="concurrent-requests", "key:day";q=100;w=86400, "micro_dollars/year";q=999999999999999;w=31536000`,
		"RateLimit":        `"concurrent";r=3;t=1, "key:day";r=99;t=86400, "micro_dollars/year";r=999999999999999;t=31536000`,
	}, headers(response))
	require.Subset(t, headers(answerIn(answer.XRateLimit)), map[string]string{
		"X-RateLimit-Concurrent-Remaining": "3", "X-RateLimit-Key-Day-Limit": "100", "X-RateLimit-Micro_dollars-Year-Limit": "9007199254740991",
	})
}
