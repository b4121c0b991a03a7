package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

func TestSigningInWithTheCompanysLogin(t *testing.T) {
	t.Parallel()
	p, etcd := newProvider(t), harness.StartEtcd(t, 1)
	var replicas []*harness.Rlsd
	// The third replica gives the group sales no role.
	for _, flags := range [][]string{nil, nil, {"--oidc-editors", "group:billing"}} {
		options := p.options(flags...)
		options.Etcd = etcd.Endpoints()
		replicas = append(replicas, harness.StartRlsd(t, options))
	}
	a, b, c := replicas[0], replicas[1], replicas[2]
	p.start(a.AdminURL)
	signIn := func(t *testing.T, name string) *page {
		return p.logIn(stranger(t, a).get(accountPath("acme")).follow(companyLogin), name)
	}
	// stopAt makes the user stop at the first redirect to a path, and gives that redirect's address.
	stopAt := func(u *user, path string) *url.URL {
		var stopped url.URL
		u.http.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
			if next.URL.Path != path {
				return nil
			}
			stopped = *next.URL
			return http.ErrUseLastResponse
		}
		return &stopped
	}

	t.Run("tokens work while the provider is down", func(t *testing.T) {
		p.down.Store(true)
		defer p.down.Store(false)
		stranger(t, a).get("/").follow(companyLogin).is(http.StatusServiceUnavailable, "cannot be used now").
			press("Sign in", "token", harness.AdminToken).is(http.StatusOK, "root admin")
	})
	t.Run("a session works on every replica, names the person, and ends on all", func(t *testing.T) {
		account := signIn(t, "sam+staff+sales").is(http.StatusOK, "sam@example.com editor")
		require.Equal(t, accountPath("acme"), account.path)
		account.base = b.AdminURL
		account.follow("Add contract").press("Review the change", "per_minute", "500").press("Save contract").is(http.StatusOK, "sam@example.com contract.add")
		require.Contains(t, a.Run(t, "audit", "--actor", "sam@example.com"), "contract.add")

		copied, address := stranger(t, a), &url.URL{Scheme: "http", Host: a.AdminAddress}
		copied.http.Jar.SetCookies(address, account.http.Jar.Cookies(address))
		copied.get("/").is(http.StatusOK, "Sign out")
		account.press("Sign out")
		copied.post("/search", "q", "acme").is(http.StatusOK, "Admin token")
	})
	t.Run("a role that the flags no longer give is gone", func(t *testing.T) {
		u := signIn(t, "sam+sales").user
		u.base = c.AdminURL
		u.get("/").is(http.StatusOK, "Admin token")
	})
	t.Run("a viewer may only read", func(t *testing.T) {
		signIn(t, "vera").is(http.StatusOK, "vera@example.com viewer").get("/contract/add?account=acme").is(http.StatusForbidden, "needs the editor role")
	})
	t.Run("a person with no role is told why", func(t *testing.T) {
		signIn(t, "nick+design").is(http.StatusForbidden, "nick@example.com, who has no role", "None of your groups has one: design").
			get("/").is(http.StatusOK, "Admin token")
		signIn(t, "unverified").is(http.StatusForbidden, "has not verified your e-mail address")
	})
	t.Run("the request has PKCE, a state and a nonce, and the ID token must hold that nonce", func(t *testing.T) {
		u := stranger(t, a)
		request := stopAt(u, "/auth")
		u.get("/").follow(companyLogin)
		query := request.Query()
		require.Equal(t, "S256", query.Get("code_challenge_method"))
		for _, name := range []string{"code_challenge", "state", "nonce"} {
			require.GreaterOrEqual(t, len(query.Get(name)), 26, name)
		}
		u.http.CheckRedirect, u.base = nil, ""
		query.Set("nonce", "another")
		p.logIn(u.get(p.issuer()+"auth?"+query.Encode()), "vera").is(http.StatusBadGateway, "issued for another sign-in")
	})
	t.Run("the provider's answer works once, in the browser that asked, on any replica", func(t *testing.T) {
		u := stranger(t, a)
		answer := stopAt(u, "/sign-in/callback")
		p.logIn(u.get("/").follow(companyLogin), "vera")
		stranger(t, a).get(answer.RequestURI()).is(http.StatusBadRequest, "not begun in this browser")
		u.base = b.AdminURL
		u.get(answer.RequestURI()).is(http.StatusOK, "vera@example.com viewer")
		u.get(answer.RequestURI()).is(http.StatusBadRequest)
		require.NotContains(t, a.Logs()+b.Logs(), answer.Query().Get("code"))
	})
	t.Run("the provider's refusal is shown", func(t *testing.T) {
		u := stranger(t, a)
		request := stopAt(u, "/auth")
		u.get("/").follow(companyLogin)
		u.get("/sign-in/callback?error=access_denied&state="+request.Query().Get("state")).is(http.StatusForbidden, "refused the sign-in: access_denied")
	})
	t.Run("flags that cannot work are refused", func(t *testing.T) {
		for flags, want := range map[string]string{
			"--oidc-issuer http://login.example.com":                    "not an https:// URL",
			"--oidc-issuer https://login.example.com":                   "needs --oidc-client-id",
			"--oidc-client-id rlsd":                                     "need --oidc-issuer",
			"--oidc-issuer https://login.example.com --oidc-admins ops": `"ops" is not group:NAME`,
		} {
			output, err := a.Command(t, append([]string{"serve"}, strings.Fields(flags)...)...).CombinedOutput()
			require.Error(t, err)
			require.Contains(t, string(output), want)
		}
	})
}
