package console_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
	"example.com/rlsd/tiers"
)

// fleet is three replicas on one clock, which starts at noon so that no window ends by chance.
type fleet struct {
	etcd     *harness.Etcd
	clock    *harness.Clock
	noon     time.Time
	replicas []*harness.Rlsd
}

func startFleet(t *testing.T) *fleet {
	f := &fleet{etcd: harness.StartEtcd(t, 1), noon: time.Date(2031, time.March, 10, 12, 0, 0, 0, time.UTC)}
	f.clock = harness.NewClock(t, f.noon)
	for range 3 {
		r := harness.NewRlsd(t, harness.RlsdOptions{Etcd: f.etcd.Endpoints(), Flags: []string{"--peer-timeout", "5s"}})
		r.UseClock(t, f.clock)
		r.Start(t)
		f.replicas = append(f.replicas, r)
	}
	u := signedIn(t, f.replicas[0], harness.AdminToken)
	harness.WaitFor(t, "all replicas on the overview", func() bool { return strings.Count(u.get("/").part("replicas"), "Owning") == 3 })
	return f
}

// run gives a command to the first replica, and waits until the others have its change.
func (f *fleet) run(t *testing.T, args ...string) string {
	output := f.replicas[0].Run(t, args...)
	f.catchUp(t)
	return strings.TrimSpace(output)
}

// catchUp posts a search to each replica, since a replica catches up with etcd before it answers a form.
func (f *fleet) catchUp(t *testing.T) {
	u := signedIn(t, f.replicas[0], harness.AdminToken)
	for _, r := range f.replicas {
		u.base = r.AdminURL
		u.post("/contracts", "search", "nothing").is(http.StatusOK)
	}
}

// ask sends a call so many times, to each replica in turn.
func (f *fleet) ask(t *testing.T, times int, cost uint32, descriptor string) {
	for i := range times {
		ask(t, f.replicas[i%len(f.replicas)], cost, descriptor)
	}
}

func ask(t testing.TB, r *harness.Rlsd, cost uint32, descriptor string) {
	request := harness.Describe("api", descriptor)
	request.HitsAddend = cost
	_, err := r.RateLimit().ShouldRateLimit(t.Context(), request)
	require.NoError(t, err)
}

// shows reloads a page until it has the text, for what reaches a replica through the journal.
func (u *user) shows(path, text string) (p *page) {
	u.t.Helper()
	harness.WaitFor(u.t, fmt.Sprintf("%q on %s", text, path), func() bool {
		p = u.get(path)
		return strings.Contains(p.text(), text)
	})
	return p
}

// The subtests share the fleet, and the last ones move its clock and take it apart.
func TestThreeReplicas(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	t.Run("why am I getting 429s", f.testDenials)
	t.Run("a rule's page", f.testRulePage)
	t.Run("behind a proxy that ends TLS and has no affinity", f.testProxy)
	t.Run("edits through different replicas", f.testEdits)
	t.Run("midnight", f.testMidnight)
	t.Run("a session runs out", f.testExpiry)
	t.Run("a replica and then etcd are down", f.testOutages)
}

// requireSecureCookies checks each cookie that a redirect gives the user, as that after signing in does.
func requireSecureCookies(u *user) {
	u.http.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		for _, cookie := range next.Response.Cookies() {
			require.True(u.t, cookie.Secure, cookie.Name)
		}
		return nil
	}
}

func (f *fleet) testProxy(t *testing.T) {
	var turn atomic.Int64
	proxy := httptest.NewTLSServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: f.replicas[turn.Add(1)%3].AdminAddress})
		r.Out.Host = r.In.Host
	}})
	defer proxy.Close()
	u := &user{t, proxy.URL, proxy.Client()}
	u.http.Jar, _ = cookiejar.New(nil)
	submit := func(p *page, button string, typed ...string) *page {
		p.sends.Set("Origin", proxy.URL)
		return p.press(button, typed...)
	}

	requireSecureCookies(u)
	account := submit(u.get(accountPath("proxied")), "Sign in", "token", harness.AdminToken).is(http.StatusOK, "proxied")
	saved := submit(submit(account.follow("Add contract"), reviewButton, "per_minute", "500"), "Save contract")
	// The page after a save comes from another replica, and has the change all the same.
	saved.is(http.StatusOK, "The contract is saved", "500 a minute")
	submit(saved, "Sign out").is(http.StatusOK, "Admin token")
}

