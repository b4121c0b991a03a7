// Package envoy_test drives rlsd through a real Envoy, with a real upstream.
package envoy_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"example.com/rlsd/deploy/envoy"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/test/harness"
)

// backend is what stands behind a gateway.
type backend struct {
	*harness.Rlsd
	upstream *harness.Upstream
}

func startBackend(t *testing.T, flags ...string) backend {
	return backend{harness.StartRlsd(t, harness.RlsdOptions{Flags: flags}), harness.StartUpstream(t)}
}

func (b backend) config(t *testing.T, variant envoy.Variant) envoy.Config {
	config := harness.EnvoyConfig(t, b.upstream, b.Rlsd)
	config.Variant = variant
	return config
}

func (b backend) gateway(t *testing.T, variant envoy.Variant) *harness.Envoy {
	return harness.StartPatientEnvoy(t, b.config(t, variant))
}

// skipBeforeEnvoy is for what the manual says needs that version.
func skipBeforeEnvoy(t *testing.T, version string) {
	if !harness.EnvoyIsAtLeast(t, version) {
		t.Skip("this needs Envoy " + version)
	}
}

// withRoutes puts routes, given with no indentation, before the shipped one.
func withRoutes(routes string) [2]string {
	const margin, last = "              ", "- match: { prefix: / }\n"
	return [2]string{last, strings.ReplaceAll(strings.TrimSpace(routes), "\n", "\n"+margin) + "\n" + margin + last}
}

// send makes a request with the headers, given as names and values in turn.
func send(t *testing.T, gateway *harness.Envoy, method, path string, headers ...string) harness.Response {
	t.Helper()
	request := gateway.NewRequest(t, method, path, "", nil)
	for header := range slices.Chunk(headers, 2) {
		request.Header.Add(header[0], header[1])
	}
	return harness.Do(t, request)
}

// statuses makes requests, and returns the status of each.
func statuses(t *testing.T, gateway *harness.Envoy, path, key string, requests int) (all []int) {
	t.Helper()
	for range requests {
		all = append(all, gateway.Get(t, path, key).Status)
	}
	return all
}

// usedThisMinute holds across an hour's end, unlike the other two windows.
func (b backend) usedThisMinute(t *testing.T, account string) int {
	t.Helper()
	usage, err := b.Admin().GetUsage(t.Context(), &adminv1.GetUsageRequest{Account: account})
	require.NoError(t, err)
	return int(usage.GetUsage().GetUsed().GetMinute())
}

// admitted makes requests, each of which must get 200 or 429, and counts the former.
func admitted(t *testing.T, gateway *harness.Envoy, key string, requests int) (passed int) {
	t.Helper()
	for range requests {
		if response := gateway.Get(t, "/listings", key); response.Status == http.StatusOK {
			passed++
		} else {
			require.Equal(t, http.StatusTooManyRequests, response.Status, response.Body)
		}
	}
	return passed
}

// seenByUpstream returns what the upstream saw of a request that passed.
func seenByUpstream(t *testing.T, response harness.Response) (echo harness.Echo) {
	t.Helper()
	require.Equal(t, http.StatusOK, response.Status, response.Body)
	require.NoError(t, json.Unmarshal([]byte(response.Body), &echo))
	return echo
}

// requireEnvelope checks what all errors share, and returns the fields under "error".
func requireEnvelope(t *testing.T, response harness.Response, status int) map[string]any {
	t.Helper()
	require.Equal(t, status, response.Status, response.Body)
	require.Equal(t, []string{"application/json"}, response.Header.Values("Content-Type"))
	var body map[string]map[string]any
	require.NoError(t, json.Unmarshal([]byte(response.Body), &body), response.Body)
	require.Len(t, body, 1)
	id := response.Header.Get("X-Request-Id")
	require.NoError(t, uuid.Validate(id))
	require.Equal(t, id, body["error"]["correlation_id"])
	return body["error"]
}

func requireError(t *testing.T, response harness.Response, status int, code, anchor string) {
	t.Helper()
	fields := requireEnvelope(t, response, status)
	require.Len(t, fields, 4)
	require.Equal(t, code, fields["code"])
	require.NotEmpty(t, fields["message"])
	require.Equal(t, "https://listingsapi.com/docs/error-codes#"+anchor, fields["doc_url"])
}

func requireUnauthorized(t *testing.T, response harness.Response) {
	t.Helper()
	requireError(t, response, http.StatusUnauthorized, "UNAUTHORIZED", "unauthorized")
}

func requireNotApproved(t *testing.T, response harness.Response) {
	t.Helper()
	requireError(t, response, http.StatusForbidden, "FORBIDDEN", "forbidden")
}

func requireUnavailable(t *testing.T, response harness.Response) {
	t.Helper()
	requireError(t, response, http.StatusServiceUnavailable, "SERVICE_UNAVAILABLE", "service_unavailable")
}

// requireDenial checks for the published 429 of a spent minute, and its line in the access log.
func requireDenial(t *testing.T, gateway *harness.Envoy, response harness.Response, account, plan string) {
	t.Helper()
	fields := requireEnvelope(t, response, http.StatusTooManyRequests)
	require.Len(t, response.Header.Values("Retry-After"), 1)
	wait, err := strconv.Atoi(response.Header.Get("Retry-After"))
	require.NoError(t, err)
	require.True(t, 1 <= wait && wait <= 60, wait)
	id := response.Header.Get("X-Request-Id")
	require.Equal(t, map[string]any{
		"code":                "RATE_LIMITED",
		"message":             "Too many requests. Slow down.",
		"retry_after_seconds": float64(wait),
		"correlation_id":      id,
		"doc_url":             "https://listingsapi.com/docs/error-codes#rate_limited",
	}, fields)
	require.Subset(t, gateway.AccessLog(t, id), map[string]any{
		"status": float64(http.StatusTooManyRequests), "account": account, "plan": plan, "window": "minute",
	})
}
