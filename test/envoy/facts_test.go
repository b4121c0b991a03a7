package envoy_test

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/deploy/envoy"
	"example.com/rlsd/test/harness"
)

const endpointRules = "testdata/endpoints.yaml"

// caller is one account at one address, behind a gateway that trusts X-Forwarded-For and has /login public.
type caller struct {
	backend
	gateway                      *harness.Envoy
	account, credential, address string
}

// limit gives the account the limits that the tests of facts expect.
func (c caller) limit(t *testing.T) {
	c.Run(t, "contract", "add", c.account, "--limit", "unlimited/minute",
		"--limit", "reports=2/minute", "--limit", "tokens=1000/minute", "--limit", "tokens=1/concurrent")
}

func (c caller) request(t *testing.T, method, target string) *http.Request {
	request := c.gateway.NewRequest(t, method, target, c.credential, nil)
	request.Header.Set("X-Forwarded-For", c.address)
	return request
}

func (c caller) do(t *testing.T, method, target string) harness.Response {
	t.Helper()
	return harness.Do(t, c.request(t, method, target))
}

// chat makes a request that reserves 100 tokens, once the slot of the last one is free. It returns
// the answer and how many tokens remain, which shows what the last one was finally charged.
func (c caller) chat(t *testing.T, query string) (response harness.Response, remaining int) {
	t.Helper()
	harness.WaitFor(t, "a free slot", func() bool {
		response = c.do(t, http.MethodPost, "/chat"+query)
		return response.Status != http.StatusTooManyRequests
	})
	found := regexp.MustCompile(`"tokens/minute";r=(\d+)`).FindStringSubmatch(response.Header.Get("RateLimit"))
	require.NotNil(t, found, response)
	remaining, err := strconv.Atoi(found[1])
	require.NoError(t, err)
	return response, remaining
}

func (c caller) requireEndpointRules(t *testing.T) {
	require.Equal(t, http.StatusOK, c.do(t, http.MethodPost, "/reports/daily?page=2").Status)
	require.Equal(t, http.StatusOK, c.do(t, http.MethodPost, "//REPORTS").Status)
	require.Equal(t, http.StatusTooManyRequests, c.do(t, http.MethodPost, "/reports").Status)
	require.Equal(t, http.StatusOK, c.do(t, http.MethodGet, "/reports").Status)
	harness.RequireNoHiddenOverride(t, func() *http.Request { return c.request(t, http.MethodGet, "/reports") })
}

func (c caller) requirePublicRouteIsLimited(t *testing.T) {
	c.credential = ""
	for range 2 {
		request := c.request(t, http.MethodPost, "/login?cost=tokens=1")
		harness.Forge(request.Header)
		response := harness.Do(t, request)
		harness.RequireNoForgery(t, seenByUpstream(t, response).Header)
		require.Empty(t, response.Header.Values("X-Rlsd-Cost"))
	}
	denial := c.do(t, http.MethodPost, "/login")
	require.Equal(t, http.StatusTooManyRequests, denial.Status)
	require.Contains(t, denial.Body, `"code":"RATE_LIMITED"`)
	harness.RequireNoHiddenOverride(t, func() *http.Request { return c.request(t, http.MethodGet, "/login") })
	c.address += "0"
	require.Equal(t, http.StatusOK, c.do(t, http.MethodPost, "/login").Status)
}

func (c caller) requireSecondCall(t *testing.T) {
	response, remaining := c.chat(t, "?cost=tokens=7")
	require.Equal(t, 1000-100, remaining)
	require.Empty(t, response.Header.Values("X-Rlsd-Cost"))
	require.Len(t, seenByUpstream(t, response).Header.Values("X-Rlsd-Ticket"), 1)
	_, remaining = c.chat(t, "")
	require.Equal(t, 1000-7-100, remaining, "the true cost replaces the estimate")
	_, remaining = c.chat(t, "")
	require.Equal(t, 1000-7-200, remaining, "with no cost, the estimate stands")
}

