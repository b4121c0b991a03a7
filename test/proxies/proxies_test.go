package proxies_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

// system is one replica and one API behind two copies of a proxy.
type system struct {
	program
	rlsd     replica
	upstream *harness.Upstream
	// shipped runs the files as they are, and configured runs them with their options turned on.
	shipped, configured proxy
}

func TestEachProxy(t *testing.T) {
	forEachProgram(t, func(t *testing.T, p program) {
		s := system{program: p, upstream: harness.StartUpstream(t)}
		s.rlsd = newReplica(t, harness.RlsdOptions{Flags: []string{"--rules", "testdata/rules.yaml", "--trusted-proxies", "127.0.0.1/32"}})
		s.rlsd.Start(t)
		options := setup{replicas: []string{s.rlsd.httpAddress}, upstream: s.upstream.Address, timeout: "60s"}
		s.shipped = p.start(t, options)
		options.withOptions = true
		s.configured = p.start(t, options)

		t.Run("gives the documented answers", s.testAnswers)
		t.Run("lets no client choose a trusted header", s.testForgery)
		t.Run("sees the client's address", s.testAddresses)
		t.Run("answers the preflights of named origins", s.testBrowsers)
		t.Run("applies the rules for endpoints", s.testEndpoints)
		t.Run("limits a public route", s.testPublicRoutes)
		t.Run("gives the API a ticket, and takes no slot", s.testCosts)
		t.Run("passes on a stream as it comes", s.testStream)
	})
}

func (s system) testAnswers(t *testing.T) {
	post := func(header, value string) harness.Response {
		return s.shipped.send(t, http.MethodPost, "/listings.html?page=2", header, value, "X-Request-Id", "chosen")
	}
	served := s.upstream.Served()

	refused := post("Authorization", "Bearer unknown")
	requireError(t, refused, http.StatusUnauthorized, "UNAUTHORIZED")
	require.Equal(t, []string{"Bearer"}, refused.Header.Values("WWW-Authenticate"))

	key := s.rlsd.CreateKey(t, "acme")
	for i := range 10 {
		response := post([]string{"Authorization", "X-Api-Key"}[i%2], []string{"API " + key, key}[i%2])
		seen := seenByUpstream(t, response)
		require.Equal(t, "500 rows", seen.Body)
		require.Equal(t, []string{"acme"}, seen.Header.Values("X-Account-Id"))
		require.NotContains(t, response.Body, gatewayToken)
		if s.quotaOnSuccess {
			require.Regexp(t, fmt.Sprintf(`^"minute";r=%d;t=\d+$`, 9-i), strings.Join(response.Header.Values("RateLimit"), ","))
		}
	}

	denied := post("X-Api-Key", key)
	fields := requireError(t, denied, http.StatusTooManyRequests, "RATE_LIMITED")
	wait, err := strconv.Atoi(strings.Join(denied.Header.Values("Retry-After"), ","))
	require.NoError(t, err)
	require.Equal(t, map[string]any{
		"code": "RATE_LIMITED", "message": "Too many requests. Slow down.", "retry_after_seconds": float64(wait),
		"correlation_id": fields["correlation_id"], "doc_url": "https://listingsapi.com/docs/error-codes#rate_limited",
	}, fields)
	require.Len(t, denied.Header.Values("RateLimit-Policy"), 1)

	s.rlsd.Run(t, "account", "suspend", "acme")
	requireError(t, post("X-Api-Key", key), http.StatusForbidden, "ACCOUNT_SUSPENDED")
	require.Equal(t, served+10, s.upstream.Served())

	unlimited := post("X-Api-Key", s.rlsd.unlimitedKey(t, "big"))
	require.Equal(t, http.StatusOK, unlimited.Status)
	require.Empty(t, unlimited.Header.Values("RateLimit"))
}

