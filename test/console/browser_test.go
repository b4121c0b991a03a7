//go:build browser

package console_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

func TestByKeyboardFromSignInToAContractThatEnvoyEnforces(t *testing.T) {
	r := harness.StartRlsd(t, harness.RlsdOptions{})
	gateway := harness.StartPatientEnvoy(t, harness.EnvoyConfig(t, harness.StartUpstream(t), r))
	key := r.CreateKey(t, "acme")
	// The day is the window that binds, so the test may take as long as it likes.
	r.Run(t, "contract", "add", "acme", "--minute", "100", "--hour", "100", "--day", "5")
	admittedOf := func(requests int) (admitted int) {
		for range requests {
			if status := gateway.Get(t, "/listings", key).Status; status == http.StatusOK {
				admitted++
			} else {
				require.Equal(t, http.StatusTooManyRequests, status)
			}
		}
		return admitted
	}
	harness.AvoidHourBoundary(time.Minute)

	b := startBrowser(t)
	b.load(chromedp.Navigate(r.AdminURL))
	b.signIn(newToken(t, r, "sales", "editor"))
	require.Empty(t, evaluate[string](b, "document.cookie"))
	// The shortcut leads to the search. Unlike a keyboard, chromedp then types it too.
	b.keys("/" + kb.Backspace + "acme")
	b.enter()
	require.Equal(t, "Today 0 / 5 5 left", b.text("#used-day"))

	require.Equal(t, 5, admittedOf(8))
	b.waitForText("#used-day", "5 / 5 0 left")
	require.Contains(t, b.text("#usage"), "Nothing is left of the limit of 5 a day")
	require.Positive(t, evaluate[int](b, `document.querySelectorAll(".chart rect").length`))

	b.press("Edit")
	b.fill("Per day", "twenty")
	b.fill("Reason", "upgrade")
	b.enter()
	require.Contains(t, b.text("#per_day-help"), "not a limit")
	b.fill("Per minute", "100")
	b.fill("Per day", "20")
	b.enter()
	require.Contains(t, b.text("#review"), "Per day 5 Raised 20")
	require.Zero(t, admittedOf(1))

	b.press("Save changes")
	require.Equal(t, "The contract is changed.", b.text("#done"))
	require.Contains(t, b.text("#audit"), "sales contract.edit upgrade")
	require.Equal(t, 15, admittedOf(25))
	b.waitForText("#used-day", "20 / 20")

	r.Run(t, "token", "revoke", "sales")
	b.waitForText("main", "These figures have stopped updating")
}

func TestByKeyboardThroughTheCompanysLogin(t *testing.T) {
	p := newProvider(t)
	r := harness.StartRlsd(t, p.options())
	p.start(r.AdminURL)
	b := startBrowser(t)
	logIn := func(name string) {
		b.press(companyLogin)
		b.fill("Username:", name)
		b.fill("Password:", password)
		b.enter()
	}

	b.load(chromedp.Navigate(r.AdminURL + accountPath("acme")))
	logIn("nick")
	require.Contains(t, b.text("[role=alert]"), "nick@example.com, who has no role")
	require.Equal(t, r.AdminURL+"/sign-in", evaluate[string](b, "location.href"))
	b.checkLayout("sign-in-refused")

	logIn("sam+sales")
	require.Equal(t, "acme", b.text("h1"))
	b.press("Suspend")
	b.press(reviewButton)
	b.press("Suspend account")
	require.Contains(t, b.text("#audit"), "sam@example.com account.suspend")
	require.Len(t, b.cookies(), 1, "only the session is left")

	b.press("Sign out")
	require.Equal(t, "Sign in", b.text("h1"))
}
