package console_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

// download gives the file behind a link.
func (p *page) download(label string) string {
	response, err := p.http.Get(p.base + attr(p.labelled("a", label), "href"))
	require.NoError(p.t, err)
	defer response.Body.Close()
	file, err := io.ReadAll(response.Body)
	require.NoError(p.t, err)
	return string(file)
}

func TestWhatWasSoldIsEnteredAndShown(t *testing.T) {
	t.Parallel()
	harness.AvoidHourBoundary(time.Minute)
	r := harness.StartRlsd(t, harness.RlsdOptions{})
	run := func(name string, test func(t *testing.T, u *user)) {
		t.Run(name, func(t *testing.T) { test(t, signedIn(t, r, harness.AdminToken)) })
	}
	save := func(form *page, button string, typed ...string) *page {
		form.t.Helper()
		return form.press(reviewButton, typed...).is(http.StatusOK).press(button).is(http.StatusOK)
	}

	run("a plan with meters", func(t *testing.T, u *user) {
		plans := save(u.get("/settings").follow("Add a plan"), "Save plan",
			"name", "ai", "per_minute", "200", "further_limits", "90,000 tokens a minute\nreports=5/minute\n4 in flight")
		require.Contains(t, plans.part("plan-ai"), "4 in flight, 5 reports a minute, 90,000 tokens a minute")
		plans.follow("Add a plan").press(reviewButton, "name", "AI", "per_day", "1").is(http.StatusBadRequest, "a plan with this name already")

		edited := save(plans.open("Edit plan ai").holds("limit:tokens/minute", "90000"), "Save changes", "limit:reports/minute", "", "per_month", "3,000,000")
		require.Contains(t, edited.part("plan-ai"), "3,000,000 a month, 4 in flight, 90,000 tokens a minute")
		save(u.get(accountPath("acme")).follow("Set a subscription"), "Save subscription", "plan", "ai")
		edited.open("Delete plan ai").press(reviewButton).is(http.StatusConflict)
	})
	run("a contract for tokens leaves the requests alone, and its overage is billed", func(t *testing.T, u *user) {
		form := u.get(accountPath("acme")).follow("Add contract")
		form.press(reviewButton, "further_limits", "lots of tokens").is(http.StatusBadRequest, `"lots of tokens" is not a limit`)
		account := save(form, "Save contract", "further_limits", "1,000 tokens a month plus 200 overage")
		require.Regexp(t, `Per month Ai plan 3,000,000 .* Tokens per month Contract c-\w+ 1,000 plus 200 overage`, account.part("in-force"))

		ask(t, r, 1050, "account=acme rlsd.meter=tokens")
		account = u.shows(accountPath("acme")+"&meter=tokens", "1,050 admitted, 50 of them as overage")
		require.Equal(t, "This month 1,050 / 1,000 In overage, 150 left", account.part("used-tokens-month"))
		require.Contains(t, account.part("invoice"), "Open Tokens Ai 1,000 1,050 50")
		require.Regexp(t, `\nacme,tokens,[^,]+,[^,]+,ai,1000,1050,50,0\n`, account.download("Download the invoice"))
		require.Contains(t, account.download("Download CSV"), ",acme,1050,0,0,tokens,50,0\n")
		require.Contains(t, u.get("/").follow("Tokens").follow("Month").part("busiest"), "acme Ai 1,050 / 1,000")

		account.open("Edit contract").holds("limit:tokens/month", "1000", "overage:tokens/month", "200", "per_minute", "").
			press(reviewButton, "overage:tokens/month", "").is(http.StatusOK, "Tokens per month 1,000 plus 200 overage Lowered 1,000")
	})
	run("a top-up is added once, and ended", func(t *testing.T, u *user) {
		review := u.get(accountPath("acme")).follow("Top up").press(reviewButton, "limit:tokens/month", "500")
		review.press("Add top-up")
		account := review.press("Add top-up").is(http.StatusOK, "Adds 500 tokens a month", "with 500 from top-ups 1,500")
		require.NotContains(t, save(account.open("End top-up"), "End top-up").is(http.StatusOK, "The top-up has ended").text(), "from top-ups")
	})
	run("a reset takes a meter and a window", func(t *testing.T, u *user) {
		r.Hit(t, "acme")
		review := u.get(accountPath("acme")).follow("Reset usage").press(reviewButton, "meter", "tokens", "window", "month")
		require.Contains(t, review.part("review"), "After the reset This month tokens 1,050 0 ")
		account := review.press("Reset usage")
		require.Contains(t, account.part("used-tokens-month"), "0 / 1,000 1,000 left, then 200 overage")
		require.Contains(t, account.part("used-month"), "1 / 3,000,000")
	})
	run("a billing date and a zone", func(t *testing.T, u *user) {
		form := u.get(accountPath("tokyo")).follow("Change the date or zone")
		require.Contains(t, form.press(reviewButton, "time_zone", "Tokyo").is(http.StatusBadRequest).part("time_zone-help"), "not a time zone")
		account := save(form, "Save changes", "billing_date", "17 Jan 2027", "time_zone", "Asia/Tokyo")
		require.Regexp(t, `The month renews on 17 \w+ \d+\. The year renews on 17 Jan \d+\. Days start at midnight in Asia/Tokyo`, account.part("periods"))

		form = account.follow("Add contract")
		save(form, "Save contract", "per_day", "5", "from", "1 Mar 2090", "until", "31 Mar 2090").is(http.StatusOK, "1 Mar 2090 to end of 31 Mar 2090").
			open("Edit contract").holds("until", "2090-03-31")
	})
	run("a date is shown as it was typed, in the account's zone", func(t *testing.T, u *user) {
		r.Run(t, "account", "set", "kyoto", "--time-zone", "Asia/Tokyo")
		review := u.get(accountPath("kyoto")).follow("Add contract").press(reviewButton, "per_minute", "1", "from", "1 Apr 2090", "until", "31 Mar 2091")
		review.is(http.StatusOK, "1 Apr 2090 to end of 31 Mar 2091", "lowers the limits from 1 Apr 2090, until end of 31 Mar 2091")
		account := review.press("Save contract")
		require.Contains(t, account.part("timeline"), "1 Apr 2090 to end of 31 Mar 2091")
		require.Contains(t, account.part("in-force"), "End of 31 Mar 2090")
		u.get("/contracts?search=kyoto").is(http.StatusOK, "End of 31 Mar 2091")
		u.get("/audit?account=kyoto").is(http.StatusOK, "From 1 Apr 2090 Until end of 31 Mar 2091")
		account.open("Edit contract").holds("from", "2090-04-01", "until", "2091-03-31").
			press(reviewButton, "until", "1 Apr 2091, 00:00 UTC").is(http.StatusOK, "end of 31 Mar 2091 → 1 Apr 2091, 00:00 UTC")
		u.get("/upload").choose("account,time_zone,per_second,from,until\nosaka,Asia/Tokyo,0,2090-04-01,2091-03-31\n").press("Review the changes").
			is(http.StatusOK, "From 1 Apr 2090 Until end of 31 Mar 2091", "lowers the limits from 1 Apr 2090, until end of 31 Mar 2091")
	})
	run("today's usage is the chart's last bar on the day that the zone changes", func(t *testing.T, u *user) {
		// At every hour, one of these zones has another date than UTC.
		for _, zone := range []string{"Pacific/Kiritimati", "Pacific/Pago_Pago"} {
			r.Hit(t, zone)
			r.Run(t, "account", "set", zone, "--time-zone", zone)
			bars := elements(u.shows(accountPath(zone), "1 of 7,200 admitted").byID("history"), "rect")
			require.Len(t, bars, 1)
			require.Equal(t, "29.15", attr(bars[0], "x"), zone)
		}
	})
	run("a key is limited, edited and rotated", func(t *testing.T, u *user) {
		old := save(u.get(accountPath("acme")).follow("Create a key"), "Create key", "per_day", "100").part("secret")
		ask(t, r, 3, "rlsd.key="+old)
		account := u.shows(accountPath("acme"), "3 of 100 a day")
		account = save(account.open("Edit key"), "Save changes", "per_day", "50", "note", "Staging")
		account.open("Revoke key").is(http.StatusOK, "ends in "+old[len(old)-4:], "Staging")
		require.NotContains(t, account.open("Rotate key").press(reviewButton).part("review"), "Suffix", "the saved key will have another")
		rotated := save(account.open("Rotate key"), "Rotate key", "grace_seconds", "3 days")
		ask(t, r, 1, "rlsd.key="+rotated.part("secret"))
		keys := rotated.follow("Go to the account").part("keys")
		require.Equal(t, 2, strings.Count(keys, "Staging 4 of 50 a day"), keys)
		harness.WaitFor(t, "both keys' last use", func() bool { return !strings.Contains(u.get(accountPath("acme")).part("keys"), "Not seen") })
	})
	run("a suspension is scheduled and cancelled", func(t *testing.T, u *user) {
		account := save(u.get(accountPath("acme")).follow("Suspend"), "Suspend account", "from", "7 days", "reason", "card declined")
		account.is(http.StatusOK, "will be suspended in 7 days", "card declined", "(in 7 days), when the account is suspended")
		require.True(t, r.Hit(t, "acme"))
		require.Equal(t, "The suspension is cancelled.", save(account.follow("Cancel the suspension"), "Cancel the suspension").part("status"))
	})
	run("a suspended account's next change is not a suspension", func(t *testing.T, u *user) {
		r.Run(t, "contract", "boost", "stopped", "--minute", "99", "--until", "3d")
		account := save(u.get(accountPath("stopped")).follow("Suspend"), "Suspend account", "reason", "fraud")
		require.Contains(t, account.part("in-force"), "(in 3 days), to 10 a minute, 600 an hour, 7,200 a day from the default plan, launch. The suspension goes on.")
	})
	run("settings", func(t *testing.T, u *user) {
		form := u.get("/settings").follow("Edit the settings")
		form.press(reviewButton).is(http.StatusOK, "Nothing would change")
		require.NotEmpty(t, form.press(reviewButton, "ipv6_prefix", "500").is(http.StatusBadRequest).part("ipv6_prefix-help"))
		save(form, "Save changes", "time_zone", "Europe/Berlin", "slot_lifetime_seconds", "90", "ipv6_prefix", "56").
			is(http.StatusOK, "The settings are changed", "Europe/Berlin", "90 seconds", "Each /56")
	})
	run("a webhook with its options", func(t *testing.T, u *user) {
		receiver := "http://" + harness.FreeAddress(t) + "/secret-path"
		added := save(u.get("/settings").follow("Add a webhook"), "Add webhook",
			"url", receiver, "at", "50%, 90%", "text_only", "on", "contract.ending", "")
		require.Contains(t, added.part("secret"), "whsec_")
		listed := added.follow("Go to the settings").is(http.StatusOK, "Text only trial.ending, usage.threshold at 50% 90%")
		require.NotContains(t, listed.text(), "secret-path")
		save(listed.open("Delete webhook"), "Delete webhook").is(http.StatusOK, "No webhooks")
	})
	run("rules with endpoints, charges and reserves", func(t *testing.T, u *user) {
		const rules = "domain: api\ndescriptors:\n" + `  - {key: rlsd.endpoint, value: "POST /chat", reserve: {tokens: 2000}, charge: {reports: 1}}`
		form := u.get("/rules").follow("Add a domain")
		form.press(reviewButton, "rules", "domain: api\nrules: []").is(http.StatusBadRequest, `unknown key "rules"`)
		list := save(form, "Apply rules", "rules", rules)
		require.Regexp(t, `POST /chat .*reports.*tokens`, list.part("rules"))

		mine := list.follow("Edit these rules")
		save(list.follow("Edit these rules"), "Apply rules", "rules", strings.Replace(rules, "2000", "3000", 1), "reason", "theirs")
		mine.press(reviewButton, "rules", strings.Replace(rules, "chat", "talk", 1)).is(http.StatusConflict, "theirs")
	})
}
