// Package access decides who may call the admin API, and about which accounts.
//
// A call passes two gates. The first finds the caller and checks the role, before any
// of the body is read. The second sees the request, and keeps it within the token's account.
package access

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"connectrpc.com/connect"

	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

// Config is what a Guard needs.
type Config struct {
	// RootToken has the admin role. If it is empty, only named tokens work.
	RootToken string
	Store     *store.Store
	// NoteUse hears the hash of each named token that makes a call.
	NoteUse func(hash []byte)
	Now     func() time.Time
}

// Guard is the first gate as an HTTP handler, and the second as a connect.Interceptor.
// Whatever is behind it finds the caller with tiers.CallerOf.
type Guard struct {
	config   Config
	policy   map[string]permission
	refusals *connect.ErrorWriter
}

// New returns a guard.
func New(config Config) *Guard { return &Guard{config, policy(), connect.NewErrorWriter()} }

// Methods lets through the calls to the API's methods that the policy allows.
func (g *Guard) Methods(next http.Handler) http.Handler {
	return g.gate(next, func(caller tiers.Caller, r *http.Request) error {
		method := methodOf(r.URL.Path)
		permission, known := g.policy[method]
		switch {
		case !known:
			return connect.NewError(connect.CodeUnimplemented, fmt.Errorf("there is no method %.70q; /openapi.json lists them", method))
		case caller.Account != "" && permission.scope == anyAccount:
			return denied(fmt.Errorf("%s is confined to the account %q, and %s covers others", caller, caller.Account, method))
		case caller.Role == tiers.Keys && permission.keysRole:
			return nil
		}
		return denied(caller.Need(permission.role, method))
	})
}

// Require lets through the requests of a caller who has the role, and is not confined.
func (g *Guard) Require(role tiers.Role, next http.Handler) http.Handler {
	return g.gate(next, func(caller tiers.Caller, r *http.Request) error {
		if caller.Account != "" {
			return confinedTo(caller)
		}
		return denied(caller.Need(role, path.Base(r.URL.Path)))
	})
}

// AnyToken lets through the requests of every caller who is known.
func (g *Guard) AnyToken(next http.Handler) http.Handler {
	return g.gate(next, func(tiers.Caller, *http.Request) error { return nil })
}

func (g *Guard) gate(next http.Handler, check func(tiers.Caller, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		caller, err := g.authenticate(r)
		if err != nil {
			w.Header().Set("WWW-Authenticate", "Bearer")
			err = connect.NewError(connect.CodeUnauthenticated, err)
		} else {
			err = check(caller, r)
		}
		if err != nil {
			_ = g.refusals.Write(w, r, err)
			return
		}
		next.ServeHTTP(w, r.WithContext(tiers.WithCaller(r.Context(), caller)))
	})
}

// authenticate finds the caller by the request's token. Only the console, which calls
// within the process, can instead put a person into the request's context.
func (g *Guard) authenticate(r *http.Request) (tiers.Caller, error) {
	if caller := tiers.CallerOf(r.Context()); caller.Person {
		return caller, nil
	}
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	secret = strings.TrimSpace(secret)
	if secret == "" || !strings.EqualFold(scheme, "Bearer") {
		return tiers.Caller{}, errors.New(`an admin token is needed: send the header "Authorization: Bearer TOKEN"`)
	}
	// Comparing hashes hides the root token's length too.
	hash, root := tiers.HashSecret(secret), tiers.HashSecret(g.config.RootToken)
	if subtle.ConstantTimeCompare(hash[:], root[:]) == 1 {
		return tiers.Caller{Name: tiers.RootName, Role: tiers.Admin}, nil
	}

	state := g.config.Store.State()
	name, found := state.TokenWithHash(hash[:])
	if !found {
		return tiers.Caller{}, errors.New("the admin token is unknown or revoked; use the service's own, or ask an admin for a named one")
	}
	token := state.Tokens()[name]
	if g.config.Now().Unix() >= tiers.EndOf(token.Until) {
		return tiers.Caller{}, fmt.Errorf("the admin token %q ended at %s; ask an admin for another", name, tiers.FormatTime(time.Unix(token.Until, 0)))
	}
	g.config.NoteUse(token.Sha256)
	return tiers.Caller{Name: name, Role: token.Role, Account: token.Account}, nil
}

// methodOf takes "/SERVICE/METHOD".
func methodOf(procedure string) string {
	_, method, _ := strings.Cut(strings.TrimPrefix(procedure, "/"), "/")
	return method
}

func denied(err error) error {
	if err == nil {
		return nil
	}
	return connect.NewError(connect.CodePermissionDenied, err)
}

// confinedTo is the error for a request about another account. Its text does not depend on that
// account, so it does not reveal whether the account exists.
func confinedTo(caller tiers.Caller) error {
	return denied(fmt.Errorf("%s is confined to the account %q", caller, caller.Account))
}
