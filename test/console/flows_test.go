//go:build browser

package console_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

// decide makes a real decision, and returns the limit for the day that it was held to, or the error's code.
func decide(t *testing.T, r *harness.Rlsd, account string) string {
	response, err := r.RateLimit().ShouldRateLimit(t.Context(), harness.Request(account))
	require.NoError(t, err)
	var denial struct{ Error struct{ Code string } }
	if json.Unmarshal(response.RawBody, &denial) == nil {
		return denial.Error.Code
	}
	for _, header := range response.ResponseHeadersToAdd {
		if _, day, found := strings.Cut(header.Value, `"day";q=`); found {
			return strings.TrimSuffix(day, ";w=86400")
		}
	}
	return "no limit"
}

func TestFlows(t *testing.T) {
	r := harness.StartRlsd(t, harness.RlsdOptions{})
	b := startBrowser(t)
	b.load(chromedp.Navigate(r.AdminURL))
	b.signIn(newToken(t, r, "sales", "editor"))
	run := func(name string, flow func(t *testing.T, b *browser)) {
		t.Run(name, func(t *testing.T) { flow(t, &browser{t, b.ctx}) })
	}
	open := func(b *browser, account string) { b.load(chromedp.Navigate(r.AdminURL + accountPath(account))) }
	save := func(b *browser, button string) {
		b.press(reviewButton)
		b.press(button)
	}

	run("a boost raises Launch, and is not called Enterprise", func(t *testing.T, b *browser) {
		open(b, "boosted")
		b.press("Boost")
		b.fill("Per day", "9,000")
		save(b, "Start boost")
		require.Equal(t, "9000", decide(t, r, "boosted"))
		require.Contains(t, b.text("#in-force"), "Launch Boosted Per minute Launch plan 10")
		b.press("End")
		b.press(reviewButton)
		require.Contains(t, b.text("main"), "This lowers the limits now, until")
		b.press("End boost")
		require.Equal(t, "7200", decide(t, r, "boosted"))
	})
	run("a renewal follows with no gap, from the date as it is printed", func(t *testing.T, b *browser) {
		r.Run(t, "contract", "add", "renewing", "--minute", "100", "--hour", "1000", "--day", "10000", "--from", "2020-01-01", "--until", "2020-06-30")
		open(b, "renewing")
		b.press("Renew")
		b.fill("Per day", "20000")
		b.fill("Until", "12m")
		b.press(reviewButton)
		require.Contains(t, b.text("#until-help"), "could be months or minutes")
		b.fill("Per day", "20000")
		b.fill("Until", "end of 30 Jun 2090")
		save(b, "Save renewal")
		require.Contains(t, b.text("#timeline"), "1 Jul 2020 to end of 30 Jun 2090")
		require.Contains(t, b.text("#audit"), "end of 30 Jun 2090")
		require.NotContains(t, b.text("main"), "1 Jul 2090")
		require.Equal(t, "20000", decide(t, r, "renewing"))
	})
	run("each subscription's row changes that one alone", func(t *testing.T, b *browser) {
		r.Run(t, "account", "subscribe", "moving", "listings", "growth", "--from", "2020-01-01")
		r.Run(t, "account", "subscribe", "moving", "listings", "launch", "--from", "2090-01-01")
		open(b, "moving")
		b.press("Edit")
		b.fill("From", "1 Feb 2090")
		b.press(reviewButton)
		require.Regexp(t, `^Edited listings subscription s-\w+ From 1 Jan 2090 → 1 Feb 2090$`, b.text(".changes"))
		b.press("Save changes")
		require.Contains(t, b.text("#in-force"), "End of 31 Jan 2090")
		b.press("Remove")
		save(b, "Remove subscription")
		require.Contains(t, b.text("#in-force"), "None scheduled")
		require.Equal(t, "36000", decide(t, r, "moving"))
		b.press("Unsubscribe")
		save(b, "Unsubscribe")
		require.Equal(t, "7200", decide(t, r, "moving"))
		require.Contains(t, b.text("#timeline"), "Ended Growth plan 1 Jan 2020 to")
	})
	run("an account is suspended and resumed", func(t *testing.T, b *browser) {
		open(b, "abuser")
		b.press("Suspend")
		save(b, "Suspend account")
		require.Equal(t, "ACCOUNT_SUSPENDED", decide(t, r, "abuser"))
		b.waitForText("#denials", "1 request was denied because the account was suspended")
		r.Run(t, "account", "resume", "abuser")
		b.waitForText("#usage", "Throttled lately")
		require.Empty(t, b.text("#status"))
	})
	run("the timeline follows the live cards", func(t *testing.T, b *browser) {
		open(b, "live")
		r.Run(t, "account", "subscribe", "live", "listings", "growth")
		b.waitForText("#in-force", "Growth")
		require.Contains(t, b.text("#timeline"), "In force Growth plan")
		require.NotContains(t, b.text("main"), "not registered")
	})
	run("Back keeps every field and the version", func(t *testing.T, b *browser) {
		r.Run(t, "contract", "add", "back", "--minute", "100", "--hour", "1000", "--day", "10000")
		open(b, "back")
		b.press("Edit")
		b.fill("Per day", "20000")
		b.fill("Note", "mine")
		b.press(reviewButton)
		r.Run(t, "contract", "edit", "back", stored(t, r, "back").InForce.Contract.Id, "--hour", "5555")
		b.back()
		require.Equal(t, []string{"1000", "20000", "mine"}, evaluate[[]string](b, `[per_hour.value, per_day.value, note.value]`))
		b.press(reviewButton)
		require.Contains(t, b.text("#conflict"), "changed while you were editing")
		save(b, "Save changes")
		require.Contains(t, b.text("#timeline"), "5,555 an hour, 20,000 a day")

		b.press("Create a key")
		save(b, "Create key")
		key := b.text("#secret")
		b.press("Go to the account")
		for range 8 {
			b.back()
			require.Contains(t, b.text("body"), "Sign out", "Back led to the browser's own error page")
		}
		require.NotContains(t, evaluate[string](b, "JSON.stringify(history.state) + location"), key)
	})
	run("a pasted key finds its account, and stays out of addresses", func(t *testing.T, b *browser) {
		key := r.CreateKey(t, "leaky")
		for _, pasted := range []string{key[:len(key)-1], "Bearer " + key} {
			b.do(chromedp.Focus(chromedp.CSS("#find")))
			b.keys(pasted)
			b.enter()
			require.NotContains(t, evaluate[string](b, "location + document.documentElement.outerHTML")+r.Logs(), key[:20])
		}
		require.Equal(t, "leaky", b.text("h1"))
		require.Contains(t, b.text("#found"), "is active")
		require.Contains(t, b.text("#keys"), "ends in "+key[len(key)-4:])
	})
	run("Reload shows what is stored now", func(t *testing.T, b *browser) {
		r.Run(t, "contract", "add", "reload", "--minute", "100", "--hour", "1000", "--day", "10000")
		open(b, "reload")
		b.press("Edit")
		r.Run(t, "contract", "edit", "reload", stored(t, r, "reload").InForce.Contract.Id, "--hour", "5555")
		b.loadByScript(`location.reload()`)
		require.Equal(t, "5555", evaluate[string](b, "per_hour.value"))
	})
	run("the words for a customer stay selected while the page refreshes", func(t *testing.T, b *browser) {
		harness.AvoidHourBoundary(30 * time.Second)
		r.Run(t, "contract", "add", "spent", "--minute", "100", "--hour", "1", "--day", "100")
		hit(t, r, "spent", 2)
		open(b, "spent")
		evaluate[bool](b, `getSelection().selectAllChildren(document.getElementById("explanation-0")), true`)
		r.Hit(t, "spent")
		b.waitForText("#denied", "2 requests went over a limit")
		require.Contains(t, evaluate[string](b, "getSelection().toString()"), "1 request was denied by the account's limit of 1 an hour")
		evaluate[bool](b, `getSelection().removeAllRanges(), true`)
		b.waitForText("#denials", "2 requests were denied")
	})
}

