package envoy_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/deploy/envoy"
	"example.com/rlsd/test/harness"
)

type claims map[string]any

type issuer struct {
	key  ed25519.PrivateKey
	jwks string
}

func newIssuer(t *testing.T) issuer {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "jwks.json")
	jwks := fmt.Appendf(nil, `{"keys":[{"kty":"OKP","crv":"Ed25519","alg":"EdDSA","x":%q}]}`, base64.RawURLEncoding.EncodeToString(public))
	require.NoError(t, os.WriteFile(path, jwks, 0o600))
	return issuer{private, path}
}

func (i issuer) trustedBy(config envoy.Config) envoy.Config {
	config.JWT.JWKS = i.jwks
	return config
}

// token is valid unless the changes spoil it. A nil value removes its claim.
func (i issuer) token(t *testing.T, changes claims) string {
	accepted := envoy.Default().JWT
	all := claims{"iss": accepted.Issuer, "aud": accepted.Audience, "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	payload, err := json.Marshal(all)
	require.NoError(t, err)
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(`{"alg":"EdDSA"}`)) + "." + encode(payload)
	return signed + "." + encode(ed25519.Sign(i.key, []byte(signed)))
}

func TestTheAccountComesFromAVerifiedJWT(t *testing.T) {
	t.Parallel()
	b, issuer := startBackend(t, "--account-key", "tenant"), newIssuer(t)
	config := issuer.trustedBy(b.config(t, envoy.JWT))
	config.JWT.Claim, config.AccountKey = "org", "tenant"
	gateway := harness.StartPatientEnvoy(t, config)

	t.Run("a bad token gets a 401", func(t *testing.T) {
		for _, token := range []string{
			"",
			"not.a.token",
			newIssuer(t).token(t, claims{"org": "acme"}),
			issuer.token(t, claims{"org": "acme", "exp": 1}),
			issuer.token(t, claims{"org": "acme", "exp": nil}),
			issuer.token(t, claims{"org": "acme", "iss": "another"}),
			issuer.token(t, claims{"org": "acme", "aud": "another"}),
		} {
			requireUnauthorized(t, gateway.Get(t, "/", token))
		}
		require.Zero(t, b.upstream.Served()+b.usedThisMinute(t, "acme"))
	})

	t.Run("an account's users share its plan", func(t *testing.T) {
		b.Run(t, "account", "subscribe", "acme", "listings", "growth")
		first, second := issuer.token(t, claims{"org": "acme", "sub": "1"}), issuer.token(t, claims{"org": "acme", "sub": "2"})
		require.Equal(t, 50, admitted(t, gateway, first, 30)+admitted(t, gateway, second, 30))
		requireDenial(t, gateway, gateway.Get(t, "/", first), "acme", "growth")
	})

	t.Run("a token that names no account gets a 401", func(t *testing.T) {
		served := b.upstream.Served()
		for _, org := range []any{nil, "", -1, int64(1<<53 + 1), true, []string{"acme"}, claims{"id": "acme"}, " acme", "acme ", "acme\t", "a\r\nb: c", "a\x00b"} {
			requireUnauthorized(t, gateway.Get(t, "/", issuer.token(t, claims{"org": org})))
		}
		require.Equal(t, served, b.upstream.Served())
		require.Zero(t, b.usedThisMinute(t, "anonymous"))
	})

	t.Run("the API serves the account that is metered", func(t *testing.T) {
		for _, org := range []string{"7", "auth0|5f7c", "Acme & Co.", "名"} {
			request := gateway.NewRequest(t, http.MethodGet, "/", "", nil)
			request.Header.Set("Authorization", "bearer "+issuer.token(t, claims{"org": org}))
			require.Equal(t, []string{org}, seenByUpstream(t, harness.Do(t, request)).Header.Values("X-Account-Id"))
			require.Equal(t, 1, b.usedThisMinute(t, org))
		}
	})

	t.Run("a number is an account, digit for digit", func(t *testing.T) {
		for _, org := range []int64{0, 42, 1_000_000, 1234567890123, 1<<53 - 1} {
			account := fmt.Sprint(org)
			seen := seenByUpstream(t, gateway.Get(t, "/", issuer.token(t, claims{"org": org})))
			require.Equal(t, []string{account}, seen.Header.Values("X-Account-Id"))
			require.Equal(t, 1, b.usedThisMinute(t, account))
		}
	})

	t.Run("a claim may be nested, or have a dot in its name", func(t *testing.T) {
		skipBeforeEnvoy(t, "1.40")
		config := issuer.trustedBy(b.config(t, envoy.JWT))
		config.JWT.Claim, config.AccountKey = "org.id", "tenant"
		gateway := harness.StartPatientEnvoy(t, config)
		for account, token := range map[string]claims{"nested": {"org": claims{"id": "nested"}}, "77": {"org": claims{"id": 77}}, "dotted": {"org.id": "dotted"}} {
			require.Equal(t, []string{account}, seenByUpstream(t, gateway.Get(t, "/", issuer.token(t, token))).Header.Values("X-Account-Id"))
			require.Equal(t, 1, b.usedThisMinute(t, account))
		}
		for _, token := range []claims{{"org": "acme"}, {"org.id": "a", "org": claims{"id": "b"}}, {"org.id": claims{}, "org": claims{"id": "b"}}} {
			requireUnauthorized(t, gateway.Get(t, "/", issuer.token(t, token)))
		}
	})

	t.Run("a refusal with another cause does not blame the token", func(t *testing.T) {
		request := gateway.NewRequest(t, http.MethodGet, "/", issuer.token(t, claims{"org": "acme"}), nil)
		request.Header.Set("Connection", "Upgrade")
		request.Header.Set("Upgrade", "websocket")
		require.Equal(t, http.StatusForbidden, harness.Do(t, request).Status)
	})

	t.Run("a claim may be named by a URL", func(t *testing.T) {
		skipBeforeEnvoy(t, "1.40")
		const claim = "https://example.com/org"
		config := issuer.trustedBy(b.config(t, envoy.JWT))
		config.JWT.Claim, config.AccountKey = claim, "tenant"
		gateway, token := harness.StartPatientEnvoy(t, config), issuer.token(t, claims{claim: "namespaced"})
		require.Equal(t, "namespaced", seenByUpstream(t, gateway.Get(t, "/", token)).Header.Get("X-Account-Id"))
		require.Equal(t, 9, admitted(t, gateway, token, 10))
		requireDenial(t, gateway, gateway.Get(t, "/", token), "namespaced", "launch")
	})

	t.Run("an overlong account is metered", func(t *testing.T) {
		require.Equal(t, 10, admitted(t, gateway, issuer.token(t, claims{"org": strings.Repeat("a", 40_000)}), 12))
	})
}
