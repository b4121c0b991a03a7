package console

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"connectrpc.com/connect"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
)

const (
	maxEditedRulesBytes = 512 << 10
	// maxFormBytes leaves room for a domain's rules. A form carries them twice, and escaping can triple each copy.
	maxFormBytes = 8 * maxEditedRulesBytes
)

// visit is one request to the console.
type visit struct {
	*console
	w http.ResponseWriter
	r *http.Request
	// ctx carries the session's token or person to the admin API.
	ctx context.Context
	// user is nil on a public page.
	user *adminv1.WhoAmIResponse
	// revisit is the address to show this page by again, if it answers a POST.
	revisit string
}

func (c *console) public(serve func(*visit) error) http.Handler { return c.handle(withForm(serve)) }

// private serves a page to anyone who is signed in.
func (c *console) private(serve func(*visit) error) http.Handler {
	return c.signedIn(adminv1.Role_ROLE_VIEWER, withForm(serve))
}

func withForm(serve func(*visit) error) func(*visit) error {
	return func(v *visit) error {
		if err := v.readForm(); err != nil {
			return err
		}
		return serve(v)
	}
}

// signedIn asks for a session with the role, and leaves the body unread.
func (c *console) signedIn(role adminv1.Role, serve func(*visit) error) http.Handler {
	return c.handle(func(v *visit) error {
		if err := v.identify(); connect.CodeOf(err) == connect.CodeUnauthenticated {
			return v.redirect(link("/sign-in", "next", v.r.URL.RequestURI()))
		} else if err != nil {
			return err
		}
		if !v.has(role) {
			return refusal{http.StatusForbidden, "this needs the " + adminmsg.EnumWord(role) + " role, and you have the " + adminmsg.EnumWord(v.user.Role) + " role"}
		}
		return serve(v)
	})
}

func (v *visit) identify() error {
	session := v.cookies.session(v.r, v.now())
	v.ctx = v.actingAs(session)
	// Latest makes this replica catch up with etcd first. A submitted form needs that to see a
	// sign-out on another replica. The page that follows a form needs it to show what was just saved.
	latest := v.posted() || v.r.URL.Query().Has("done") && v.r.URL.Path != livePath
	_, err := v.api.CheckSession(v.ctx, &adminv1.CheckSessionRequest{Session: session.message(), Latest: latest})
	if err == nil {
		v.user, err = v.api.WhoAmI(v.ctx, &adminv1.WhoAmIRequest{})
	}
	return err
}

func (v *visit) has(role adminv1.Role) bool {
	return tiers.Includes(tiers.Role(v.user.GetRole()), tiers.Role(role))
}

func (v *visit) canEdit() bool { return v.has(adminv1.Role_ROLE_EDITOR) }
func (v *visit) isAdmin() bool { return v.has(adminv1.Role_ROLE_ADMIN) }

func (c *console) handle(serve func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{console: c, w: w, r: r, ctx: r.Context()}
		if r.Method == http.MethodPost {
			v.revisit = r.URL.RequestURI()
		}
		if err := serve(v); err != nil {
			v.showError(err)
		}
	})
}

func (v *visit) readForm() error {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxFormBytes)
	err := v.r.ParseForm()
	if isTooLarge(err) {
		return refusal{http.StatusRequestEntityTooLarge, "the form is too large; go back and shorten its text"}
	}
	return v.checkForm(err)
}

// checkForm takes the error from parsing the form.
func (v *visit) checkForm(err error) error {
	if err != nil {
		return refusal{http.StatusBadRequest, "the request cannot be read: " + err.Error()}
	}
	for _, values := range v.r.Form {
		if !utf8.ValidString(values[0]) {
			return refusal{http.StatusBadRequest, "the request holds text that is not UTF-8; check the address"}
		}
	}
	return nil
}

func isTooLarge(err error) bool {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	return tooLarge
}

// value is a field of the form or the query, as it was typed.
func (v *visit) value(name string) string {
	return tidy(v.r.Form.Get(name))
}

// tidy undoes what browsers and pasting add to text.
func tidy(text string) string {
	return strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n"))
}

func (v *visit) redirect(address string) error {
	http.Redirect(v.w, v.r, address, http.StatusSeeOther)
	return nil
}

// link adds the names and values that are not empty to a path. Account ids travel
// in the query because browsers and proxies rewrite slashes and dots in a path.
func link(path string, namesAndValues ...string) string {
	query := url.Values{}
	for i := 0; i < len(namesAndValues); i += 2 {
		if value := namesAndValues[i+1]; value != "" {
			query.Set(namesAndValues[i], value)
		}
	}
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}
