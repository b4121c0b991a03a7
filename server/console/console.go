// Package console is the web console on the admin port. It is a client of the
// admin API, as the commands are: roles and rules are all checked there.
package console

import (
	"cmp"
	"log/slog"
	"net/http"
	"time"

	"example.com/rlsd/gen/rlsd/admin/v1/adminv1connect"
	"example.com/rlsd/server/console/forms"
	"example.com/rlsd/server/console/identity"
)

const contentSecurityPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Config is what the console needs. Log and Now have defaults.
type Config struct {
	// API serves the admin API.
	API http.Handler
	// Secret is the root token. It seals the session cookies, so replicas with the same one share sessions.
	Secret string
	// OIDC offers the company's login beside tokens, unless it is zero.
	OIDC identity.Config
	Log  *slog.Logger
	Now  func() time.Time
}

type console struct {
	api      adminv1connect.AdminServiceClient
	cookies  cookies
	provider *identity.Provider
	pages    pages
	// rootToken has no prefix by which search could tell that it is a secret.
	rootToken string
	log       *slog.Logger
	now       func() time.Time
}

// New returns the console, to be mounted at "/".
func New(config Config) http.Handler {
	if config.Now == nil {
		config.Now = time.Now
	}
	c := &console{
		api: newClient(config.API), cookies: newCookies(config.Secret), provider: identity.New(config.OIDC),
		pages: parsePages(config.Now), rootToken: config.Secret, log: cmp.Or(config.Log, slog.Default()), now: config.Now,
	}

	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", staticFiles())
	mux.Handle("GET /sign-in", c.public(showSignIn))
	mux.Handle("POST /sign-in", c.public(signInWithToken))
	if c.provider.Enabled() {
		mux.Handle("GET /sign-in/provider", c.public(goToProvider))
		mux.Handle("GET "+callbackPath, c.public(returnFromProvider))
	}
	mux.Handle("POST /sign-out", c.public(signOut))
	mux.Handle("GET /sign-out", http.RedirectHandler("/", http.StatusSeeOther))
	mux.Handle("GET /{$}", c.private(showOverview))
	mux.Handle("GET /denied", c.private(showDenied))
	mux.Handle("GET /settings", c.private(showSettings))
	mux.Handle("GET /accounts", c.private(showAccounts))
	mux.Handle("GET /account", c.private(showAccount))
	mux.Handle("GET "+livePath, c.private(showLiveAccount))
	mux.Handle("GET /account/history", c.private(downloadHistory))
	mux.Handle("GET /account/invoice", c.private(downloadInvoice))
	mux.Handle("POST /search", c.private(search))
	mux.Handle("GET /search", http.RedirectHandler("/accounts", http.StatusSeeOther))
	for path, show := range map[string]func(*visit) error{"/contracts": showContracts, "/rules": showRules, "/rule": showRule, "/audit": showAudit} {
		mux.Handle("GET "+path, c.private(show))
		mux.Handle("POST "+path, c.private(show))
	}
	mux.Handle("GET /upload", c.uploads())
	mux.Handle("POST /upload", c.uploads())
	for _, form := range forms.All() {
		// A form is shown only to those whose role lets them save it.
		mux.Handle("GET /"+form.Name, c.signedIn(form.Role(), withForm(formFlow{form}.show)))
		mux.Handle("POST /"+form.Name, c.signedIn(form.Role(), withForm(formFlow{form}.submit)))
	}
	mux.Handle("/", c.public(func(*visit) error { return refusal{http.StatusNotFound, "there is no page at this address"} }))

	sameOrigin := http.NewCrossOriginProtection()
	sameOrigin.SetDenyHandler(c.public(func(*visit) error {
		return refusal{http.StatusForbidden, "this form was sent from another site, so nothing was changed; open the console itself and try again"}
	}))
	return withSafeHeaders(sameOrigin.Handler(mux))
}

func withSafeHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}
