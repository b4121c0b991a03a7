package server

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/metadata"

	"example.com/rlsd/cluster"
	"example.com/rlsd/internal/meter"
)

type errorBody struct {
	Code          string `json:"code"`
	CorrelationID string `json:"correlation_id"`
}

func parseError(t *testing.T, body []byte) errorBody {
	var envelope struct{ Error errorBody }
	require.NoError(t, json.Unmarshal(body, &envelope))
	return envelope.Error
}

func denialBody(t *testing.T, response *rlsv3.RateLimitResponse) errorBody {
	return parseError(t, response.RawBody)
}

func TestADenialCarriesTheDocumentedError(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.call(t, costing("acme", 10))
	s.at(30)
	response := s.call(t, entries("account", "acme", "request_id", "9f2c1e64-2b1a-4b0e-9f1a-2c7d5e8a1b3c"))
	require.NoError(t, response.ValidateAll())
	require.Equal(t, `{"error":{"code":"RATE_LIMITED","message":"Too many requests. Slow down.","retry_after_seconds":30,`+
		`"correlation_id":"9f2c1e64-2b1a-4b0e-9f1a-2c7d5e8a1b3c","doc_url":"https://listingsapi.com/docs/error-codes#rate_limited"}}`,
		string(response.RawBody))
	require.Equal(t, "application/json", headers(response)["content-type"])
	require.Equal(t, "30", headers(response)["retry-after"])
	require.Equal(t, `"minute";r=0;t=30`, headers(response)["RateLimit"])
	require.Equal(t, map[string]any{"retry_after_seconds": 30.0, "window": "minute", "account": "acme", "plan": "launch"}, response.DynamicMetadata.AsMap())
}

func TestCorrelationID(t *testing.T) {
	t.Parallel()
	s := start(t)
	idFor := func(header, entry string) string {
		ctx := metadata.AppendToOutgoingContext(s.ctx, "x-request-id", header)
		response, err := s.send(ctx, request(costing("acme", 11), entries("request_id", entry)))
		require.NoError(t, err)
		return denialBody(t, response).CorrelationID
	}
	require.Equal(t, "from-metadata", idFor("from-metadata", "from-entry"))
	require.Equal(t, "\"},\n<\\é", idFor("", "\"},\n<\\é"))
	require.Equal(t, strings.Repeat("x", 128), idFor(strings.Repeat("x", 128), ""))
	require.NoError(t, uuid.Validate(idFor(strings.Repeat("x", 129), "")))
	require.NoError(t, uuid.Validate(idFor("", "")))
	require.NotEqual(t, idFor("", ""), idFor("", ""))
}

func TestQuotaHeaders(t *testing.T) {
	t.Parallel()
	unix := func(second int64) string { return strconv.FormatInt(midnight+second, 10) }
	for style, want := range map[HeaderStyle]map[string]string{
		NoHeaders: {},
		IETF: {
			"RateLimit-Policy": `"minute";q=10;w=60, "hour";q=600;w=3600, "day";q=7200;w=86400`,
			"RateLimit":        `"minute";r=3;t=17`,
		},
		XRateLimit: {
			"X-RateLimit-Limit": "10", "X-RateLimit-Remaining": "3", "X-RateLimit-Reset": unix(60),
			"X-RateLimit-Minute-Limit": "10", "X-RateLimit-Minute-Remaining": "3", "X-RateLimit-Minute-Reset": unix(60),
			"X-RateLimit-Hour-Limit": "600", "X-RateLimit-Hour-Remaining": "593", "X-RateLimit-Hour-Reset": unix(3600),
			"X-RateLimit-Day-Limit": "7200", "X-RateLimit-Day-Remaining": "7193", "X-RateLimit-Day-Reset": unix(86400),
		},
	} {
		s := start(t, func(c *Config, _ *cluster.Config) { c.Headers = style })
		s.call(t, costing("acme", 6))
		s.at(43)
		response := s.call(t, account("acme"))
		require.Equal(t, want, headers(response))
		require.Empty(t, response.RawBody)
	}
}

func TestAnUnlimitedWindowIsLeftOutOfTheHeaders(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.contract(t, "acme", meter.LimitsOf(meter.Unlimited, meter.MaxLimit, meter.Unlimited))
	response := s.call(t, account("acme"))
	require.Equal(t, map[string]string{"RateLimit-Policy": `"hour";q=4294967295;w=3600`, "RateLimit": `"hour";r=4294967294;t=3600`}, headers(response))
	require.EqualValues(t, meter.MaxLimit, response.Statuses[0].CurrentLimit.RequestsPerUnit)
}
