package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"connectrpc.com/connect"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/console/identity"
	"example.com/rlsd/tiers"
)

const (
	callbackPath = "/sign-in/callback"
	// Each attempt has a cookie of its own, named by its state, so that several tabs can sign in at once.
	attemptCookiePrefix = "rlsd_sign_in_"
	attemptLife         = 10 * time.Minute
	// maxNextBytes leaves an attempt within the 4 KB that a browser keeps of a cookie.
	maxNextBytes = 2000
)

// ownPage matches an address within the console, and none that leads to another host.
var ownPage = regexp.MustCompile(`^(/[a-z]+)+(\?[!-~]*)?$`)

type signInPage struct {
	Next string
	// HasProvider offers the company's login.
	HasProvider               bool
	TokenError, ProviderError string
}

// attempt is a sign-in that has gone to the provider.
type attempt struct {
	identity.Attempt
	Next    string
	Started int64
}

func showSignIn(v *visit) error {
	return v.renderSignIn(http.StatusOK, signInPage{Next: v.value("next")})
}

func (v *visit) renderSignIn(status int, page signInPage) error {
	page.HasProvider = v.provider.Enabled()
	return v.render(status, "sign-in", "Sign in", page)
}

// nextPage is where the person wanted to go before they had to sign in.
func (v *visit) nextPage() string {
	if next := v.value("next"); len(next) <= maxNextBytes && ownPage.MatchString(next) {
		return next
	}
	return "/"
}

func signInWithToken(v *visit) error {
	token := v.value("token")
	user, err := v.api.WhoAmI(withToken(v.ctx, token), &adminv1.WhoAmIRequest{})
	switch {
	case connect.CodeOf(err) == connect.CodeUnauthenticated:
		return v.renderSignIn(http.StatusUnauthorized, signInPage{Next: v.value("next"), TokenError: "That token is unknown or revoked, or has ended. An API key does not work here."})
	case err != nil:
		return err
	case user.Role == adminv1.Role_ROLE_KEYS:
		return v.renderSignIn(http.StatusForbidden, signInPage{Next: v.value("next"), TokenError: "A token with the keys role is for programs. The console needs a viewer's, at least."})
	}
	v.cookies.startSession(v.w, session{Token: token}, usesTLS(v.r), v.now())
	return v.redirect(v.nextPage())
}

// goToProvider answers a link, because the content security policy lets no form lead to another host.
// The callback can follow the Host header, since the provider accepts only those that were registered with it.
func goToProvider(v *visit) error {
	callback := url.URL{Scheme: "http", Host: v.r.Host, Path: callbackPath}
	if usesTLS(v.r) {
		callback.Scheme = "https"
	}
	address, begun, err := v.provider.Begin(v.ctx, callback.String())
	if err != nil {
		return v.refuseSignIn(http.StatusServiceUnavailable, v.nextPage(), err)
	}
	v.cookies.set(v.w, attemptCookiePrefix+begun.State, attempt{begun, v.nextPage(), v.now().Unix()}, attemptLife, usesTLS(v.r))
	return v.redirect(address)
}

func returnFromProvider(v *visit) error {
	// The address holds the provider's code, which should not stay in the browser's history.
	v.revisit = "/sign-in"
	var begun attempt
	cookie := attemptCookiePrefix + v.value("state")
	if !v.cookies.read(v.r, cookie, &begun) || v.now().Sub(time.Unix(begun.Started, 0)) > attemptLife {
		return v.refuseSignIn(http.StatusBadRequest, "", errors.New("this sign-in took too long, or was not begun in this browser; try again"))
	}
	v.cookies.clear(v.w, v.r, cookie)
	if code := v.value("error"); code != "" {
		return v.refuseSignIn(http.StatusForbidden, begun.Next, fmt.Errorf("the provider refused the sign-in: %.300s", cmp.Or(v.value("error_description"), code)))
	}
	person, err := v.provider.Finish(v.ctx, begun.Attempt, v.value("code"))
	if _, noRole := errors.AsType[identity.NoRoleError](err); noRole {
		return v.refuseSignIn(http.StatusForbidden, begun.Next, err)
	} else if err != nil {
		return v.refuseSignIn(http.StatusBadGateway, begun.Next, err)
	}
	v.log.Info("a person signed in to the console", "name", person.Name)
	v.cookies.startSession(v.w, session{Person: &person}, strings.HasPrefix(begun.CallbackURL, "https:"), v.now())
	return v.redirect(begun.Next)
}

func (v *visit) refuseSignIn(status int, next string, why error) error {
	v.log.Warn("a sign-in through the OpenID provider failed", "error", why)
	return v.renderSignIn(status, signInPage{Next: next, ProviderError: fmt.Sprintf("%.1000v", why)})
}

// actingAs makes the calls to the admin API under the returned context those of the
// session's token or person. The API refuses them for a person who has lost their role.
func (v *visit) actingAs(s session) context.Context {
	if s.Person != nil {
		if caller, hasRole := v.provider.Caller(*s.Person); hasRole {
			return tiers.WithCaller(v.ctx, caller)
		}
	}
	return withToken(v.ctx, s.Token)
}

func signOut(v *visit) error {
	session := v.cookies.session(v.r, v.now())
	v.cookies.clear(v.w, v.r, sessionCookie)
	_, err := v.api.EndSession(v.actingAs(session), &adminv1.EndSessionRequest{Session: session.message()})
	if err != nil && connect.CodeOf(err) != connect.CodeUnauthenticated {
		status, cause := explain(err)
		return refusal{status, "you are signed out in this browser, but a copy of its cookie would work until the session runs out, because " + cause}
	}
	return v.redirect("/sign-in")
}
