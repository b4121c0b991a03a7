package envoy_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"example.com/rlsd/deploy/envoy"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/test/harness"
)

func TestOnlyAKeyInForceGetsIn(t *testing.T) {
	t.Parallel()
	b := startBackend(t)
	gateway := b.gateway(t, envoy.Keys)
	revoked, err := b.Admin().CreateKey(t.Context(), &adminv1.CreateKeyRequest{Account: "acme"})
	require.NoError(t, err)
	b.Run(t, "key", "revoke", revoked.GetKey().GetId())

	for _, key := range []string{"", "unknown", "acme", revoked.GetSecret()} {
		request := gateway.NewRequest(t, http.MethodGet, "/", key, nil)
		request.Header.Set("X-Account-Id", "acme")
		response := harness.Do(t, request)
		requireUnauthorized(t, response)
		require.Nil(t, gateway.AccessLog(t, response.Header.Get("X-Request-Id"))["account"])
	}
	require.Zero(t, b.upstream.Served())
	require.Zero(t, b.usedThisMinute(t, "acme"))
}

func TestClientsChooseNeitherAccountNorRequestID(t *testing.T) {
	t.Parallel()
	b, issuer := startBackend(t), newIssuer(t)
	for _, c := range []struct {
		config       envoy.Config
		key, account string
		header       []string
	}{
		{b.config(t, envoy.Keys), b.CreateKey(t, "keyed"), "keyed", []string{"keyed"}},
		{failingOpen(b.config(t, envoy.Keys)), b.CreateKey(t, "open"), "open", []string{"open"}},
		{issuer.trustedBy(b.config(t, envoy.JWT)), issuer.token(t, claims{"sub": "signed"}), "signed", []string{"signed"}},
		{b.config(t, envoy.Minimal), "", "anonymous", nil},
	} {
		gateway := harness.StartPatientEnvoy(t, c.config)
		chosenID := uuid.NewString()
		for i := range 11 {
			request := gateway.NewRequest(t, http.MethodGet, "/", c.key, nil)
			harness.Forge(request.Header)
			request.Header["X-Account-Id"] = []string{"other", "another"}
			request.Header.Set("Their_Account_Id", "ours")
			request.Header.Set("X-Request-Id", chosenID)
			request.Header.Set("X-Envoy-Internal", "true")
			request.Header.Set("X-Envoy-Retry-On", "retriable-status-codes")
			request.Header.Set("X-Envoy-Retriable-Status-Codes", "200")
			if i%2 == 1 {
				request.Header.Set("X-Forwarded-For", "10.0.0.1")
			}
			response := harness.Do(t, request)
			require.NotEqual(t, chosenID, response.Header.Get("X-Request-Id"))
			if i == 10 {
				requireDenial(t, gateway, response, c.account, "launch")
				break
			}
			seen := seenByUpstream(t, response).Header
			harness.RequireNoForgery(t, seen)
			require.Equal(t, "ours", seen.Get("Their_Account_Id"))
			require.Equal(t, c.header, seen.Values("X-Account-Id"))
			require.Equal(t, response.Header.Values("X-Request-Id"), seen.Values("X-Request-Id"))
			require.Empty(t, seen.Get("X-Envoy-Internal")+seen.Get("X-Envoy-Retry-On"))
		}
	}
	require.Equal(t, 40, b.upstream.Served())
	require.Zero(t, b.usedThisMinute(t, "other"))
}

// Any error that a client could cause would show as a 503, or as a free request where the gateway fails open.
func TestOddBytesNeverGoUnmetered(t *testing.T) {
	t.Parallel()
	t.Run("closed", func(t *testing.T) { testOddBytes(t, false) })
	t.Run("open", func(t *testing.T) { testOddBytes(t, true) })
}

func testOddBytes(t *testing.T, failOpen bool) {
	b := startBackend(t)
	config := b.config(t, envoy.Keys)
	config.FailOpen = failOpen
	gateway := harness.StartPatientEnvoy(t, config)
	b.addContract(t, "acme", "1000")
	authorization := "Authorization: API " + b.CreateKey(t, "acme") + "\r\n"
	b.CreateKey(t, "other")

	var heads []string
	for _, odd := range []string{"", "other", "\xff\xfe", "\xc3\x28", "名", "\x00", "\x1b[2J", `"},{"`, "%REQ(authorization)%", strings.Repeat("\xff", 59_000)} {
		heads = append(heads, "GET /"+odd+" HTTP/1.1\r\nHost: api\r\n"+authorization, "GET / HTTP/1.1\r\nHost: "+odd+"\r\n"+authorization)
		for _, name := range []string{"Authorization", "X-Api-Key", "X-Account-Id", "X-Request-Id", "X-Forwarded-For", "User-Agent", "Content-Type", "Grpc-Timeout", "Traceparent", "X-" + odd} {
			head := "GET / HTTP/1.1\r\nHost: api\r\n" + name + ": " + odd + "\r\n"
			heads = append(heads, head, head+authorization)
		}
	}
	long := strings.Repeat("a", 59_000)
	heads = append(heads,
		"GET /"+long+" HTTP/1.1\r\nHost: api\r\n"+authorization,
		"GET / HTTP/1.1\r\nHost: "+long+"\r\n"+authorization,
		"GET / HTTP/1.1\r\nHost: api\r\nTE: trailers\r\nConnection: te, x-account-id, x-request-id\r\n"+authorization,
	)
	passed := 0
	for _, head := range heads {
		status := sendRaw(t, gateway.Address, head+"\r\n")
		require.Less(t, status, http.StatusInternalServerError, "%.100q", head)
		if status == http.StatusOK {
			require.Contains(t, head, authorization)
			passed++
		}
	}
	require.Greater(t, passed, 50)
	require.Equal(t, passed, b.upstream.Served())
	require.GreaterOrEqual(t, b.usedThisMinute(t, "acme"), passed)
	require.Zero(t, b.usedThisMinute(t, "other")+b.usedThisMinute(t, "anonymous"))
	require.Zero(t, gateway.Metric(t, "envoy_cluster_ratelimit_error"))
	harness.WaitFor(t, "a line of JSON for each request", func() bool { return len(gateway.AccessLogs(t, "correlation_id")) == len(heads) })
}

// sendOnly sends what Go's client would refuse to, and reads nothing.
func sendOnly(t *testing.T, address, request string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = io.WriteString(conn, request)
	require.NoError(t, err)
	return conn
}

// sendRaw is sendOnly, and returns the status.
func sendRaw(t *testing.T, address, request string) int {
	t.Helper()
	conn := sendOnly(t, address, request)
	defer conn.Close()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err, "%.100q", request)
	defer response.Body.Close()
	return response.StatusCode
}
