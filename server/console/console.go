// Package console is the web console on the admin port. It is a client of the
// admin API, as the commands are: roles and rules are all checked there.
package console

import (
	"cmp"
	"log/slog"
	"net/http"

	"example.com/rlsd/gen/rlsd/admin/v1/adminv1connect"
)

const contentSecurityPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Config is what the console needs. Log has a default.
type Config struct {
	// API serves the admin API.
	API http.Handler
	// Secret seals the session cookies. Replicas with the same one share sessions.
	Secret string
	Log    *slog.Logger
}

type console struct {
	api      adminv1connect.AdminServiceClient
	sessions sessions
	pages    pages
	log      *slog.Logger
}

// New returns the console, to be mounted at "/".
func New(config Config) http.Handler {
	c := &console{api: newClient(config.API), sessions: newSessions(config.Secret), pages: parsePages(), log: cmp.Or(config.Log, slog.Default())}

	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", staticFiles())
	mux.Handle("GET /sign-in", c.public(showSignIn))
	mux.Handle("POST /sign-in", c.public(signIn))
	mux.Handle("POST /sign-out", c.public(signOut))
	mux.Handle("GET /{$}", c.private(showOverview))
	mux.Handle("GET /accounts", c.private(showAccounts))
	mux.Handle("GET /account", c.private(showAccount))
	mux.Handle("GET /account/live", c.private(showLiveAccount))
	mux.Handle("GET /contracts", c.private(showContracts))
	mux.Handle("GET /rules", c.private(showRules))
	mux.Handle("GET /rule", c.private(showRule))
	mux.Handle("GET /audit", c.private(showAudit))
	mux.Handle("GET /upload", c.uploads())
	mux.Handle("POST /upload", c.uploads())
	for _, form := range forms() {
		mux.Handle("GET /"+form.Name, c.private(form.show))
		mux.Handle("POST /"+form.Name, c.private(form.submit))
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