func TestThreeReplicasAndAnEtcdThatHangsDuringASave(t *testing.T) {
	etcd := harness.StartEtcd(t, 1)
	var replicas []*harness.Rlsd
	for range 3 {
		replicas = append(replicas, harness.StartRlsd(t, harness.RlsdOptions{Etcd: etcd.Endpoints(), Flags: []string{"--peer-timeout", "5s"}}))
	}
	b := startBrowser(t)
	b.load(chromedp.Navigate(replicas[0].AdminURL))
	b.signIn(harness.AdminToken)

	// A cookie goes to every port of a host, so the session holds on the second replica too.
	b.load(chromedp.Navigate(replicas[1].AdminURL + accountPath("acme")))
	b.press("Add contract")
	b.fill("Per day", "9000")
	b.press(reviewButton)
	etcd.Members[0].Freeze(t)
	b.press("Save contract")
	require.Contains(t, b.text("[role=alert]"), "etcd did not")
	require.Equal(t, "9000", evaluate[string](b, "per_day.value"))
	require.Equal(t, "7200", decide(t, replicas[2], "acme"))

	etcd.Members[0].Thaw(t)
	b.press(reviewButton)
	b.press("Save contract")
	for i, r := range replicas {
		harness.WaitFor(t, fmt.Sprint("replica ", i, " to enforce it"), func() bool { return stored(t, r, "acme").Registered })
		require.Equal(t, "9000", decide(t, r, "acme"))
	}
	require.Len(t, stored(t, replicas[0], "acme").Account.Contracts, 1)

	thief := stranger(t, replicas[2])
	thief.http.Jar.SetCookies(&url.URL{Scheme: "http", Host: replicas[2].AdminAddress}, b.cookies())
	review := thief.get(accountPath("acme")).follow("Suspend").press(reviewButton)
	b.press("Sign out")
	review.press("Suspend account").is(http.StatusOK, "Admin token")
	require.Equal(t, "9000", decide(t, replicas[2], "acme"))
}