func (f *fleet) testEdits(t *testing.T) {
	f.run(t, "contract", "add", "shared", "--minute", "100", "--hour", "1000", "--day", "10000")
	sales := signedIn(t, f.replicas[1], f.run(t, "token", "create", "sales", "--role", "editor"))
	first := sales.get(accountPath("shared")).follow("Edit").press(reviewButton, "per_minute", "200", "reason", "theirs")
	second := signedIn(t, f.replicas[2], harness.AdminToken).get(accountPath("shared")).follow("Edit").press(reviewButton, "per_hour", "2000")

	sales.base = f.replicas[0].AdminURL
	first.press("Save changes").is(http.StatusOK, "200 a minute, 1,000 an hour")
	second.press("Save changes").is(http.StatusConflict, "sales contract.edit", "theirs").holds("per_minute", "200", "per_hour", "2000").
		press(reviewButton).press("Save changes").is(http.StatusOK, "200 a minute, 2,000 an hour")

	f.replicas[2].Run(t, "token", "revoke", "sales")
	first.press("Save changes").is(http.StatusOK, "Admin token")
}

func (f *fleet) testMidnight(t *testing.T) {
	f.run(t, "contract", "add", "night", "--limit", "2/day", "--until", "2031-03-10")
	u := signedIn(t, f.replicas[1], harness.AdminToken)
	midnight := f.noon.Add(12 * time.Hour)
	f.clock.Set(t, midnight.Add(-time.Minute))
	f.ask(t, 3, 1, "account=night")
	u.get(accountPath("night")).is(http.StatusOK, "Today 2 / 2", "That goes on until 00:00:00 UTC on 11 March 2031")

	// The last moment passes by itself.
	f.clock.Set(t, midnight.Add(-300*time.Millisecond))
	u.shows(accountPath("night"), "Today 0 / 7,200")
	after := u.shows(accountPath("night"), "10 Mar 2031: 2 of 2 admitted, 1 denied")
	require.Contains(t, after.part("denials"), "That has ended")
	require.Contains(t, after.part("timeline"), "Ended 2 a day")
	require.Equal(t, "This month 2 / unlimited No limit", after.part("used-month"))
	require.NotContains(t, u.get("/").part("denied"), "night")
}

func (f *fleet) testExpiry(t *testing.T) {
	start := f.noon.Add(13 * time.Hour)
	f.clock.Set(t, start)
	u := signedIn(t, f.replicas[0], harness.AdminToken)
	f.clock.Set(t, start.Add(tiers.SessionLength-time.Minute))
	review := u.get(accountPath("late")).follow("Suspend").press(reviewButton)
	require.Contains(t, u.get("/").part("throttled"), "Nobody was throttled")

	f.clock.Set(t, start.Add(tiers.SessionLength+time.Minute))
	for _, r := range f.replicas {
		u.base = r.AdminURL
		u.get(accountPath("late")).is(http.StatusOK, "Admin token").holds("next", accountPath("late"))
	}
	review.press("Suspend account").press("Sign in", "token", harness.AdminToken).is(http.StatusOK, "Suspend the account")
	require.False(t, stored(t, f.replicas[2], "late").InForce.Suspended)
}

func (f *fleet) testOutages(t *testing.T) {
	f.run(t, "contract", "add", "steady", "--limit", "3/day")
	f.ask(t, 9, 1, "account=steady")
	u := signedIn(t, f.replicas[0], harness.AdminToken)
	u.get(accountPath("steady")).is(http.StatusOK, "6 requests were denied")
	u.shows("/?window=day", "steady Launch 3 / 3")

	// No caller has used this rule, so its page needs no counter from the replica that hangs.
	rulePage := attr(u.get("/rules").labelled("a", "route=login,remote_address=10.0.0.0/8"), "href")
	require.NotContains(t, u.get(rulePage).is(http.StatusOK).part("traffic"), "did not answer")

	f.replicas[2].Freeze(t)
	u.get("/denied").is(http.StatusOK, "steady", "1 replica did not answer")
	u.get(rulePage).is(http.StatusOK, "1 replica did not answer, so some hits and denials may be missing")
	f.replicas[2].Kill()
	u.shows(accountPath("steady"), "Today 3 / 3").is(http.StatusOK, "4 requests were denied")

	f.etcd.Kill()
	u.get(accountPath("steady")).is(http.StatusOK, "Today 3 / 3", "4 requests were denied", "3 a day", "The audit trail cannot be read now")
}

func TestTheConsoleOnItsOwnTLS(t *testing.T) {
	t.Parallel()
	// This server only lends its certificate, and a client that trusts it.
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	write := func(kind string, content []byte) string {
		file := filepath.Join(t.TempDir(), "file.pem")
		require.NoError(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600))
		return file
	}
	r := harness.StartRlsd(t, harness.RlsdOptions{
		Flags:    []string{"--admin-tls-cert", write("CERTIFICATE", lender.Certificate().Raw), "--admin-tls-key", write("PRIVATE KEY", key)},
		AdminTLS: lender.Client().Transport.(*http.Transport).TLSClientConfig,
	})
	u := stranger(t, r)
	requireSecureCookies(u)
	u.get(accountPath("acme")).press("Sign in", "token", harness.AdminToken).follow("Boost").
		press(reviewButton, "per_minute", "50").press("Start boost").is(http.StatusOK, "The boost is saved")
}