func TestEveryVariantSendsTheFacts(t *testing.T) {
	t.Parallel()
	b, issuer := startBackend(t, "--rules", endpointRules), newIssuer(t)
	for i, variant := range []struct {
		config              envoy.Config
		account, credential string
	}{
		{b.config(t, envoy.Keys), "keys", b.CreateKey(t, "keys")},
		{failingOpen(b.config(t, envoy.Keys)), "open", b.CreateKey(t, "open")},
		{issuer.trustedBy(b.config(t, envoy.JWT)), "jwt", issuer.token(t, claims{"sub": "jwt"})},
		{b.config(t, envoy.Minimal), "anonymous", ""},
	} {
		t.Run(variant.account, func(t *testing.T) {
			variant.config.Public, variant.config.TrustedHops = []string{"/login"}, 1
			c := caller{b, harness.StartPatientEnvoy(t, variant.config), variant.account, variant.credential, "192.0.2." + strconv.Itoa(i+1)}
			c.limit(t)
			c.requireEndpointRules(t)
			c.requirePublicRouteIsLimited(t)
			c.requireSecondCall(t)

			denial := c.do(t, http.MethodPost, "/reports?secret")
			logged := c.gateway.AccessLog(t, denial.Header.Get("X-Request-Id"))
			require.Subset(t, logged, map[string]any{"account": c.account, "meter": "reports", "window": "minute", "path": "/reports"})
			if variant.config.Variant == envoy.Keys {
				c.requireKeysOwnLimit(t)
			}
		})
	}
}

func (c caller) requireKeysOwnLimit(t *testing.T) {
	c.credential = strings.TrimSpace(c.Run(t, "key", "create", c.account, "--limit", "1/minute"))
	require.Equal(t, http.StatusOK, c.do(t, http.MethodGet, "/").Status)
	require.Equal(t, http.StatusTooManyRequests, c.do(t, http.MethodGet, "/").Status)
}

func TestARequestThatNeverReachedTheAPIGetsItsEstimateBack(t *testing.T) {
	t.Parallel()
	b := startBackend(t, "--rules", endpointRules)
	config := b.config(t, envoy.Keys)
	config.Upstream = harness.FreeAddress(t)
	c := caller{backend: b, gateway: harness.StartPatientEnvoy(t, config), account: "acme", credential: b.CreateKey(t, "acme")}
	c.limit(t)
	for range 3 {
		response, remaining := c.chat(t, "")
		require.Equal(t, http.StatusServiceUnavailable, response.Status)
		require.Equal(t, 1000-100, remaining)
	}
}

func TestAClientThatHangsUpFreesItsSlot(t *testing.T) {
	t.Parallel()
	b := startBackend(t)
	b.Run(t, "contract", "add", "acme", "--limit", "unlimited/minute", "--limit", "1/concurrent")
	gateway, key := b.gateway(t, envoy.Keys), b.CreateKey(t, "acme")

	stream := b.upstream.OpenStream(t, gateway.NewRequest(t, http.MethodGet, harness.StreamPath, key, nil))
	require.Equal(t, http.StatusTooManyRequests, gateway.Get(t, "/", key).Status)
	stream.HangUp()
	harness.WaitFor(t, "a free slot", func() bool { return gateway.Get(t, "/", key).Status == http.StatusOK })
}

func TestAClientThatHangsUpBeforeRlsdHasAnsweredLeavesNoSlotTaken(t *testing.T) {
	t.Parallel()
	b := startBackend(t)
	b.requireEarlyHangUpsFreeTheirSlots(t, b.gateway(t, envoy.Keys), "acme")
}

// Each client hangs up a little later than the last, so that some do so while rlsd's answer is on its way to Envoy.
func (b backend) requireEarlyHangUpsFreeTheirSlots(t *testing.T, gateway *harness.Envoy, account string) {
	b.Run(t, "contract", "add", account, "--limit", "unlimited/minute", "--limit", "unlimited/hour", "--limit", "unlimited/day", "--limit", "1000/concurrent")
	key := b.CreateKey(t, account)

	for i := range 200 {
		conn := sendOnly(t, gateway.Address, "GET / HTTP/1.1\r\nHost: api\r\nX-Api-Key: "+key+"\r\n\r\n")
		time.Sleep(time.Duration(i) * 10 * time.Microsecond)
		require.NoError(t, conn.Close())
	}
	harness.WaitFor(t, "every other slot to be free", func() bool {
		return strings.Contains(gateway.Get(t, "/", key).Header.Get("RateLimit"), `"concurrent";r=999;`)
	})
}
