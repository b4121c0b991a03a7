package console_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/zitadel/oidc/v3/example/server/exampleop"
	"github.com/zitadel/oidc/v3/example/server/storage"
	"github.com/zitadel/oidc/v3/pkg/oidc"

	"example.com/rlsd/test/harness"
)

const (
	companyLogin = "Use your company’s login"
	password     = "a password"
)

// provider is zitadel's example of an OpenID provider, with its own login page.
type provider struct {
	*httptest.Server
	down atomic.Bool
}

// staff has an account for every user name. A name is NAME or NAME+GROUP, and its address
// is NAME@example.com, which is verified unless the name is "unverified".
type staff struct{}

func (staff) ExampleClientID() string { return storage.ServiceUserID }

func (s staff) GetUserByUsername(id string) *storage.User { return s.GetUserByID(id) }

func (staff) GetUserByID(id string) *storage.User {
	name, _, _ := strings.Cut(id, "+")
	return &storage.User{ID: id, Username: id, Password: password, Email: name + "@example.com", EmailVerified: name != "unverified"}
}

// withGroups adds a claim that the example lacks.
type withGroups struct{ *storage.Storage }

func (s withGroups) SetUserinfoFromToken(ctx context.Context, info *oidc.UserInfo, token, subject, origin string) error {
	info.AppendClaims("groups", strings.Split(subject, "+")[1:])
	return s.Storage.SetUserinfoFromToken(ctx, info, token, subject, origin)
}

// newProvider has an address, and answers nothing until it is started.
func newProvider(t *testing.T) *provider {
	p := &provider{Server: httptest.NewUnstartedServer(nil)}
	t.Cleanup(p.Close)
	return p
}

// issuer is on another site than the console's 127.0.0.1, as a real one is, which bears on cookies.
func (p *provider) issuer() string {
	return "http://" + strings.Replace(p.Listener.Addr().String(), "127.0.0.1", "localhost", 1) + "/"
}

// options are those of a replica that trusts the provider.
func (p *provider) options(flags ...string) harness.RlsdOptions {
	return harness.RlsdOptions{
		Env:   []string{"RLSD_OIDC_CLIENT_SECRET=the secret", "RLSD_OIDC_EDITORS=group:sales,unverified@example.com"},
		Flags: append([]string{"--oidc-issuer", p.issuer(), "--oidc-client-id", "rlsd", "--oidc-viewers", "vera@example.com"}, flags...),
	}
}

// start registers the console under each of its URLs.
func (p *provider) start(consoles ...string) {
	var callbacks []string
	for _, console := range consoles {
		callbacks = append(callbacks, console+"/sign-in/callback")
	}
	clients := map[string]*storage.Client{"rlsd": storage.WebClient("rlsd", "the secret", callbacks...)}
	serve := exampleop.SetupServer(p.issuer(), withGroups{storage.NewStorageWithClients(staff{}, clients)}, nil, false)
	p.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.down.Load() {
			http.Error(w, "down for maintenance", http.StatusServiceUnavailable)
			return
		}
		serve.ServeHTTP(w, r)
	})
	p.Start()
}

// logIn fills in the provider's page, to which the user has been led.
func (p *provider) logIn(login *page, name string) *page {
	atProvider := *login.user
	atProvider.base = strings.TrimSuffix(p.issuer(), "/")
	form := *login
	form.user = &atProvider
	arrived := form.press("Login", "username", name, "password", password)
	arrived.user = login.user
	return arrived
}
