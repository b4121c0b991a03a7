//go:build browser

package console_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

// The names of the controls that have no label, and of what sticks out of the screen or its card.
const layoutFaults = `[
	...[...document.querySelectorAll("input:not([type=hidden]), select, textarea")].filter((e) => !e.labels.length && !e.ariaLabel),
	...[...document.querySelectorAll("html, .card")].filter((e) => e.scrollWidth > e.clientWidth),
].map((e) => e.tagName + "#" + e.id)`

// checkLayout looks at the page on a phone and on a desktop. It also saves pictures, if CONSOLE_SCREENSHOTS names a directory.
func (b *browser) checkLayout(name string) {
	b.t.Helper()
	for _, width := range []int64{375, 1280} {
		b.do(chromedp.EmulateViewport(width, 800))
		assert.Empty(b.t, evaluate[[]string](b, "%s", layoutFaults), "%s at %d px", name, width)
		if pictures := os.Getenv("CONSOLE_SCREENSHOTS"); pictures != "" {
			b.savePictures(filepath.Join(pictures, fmt.Sprint(name, "-", width)))
		}
	}
}

func TestEveryPageFitsWideAndNarrow(t *testing.T) {
	r := harness.StartRlsd(t, harness.RlsdOptions{})
	b := startBrowser(t)
	check := b.checkLayout
	open := func(path, name string) {
		t.Helper()
		b.load(chromedp.Navigate(r.AdminURL + path))
		check(name)
	}
	press := func(label, name string) {
		t.Helper()
		b.press(label)
		check(name)
	}
	upload := func(content, name string) {
		t.Helper()
		file := filepath.Join(t.TempDir(), "renewals.csv")
		require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
		b.do(chromedp.SetUploadFiles(chromedp.CSS("#file"), []string{file}))
		press("Review the changes", name)
	}

	open("/", "sign-in")
	b.signIn(newToken(t, r, "sales-ops", "admin"))
	check("overview-empty")
	open(accountPath("walk-in"), "account-unregistered")
	open("/nowhere", "error")

	addCustomers(t, r)
	if os.Getenv("CONSOLE_SCREENSHOTS") != "" {
		makeAMinuteOfTraffic(t, r)
	}
	open(accountPath("northwind-homes"), "account")
	hit(t, r, "fabrikam-realty", 14)
	addMeteredCustomer(t, r)
	open("/", "overview")
	open("/denied", "denied")
	open("/settings", "settings")
	open("/rules", "rules")
	press("route=login,remote_address", "rule")
	open("/rules?search=203.0.113.7", "rules-address")
	open(accountPath("adatum-ai"), "account-meters")
	for path, name := range map[string]string{
		"/rules/edit?id=api": "rules-edit", "/settings/edit": "settings-edit", "/plan/edit?id=ai": "plan-edit", "/webhook/add": "webhook-add",
		"/top-up/add?account=adatum-ai": "top-up", "/account/billing?account=adatum-ai": "billing",
	} {
		open(path, name)
	}
	open("/contract/add?account=adatum-ai", "contract-meters")
	b.fill("Tokens per month", "900,000,000")
	press(reviewButton, "contract-meters-review")
	open(accountPath("fabrikam-realty"), "account-throttled")
	press("Reset usage", "reset")
	press(reviewButton, "reset-review")
	open("/accounts?q=o", "accounts")
	open("/contracts", "contracts")
	open("/audit", "audit")

	open("/contract/add?account=contoso-lettings", "contract-add")
	b.fill("Per minute", "lots")
	press(reviewButton, "contract-refused")
	b.load(chromedp.Navigate(r.AdminURL + accountPath("northwind-homes")))
	press("Edit", "contract-edit")
	b.fill("Per minute", "1500")
	press(reviewButton, "contract-review")
	r.Run(t, "account", "subscribe", "northwind-homes", "social", "launch", "--reason", "Trial is over")
	press("Save changes", "conflict")
	open("/contract/boost?account=northwind-homes", "boost")
	open("/subscription/set?account=northwind-homes&id=listings", "subscription")
	for _, link := range []string{"Renew", "End", "Remove", "Suspend", "Create a key", "Rotate", "Revoke"} {
		b.load(chromedp.Navigate(r.AdminURL + accountPath("northwind-homes")))
		press(link, link)
		press(reviewButton, link+"-review")
	}
	open("/pass/start", "pass")
	press(reviewButton, "pass-review")
	press("Start day pass", "pass-key")

	open("/upload", "upload")
	upload("account,plan,until\nproseware,platinum,\nrelecloud,growth,03/04/2090\n", "upload-problems")
	upload("account,plan,per_minute,per_hour,per_day\nproseware,,200,9000,90000\nfabrikam-realty,growth,,,\n", "upload-review")
	press("Import the file", "upload-done")

	const most = "9007199254740991"
	longest, longestMeter := strings.Repeat("W", 256), strings.Repeat("w", 32)
	r.Run(t, "contract", "add", longest, "--minute", most, "--hour", most, "--day", most, "--limit", longestMeter+"="+most+"/month", "--overage", longestMeter+"="+most+"/month",
		"--until", "1d", "--note", longest, "--reason", longest)
	r.Hit(t, longest)
	open(accountPath(longest), "longest-account")
	press("Edit", "longest-form")
	press(reviewButton, "longest-review")
	open("/", "longest-overview")
	open("/accounts", "longest-accounts")
	open("/audit", "longest-audit")
}

