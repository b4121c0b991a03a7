package console

import (
	"net/http"
	"regexp"
	"time"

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
	v.sessions.start(v.w, v.r, token, time.Now())
	if !ownPage.MatchString(next) {
		next = "/"
	}
	return v.redirect(next)
}

func signOut(v *visit) error {
	v.sessions.end(v.w, v.r)
	return v.redirect("/sign-in")
}
