package proxies_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

func (s system) testEndpoints(t *testing.T) {
	s.rlsd.Run(t, "contract", "add", "analyst", "--limit", "unlimited/minute", "--limit", "reports=2/minute")
	key := s.rlsd.CreateKey(t, "analyst")
	status := func(method, target string, headers ...string) int {
		return s.configured.send(t, method, target, append(headers, "X-Api-Key", key)...).Status
	}
	require.Equal(t, http.StatusOK, status(http.MethodPost, "/reports/daily?page=2"))
	require.Equal(t, http.StatusOK, status(http.MethodPost, "/%52eports"))
	require.Equal(t, http.StatusTooManyRequests, status(http.MethodPost, "/reports"))
	require.Equal(t, http.StatusOK, status(http.MethodGet, "/reports"))
	require.Equal(t, http.StatusTooManyRequests, status(http.MethodGet, "/reports?_method=POST"))
	harness.RequireNoHiddenOverride(t, func() *http.Request { return s.configured.request(t, http.MethodGet, "/reports", "X-Api-Key", key) })
	require.Equal(t, http.StatusTooManyRequests, status(http.MethodPost, "/reports", "X-Forwarded-Uri", "/other", "X-Forwarded-Method", "GET"),
		"a client cannot describe its own request, even through a trusted load balancer")
}

// Debian 12 has such an nginx.
func TestAnNginxThatReadsOnlyTheFirstOfARepeatedHeader(t *testing.T) {
	t.Parallel()
	s := system{program: programs()[0], rlsd: newReplica(t, harness.RlsdOptions{Flags: []string{"--rules", "testdata/rules.yaml"}})}
	s.version = "1.22.0"
	s.rlsd.Start(t)
	s.configured = s.start(t, setup{replicas: []string{s.rlsd.httpAddress}, upstream: harness.StartUpstream(t).Address, timeout: "60s"})
	s.testEndpoints(t)
}

func (s system) testPublicRoutes(t *testing.T) {
	login := func(address string) harness.Response {
		request := s.configured.request(t, http.MethodPost, "/login?next=..", "X-Forwarded-For", address)
		harness.Forge(request.Header)
		return harness.Do(t, request)
	}
	for range 2 {
		seen := seenByUpstream(t, login("192.0.2.1")).Header
		harness.RequireNoForgery(t, seen)
		require.Empty(t, seen.Values("X-Account-Id"))
	}
	requireError(t, login("192.0.2.1"), http.StatusTooManyRequests, "RATE_LIMITED")
	require.Equal(t, http.StatusOK, login("192.0.2.2").Status)

	require.Equal(t, http.StatusOK, s.configured.send(t, http.MethodGet, "/docs/v1.2/a.html").Status)
	require.Equal(t, http.StatusUnauthorized, s.shipped.send(t, http.MethodGet, "/docs/v1.2/a.html").Status)
	for _, target := range []string{
		"/login2", "/docsx", "/listings?/docs/", "/docs/../listings", "/docs/%2e%2e/listings", "/docs/%252e%252e/listings",
		"/docs/..%2flistings", "/docs/..;/listings", "/docs/..%2flistings?\xff", "/docs/\xff/..%2f..%2flistings", "/docs%2f..%2flistings",
	} {
		require.Contains(t, []int{http.StatusBadRequest, http.StatusUnauthorized}, s.configured.send(t, http.MethodGet, target).Status, "%q", target)
	}
}

func (s system) testCosts(t *testing.T) {
	s.rlsd.Run(t, "contract", "add", "talker", "--limit", "tokens=250/minute", "--limit", "1/concurrent")
	key := s.rlsd.CreateKey(t, "talker")
	chat := func() harness.Response {
		return s.shipped.send(t, http.MethodPost, "/chat?cost=tokens=1", "X-Api-Key", key, "X-Rlsd-Ticket", "chosen", "Connection", "X-Rlsd-Ticket")
	}
	first := chat()
	require.Empty(t, first.Header.Values("X-Rlsd-Cost"))
	tickets := seenByUpstream(t, first).Header.Values("X-Rlsd-Ticket")
	require.Len(t, tickets, 1)
	require.Equal(t, http.StatusOK, chat().Status)
	require.Equal(t, http.StatusTooManyRequests, chat().Status, "both estimates of 100 stand")

	report, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+s.rlsd.httpAddress+"/cost", nil)
	require.NoError(t, err)
	report.Header = http.Header{"X-Rlsd-Ticket": tickets, "X-Rlsd-Cost": {"tokens=50"}, "X-Rlsd-Gateway-Token": {gatewayToken}}
	require.Equal(t, http.StatusNoContent, harness.Do(t, report).Status)
	require.Equal(t, http.StatusOK, chat().Status)
}