func (b *browser) savePictures(name string) {
	for _, look := range []string{"dark", "light"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look}},
		})
		require.NoError(b.t, err)
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		require.NoError(b.t, err)
		require.NoError(b.t, os.WriteFile(name+"-"+look+".png", picture, 0o644))
	}
}

func addCustomers(t *testing.T, r *harness.Rlsd) {
	day := func(fromToday int) string { return time.Now().UTC().AddDate(0, 0, fromToday).Format(time.DateOnly) }
	contract := func(account, minute, hour, perDay string, from, until int, note string) {
		r.Run(t, "contract", "add", account, "--minute", minute, "--hour", hour, "--day", perDay, "--from", day(from), "--until", day(until), "--note", note, "--reason", "Order signed")
	}
	r.Run(t, "account", "subscribe", "northwind-homes", "listings", "enterprise")
	r.Run(t, "account", "subscribe", "contoso-lettings", "listings", "growth", "--trial", "--until", "14d")
	r.Run(t, "account", "subscribe", "fabrikam-realty", "listings", "launch")
	r.Run(t, "account", "subscribe", "woodgrove-estates", "listings", "enterprise")
	r.Run(t, "key", "create", "northwind-homes", "--note", "Production")
	contract("northwind-homes", "500", "3000", "20000", -120, 244, "Annual agreement")
	r.Run(t, "contract", "boost", "northwind-homes", "--minute", "1200", "--day", "40000", "--from", day(-6), "--until", day(20), "--note", "Catalogue migration")
	contract("tailspin-rentals", "300", "12000", "unlimited", -350, 9, "Renewal under discussion")
}

// addMeteredCustomer adds an account that uses meters, overage, a billing date and a key's limits, and is denied for two causes.
func addMeteredCustomer(t *testing.T, r *harness.Rlsd) {
	const account = "adatum-ai"
	r.Run(t, "rules", "apply", dailyRules(t))
	r.Run(t, "plan", "set", "ai", "--limit", "200/minute", "--limit", "3000000/month", "--limit", "tokens=90000/minute", "--limit", "4/concurrent")
	r.Run(t, "account", "subscribe", account, "api", "ai")
	r.Run(t, "account", "set", account, "--billing-date", "2027-01-17", "--time-zone", "Asia/Tokyo")
	r.Run(t, "contract", "add", account, "--limit", "tokens=500000000/month", "--overage", "tokens=100000000/month", "--until", "1y", "--note", "Order 4471")
	r.Run(t, "contract", "top-up", account, "--limit", "tokens=1000000/month")
	r.Run(t, "account", "suspend", account, "--from", "7d", "--reason", "The payment failed")
	key := strings.TrimSpace(r.Run(t, "key", "create", account, "--limit", "100/day", "--note", "Staging"))
	for range 7 {
		ask(t, r, 1, "rlsd.key="+key)
		ask(t, r, 1, "route=reports account="+account)
		ask(t, r, 20_000, "account="+account+" rlsd.meter=tokens")
		ask(t, r, 1, "route=login remote_address=203.0.113.7")
	}
}

// makeAMinuteOfTraffic gives the chart something to show.
func makeAMinuteOfTraffic(t *testing.T, r *harness.Rlsd) {
	for second := range 60 {
		hit(t, r, "northwind-homes", 6+second/5+second*second%11)
		hit(t, r, "tailspin-rentals", 2)
		hit(t, r, "contoso-lettings", 1)
		hit(t, r, "woodgrove-estates", second%2)
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	}
}
