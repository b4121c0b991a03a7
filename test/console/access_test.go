package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

func TestSigningIn(t *testing.T) {
	t.Parallel()
	r := harness.StartRlsd(t, harness.RlsdOptions{})

	t.Run("every page asks for it", func(t *testing.T) {
		for _, path := range []string{"/", "/accounts", "/account?id=a", "/account/live?id=a", "/contracts", "/audit", "/upload", "/contract/add?account=a", "/pass/start"} {
			stranger(t, r).get(path).is(http.StatusOK, "Where is my token?", "admin-token").holds("next", path)
		}
	})
	t.Run("a wrong token is refused and not shown", func(t *testing.T) {
		u := stranger(t, r)
		for _, token := range []string{"", "wrong", r.CreateKey(t, "acme")} {
			u.get("/").press("Sign in", "token", token).is(http.StatusUnauthorized, "unknown or revoked").holds("token", "")
		}
		u.get("/").is(http.StatusOK, "Admin token")
	})
	t.Run("it leads to the page that was asked for, and never to another site", func(t *testing.T) {
		for next, want := range map[string]string{
			accountPath("a/b/"): accountPath("a/b/"), "/contracts": "/contracts",
			"//example.invalid": "/", `/\example.invalid`: "/", "https://example.invalid/": "/", "/a/../\t/example.invalid": "/",
		} {
			require.Equal(t, want, answerToSignIn(t, r, next, "").Get("Location"))
		}
	})
	t.Run("the cookie is guarded", func(t *testing.T) {
		for origin, secure := range map[string]bool{"http://" + r.AdminAddress: false, "https://" + r.AdminAddress: true} {
			cookie, err := http.ParseSetCookie(answerToSignIn(t, r, "", origin).Get("Set-Cookie"))
			require.NoError(t, err)
			require.True(t, cookie.HttpOnly)
			require.Equal(t, http.SameSiteLaxMode, cookie.SameSite)
			require.Equal(t, secure, cookie.Secure)
			require.NotContains(t, cookie.Value, harness.AdminToken)
		}
	})
	t.Run("signing out", func(t *testing.T) {
		u := signedIn(t, r, harness.AdminToken)
		other, copied := signedIn(t, r, harness.AdminToken), stranger(t, r)
		address := &url.URL{Scheme: "http", Host: r.AdminAddress}
		copied.http.Jar.SetCookies(address, u.http.Jar.Cookies(address))
		copied.get("/").is(http.StatusOK, "Sign out")
		u.get("/").press("Sign out")
		copied.get("/").is(http.StatusOK, "Admin token")
		other.get("/").is(http.StatusOK, "Sign out")
		u.get("/").is(http.StatusOK, "Admin token")
	})
}

func answerToSignIn(t *testing.T, r *harness.Rlsd, next, origin string) http.Header {
	u := stranger(t, r)
	u.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	form := u.get("/sign-in?next=" + url.QueryEscape(next))
	if origin != "" {
		form.sends.Set("Origin", origin)
	}
	return form.press("Sign in", "token", " "+harness.AdminToken+"\n").is(http.StatusSeeOther).header
}

func TestRolesAndForgedForms(t *testing.T) {
	t.Parallel()
	r := harness.StartRlsd(t, harness.RlsdOptions{})
	r.Run(t, "account", "subscribe", "acme", "listings", "growth")
	r.Run(t, "contract", "add", "acme", "--minute", "100", "--hour", "1000", "--day", "10000")
	r.CreateKey(t, "acme")
	editor, viewer := signedIn(t, r, newToken(t, r, "sales", "editor")), signedIn(t, r, newToken(t, r, "support", "viewer"))
	before := r.Run(t, "audit", "-o", "json")

	reviews := map[string]*page{
		"Start day pass":    editor.get("/").follow("Start a day pass").press("Review the change"),
		"Import the file":   editor.get("/upload").choose("account,plan\nglobex,growth\n").press("Review the changes"),
		"Save changes":      editor.get(accountPath("acme")).follow("Edit").press("Review the change", "per_minute", "1"),
		"Save subscription": editor.get(accountPath("acme")).follow("Change plan").press("Review the change", "plan", "launch"),
	}
	for link, save := range map[string]string{
		"Add contract": "Save contract", "Boost": "Start boost", "End": "End contract", "Remove": "Remove subscription",
		"Reset usage": "Reset usage", "Create a key": "Create key", "Revoke": "Revoke key", "Suspend": "Suspend account", "Unsubscribe": "Unsubscribe",
	} {
		reviews[save] = editor.get(accountPath("acme")).follow(link).press("Review the change", typedIn(link)...)
	}
	for save, review := range reviews {
		for _, from := range []http.Header{{"Sec-Fetch-Site": {"cross-site"}}, {"Sec-Fetch-Site": {"same-site"}}, {"Origin": {"http://127.0.0.1:1"}}} {
			review.sends = from
			review.press(save).is(http.StatusForbidden, "sent from another site")
		}
		review.sends, review.user = http.Header{}, viewer
		review.press(save).is(http.StatusForbidden, "needs the editor role")
		review.user = stranger(t, r)
		review.press(save).is(http.StatusOK, "Admin token")
	}
	require.Equal(t, before, r.Run(t, "audit", "-o", "json"), "neither a review nor a refused form writes")

	for _, path := range []string{"/upload", "/pass/start", "/contract/add?account=acme", "/account/suspend?account=acme"} {
		require.Empty(t, elements(viewer.get(path).is(http.StatusForbidden, "needs the editor role").byID("main"), "form"))
	}
	for _, path := range []string{"/settings/edit", "/plan/add", "/plan/edit?id=growth", "/webhook/add", "/rules/edit"} {
		editor.get(path).is(http.StatusForbidden, "needs the admin role")
	}
	require.NotContains(t, editor.get("/settings").is(http.StatusOK, "Growth").text(), "Edit")
	seen := viewer.get(accountPath("acme")).is(http.StatusOK, "100 a minute", "Listings subscription", "contract.add")
	for _, link := range elements(seen.root, "a") {
		require.NotContains(t, attr(link, "class"), "button", textOf(link))
	}
}

func TestAConfinedViewerSeesOnlyItsAccountAndAKeysTokenNothing(t *testing.T) {
	t.Parallel()
	r := harness.StartRlsd(t, harness.RlsdOptions{})
	r.CreateKey(t, "acme")
	r.CreateKey(t, "globex")
	viewer := signedIn(t, r, strings.TrimSpace(r.Run(t, "token", "create", "own", "--account", "acme", "--until", "30d")))
	viewer.get("/").is(http.StatusOK, "acme", "API keys")
	for _, path := range []string{accountPath("globex"), "/accounts", "/rules", "/denied"} {
		viewer.get(path).is(http.StatusForbidden, "confined to the account")
	}
	require.Regexp(t, `own +viewer .* acme .* \d{4}-\d\d-\d\d\n`, r.Run(t, "token", "list"))
	stranger(t, r).get("/sign-in").press("Sign in", "token", newToken(t, r, "portal", "keys")).is(http.StatusForbidden, "is for programs")
}
