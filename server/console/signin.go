package console

import (
	"net/http"
	"regexp"

	"connectrpc.com/connect"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// ownPage matches an address within the console, and none that leads to another host.
var ownPage = regexp.MustCompile(`^(/[a-z]+)+(\?[!-~]*)?$`)

type signInPage struct{ Next, Error string }

func showSignIn(v *visit) error {
	return v.render(http.StatusOK, "sign-in", "Sign in", signInPage{Next: v.value("next")})
}

func signIn(v *visit) error {
	token, next := v.value("token"), v.value("next")
	if _, err := v.api.WhoAmI(withToken(v.ctx, token), &adminv1.WhoAmIRequest{}); connect.CodeOf(err) == connect.CodeUnauthenticated {
		return v.render(http.StatusUnauthorized, "sign-in", "Sign in", signInPage{next, "That token is unknown or revoked. An API key does not work here."})
	} else if err != nil {
		return err
	}
	v.cookies.start(v.w, v.r, token, v.now())
	if !ownPage.MatchString(next) {
		next = "/"
	}
	return v.redirect(next)
}

func signOut(v *visit) error {
	session := v.cookies.read(v.r, v.now())
	v.cookies.clear(v.w, v.r)
	_, err := v.api.EndSession(withToken(v.ctx, session.Token), &adminv1.EndSessionRequest{Session: session.message()})
	if err != nil && connect.CodeOf(err) != connect.CodeUnauthenticated {
		status, cause := explain(err)
		return refusal{status, "you are signed out in this browser, but a copy of its cookie would work until you revoke your token, because " + cause}
	}
	return v.redirect("/sign-in")
}