func (s system) testForgery(t *testing.T) {
	key := s.rlsd.CreateKey(t, "honest")
	for _, connection := range []string{"keep-alive", "X-Account-Id", "keep-alive, x-request-id,X-ACCOUNT-ID", "x-account-x-account-idid"} {
		request := s.shipped.request(t, http.MethodGet, "/", "X-Api-Key", key, "Connection", connection,
			"X-Request-Id", "chosen", "X-Account-Name", "ours", "Their_Account_Id", "ours")
		harness.Forge(request.Header)
		seen := seenByUpstream(t, harness.Do(t, request)).Header
		harness.RequireNoForgery(t, seen)
		require.Equal(t, []string{"honest"}, seen.Values("X-Account-Id"), connection)
		require.Len(t, seen.Values("X-Request-Id"), 1, connection)
		require.NotEqual(t, "chosen", seen.Get("X-Request-Id"))
		require.Equal(t, "ours", seen.Get("X-Account-Name"))
		// nginx can drop a look-alike only by dropping every name with an underscore.
		if s.name != "nginx" {
			require.Equal(t, "ours", seen.Get("Their_Account_Id"))
		}
	}
}

// The rules give each address of the account "roaming" three requests.
func (s system) testAddresses(t *testing.T) {
	key := s.rlsd.unlimitedKey(t, "roaming")
	statuses := func(p proxy, forwardedFor func(int) string) (all []int) {
		for i := range 4 {
			all = append(all, p.send(t, http.MethodGet, "/", "X-Api-Key", key, "X-Forwarded-For", forwardedFor(i)).Status)
		}
		return all
	}
	require.Equal(t, []int{200, 200, 200, 200}, statuses(s.configured, func(i int) string { return fmt.Sprint("192.0.2.", i) }),
		"each client of a trusted load balancer has its own counter")
	require.Equal(t, []int{200, 200, 200, 429}, statuses(s.configured, func(i int) string { return fmt.Sprint("198.51.100.", i, ", 203.0.113.1") }),
		"what a client wrote before the load balancer's entry is ignored")
	require.Equal(t, []int{200, 200, 200, 429}, statuses(s.shipped, func(i int) string { return fmt.Sprint("198.51.100.", i) }),
		"a caller that is not trusted cannot choose its address")
}

func (s system) testBrowsers(t *testing.T) {
	const named, other = "https://app.example.com", "https://other.example.com"
	preflight := func(p proxy, origin string) harness.Response {
		return p.send(t, http.MethodOptions, "/listings", "Origin", origin,
			"Access-Control-Request-Method", "DELETE", "Access-Control-Request-Headers", "authorization")
	}
	served := s.upstream.Served()
	allowed := preflight(s.configured, named)
	require.Contains(t, []int{http.StatusOK, http.StatusNoContent}, allowed.Status)
	require.Equal(t, []string{named}, allowed.Header.Values("Access-Control-Allow-Origin"))
	require.Contains(t, allowed.Header.Get("Access-Control-Allow-Methods"), "DELETE")
	require.Contains(t, strings.ToLower(allowed.Header.Get("Access-Control-Allow-Headers")), "authorization")

	for _, refused := range []harness.Response{preflight(s.configured, other), preflight(s.shipped, named)} {
		require.Equal(t, http.StatusUnauthorized, refused.Status)
		require.Empty(t, refused.Header.Values("Access-Control-Allow-Origin"))
	}
	require.Equal(t, http.StatusUnauthorized, s.configured.send(t, http.MethodOptions, "/listings", "Origin", named).Status)
	require.Equal(t, served, s.upstream.Served())

	s.rlsd.Run(t, "contract", "add", "page", "--minute", "1", "--hour", "100", "--day", "100")
	key := s.rlsd.CreateKey(t, "page")
	for _, want := range []struct {
		key    string
		status int
	}{{key, http.StatusOK}, {key, http.StatusTooManyRequests}, {"unknown", http.StatusUnauthorized}} {
		response := s.configured.send(t, http.MethodGet, "/listings", "Origin", named, "X-Api-Key", want.key)
		require.Equal(t, want.status, response.Status)
		require.Equal(t, []string{named}, response.Header.Values("Access-Control-Allow-Origin"))
		require.Contains(t, response.Header.Get("Access-Control-Expose-Headers"), "Retry-After")
	}
}

func (s system) testStream(t *testing.T) {
	stream := s.upstream.OpenStream(t, s.shipped.request(t, http.MethodGet, harness.StreamPath, "X-Api-Key", s.rlsd.CreateKey(t, "reader")))
	stream.Finish(t)
}
