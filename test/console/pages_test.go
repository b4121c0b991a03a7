package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/test/harness"
)

func hit(t testing.TB, r *harness.Rlsd, account string, times int) {
	for range times {
		r.Hit(t, account)
	}
}

func TestPagesExplainA429(t *testing.T) {
	t.Parallel()
	harness.AvoidHourBoundary(30 * time.Second)
	r := harness.StartRlsd(t, harness.RlsdOptions{})
	u := signedIn(t, r, harness.AdminToken)
	u.get("/").is(http.StatusOK, "No requests this minute", "Nobody was throttled", "Nothing to renew", "Owning")
	u.get("/accounts").is(http.StatusOK, "No accounts yet")
	u.get("/contracts").is(http.StatusOK, "No contracts")

	r.Run(t, "account", "subscribe", "acme", "listings", "enterprise")
	r.Run(t, "contract", "add", "acme", "--minute", "unlimited", "--hour", "4", "--day", "7200", "--until", "10d")
	r.Run(t, "contract", "add", "globex", "--minute", "1", "--hour", "2", "--day", "3", "--from", "40d", "--until", "50d")
	hit(t, r, "acme", 7)
	hit(t, r, "walk-in", 5)

	overview := u.get("/").follow("Day")
	require.Contains(t, overview.part("busiest"), "walk-in Launch 5 / 7,200 acme Enterprise 4 / 7,200")
	require.Contains(t, overview.part("denied"), "acme Enterprise 4 3")
	require.Contains(t, overview.part("ending"), "In force In 10 days")
	require.NotContains(t, overview.part("ending"), "globex")
	overview.follow("All contracts").is(http.StatusOK, "globex 1 a minute, 2 an hour, 3 a day Scheduled")

	acme := overview.follow("acme").is(http.StatusOK, "Nothing is left of the limit of 4 an hour", "Per hour Contract c-", "Listings subscription")
	require.Equal(t, "This hour 4 / 4 0 left", acme.part("used-hour"))
	require.Contains(t, acme.part("used-minute"), "/ unlimited No limit")
	require.Contains(t, acme.part("in-force"), "(in 10 days), to 50 a minute, 3,000 an hour, 36,000 a day from the enterprise plan")

	walkIn := u.get("/accounts?q=walk-in").is(http.StatusOK, "No registered account matches").follow("walk-in")
	walkIn.is(http.StatusOK, "This account is not registered", "the default plan, launch", "Today 5 / 7,200")
	r.Run(t, "contract", "add", "walk-in", "--minute", "0", "--hour", "5", "--day", "5")
	u.get(accountPath("walk-in")).is(http.StatusOK, "Requests get a 429, and no wait can help")
	r.Run(t, "shadow", "on", "walk-in")
	u.get(accountPath("walk-in")).is(http.StatusOK, "pass only because shadow mode is on")

	require.Equal(t, accountPath("acme"), u.get("/accounts?q=acme").path)
	require.NotContains(t, u.get("/accounts?q=LOB").is(http.StatusOK, "globex").text(), "acme")
}

func TestListsArePaged(t *testing.T) {
	t.Parallel()
	r := harness.StartRlsd(t, harness.RlsdOptions{})
	u := signedIn(t, r, harness.AdminToken)
	file := "account,per_minute,per_hour,per_day\n"
	for i := range 60 {
		file += fmt.Sprintf("shop-%02d,1,2,3\n", i)
	}
	u.get("/upload").choose(file).press("Review the changes").press("Import the file").is(http.StatusOK)

	for _, path := range []string{"/accounts?q=hop", "/contracts", attr(u.get("/audit").labelled("a", "60 created and 0 updated"), "href")} {
		first := u.get(path)
		second := first.follow("Next page")
		for i := range 60 {
			require.Equal(t, 1, strings.Count(first.text()+second.text(), fmt.Sprintf("shop-%02d", i)), path)
		}
		require.NotContains(t, second.text(), "Next page")
		require.Equal(t, path, second.follow("First page").path)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	t.Parallel()
	r := harness.StartRlsd(t, harness.RlsdOptions{})
	u := signedIn(t, r, harness.AdminToken)
	const note = `</textarea></title><marquee onstart="x">'{{.}}`

	for _, id := range []string{`"><marquee onstart='x'>`, "..", "a/../b/", "a?b=c&id=d#e", "100%25 +", "javascript:x", "株式会社 \u202eÄ", strings.Repeat("é", 128)} {
		r.Hit(t, id)
		form := u.get(accountPath(id)).follow("Add contract")
		refused := form.press("Review the change", "per_minute", note, "note", note, "reason", note).is(http.StatusBadRequest)
		review := refused.press("Review the change", "per_minute", "5", "until", "2d").is(http.StatusOK, id, note)
		saved := review.press("Save contract").is(http.StatusOK, id, note)
		stored, err := r.Admin().GetAccount(t.Context(), &adminv1.GetAccountRequest{Account: id})
		require.NoError(t, err)
		require.Equal(t, note, stored.View.InForce.Contract.GetNote())

		pages := []*page{form, refused, review, saved, saved.follow("Edit").holds("note", note), u.get("/accounts?q=" + url.QueryEscape(note))}
		for _, path := range []string{"/", "/accounts", "/contracts", "/audit"} {
			list := u.get(path)
			require.Equal(t, id, rawText(elements(list.follow(id).root, "h1")[0]))
			pages = append(pages, list)
		}
		for _, p := range pages {
			requireInert(t, p)
		}
	}
}

// requireInert holds a page to its content security policy, and finds markup that a user's text made.
func requireInert(t *testing.T, p *page) {
	policy := p.header.Get("Content-Security-Policy")
	require.Contains(t, policy, "default-src 'none'")
	require.Contains(t, policy, "frame-ancestors 'none'")
	require.NotContains(t, policy, "unsafe")
	require.Equal(t, "no-store", p.header.Get("Cache-Control"))
	require.Empty(t, elements(p.root, "marquee", "style"), p.path)
	for _, element := range elements(p.root) {
		for _, a := range element.Attr {
			require.False(t, a.Key == "style" || strings.HasPrefix(a.Key, "on"), "%s has the attribute %s", p.path, a.Key)
			if a.Key == "href" || a.Key == "src" || a.Key == "action" {
				require.Regexp(t, `^(#main$|/$|/[a-z?])`, a.Val)
			}
		}
	}
}

func TestBadRequestsSayWhy(t *testing.T) {
	t.Parallel()
	u := signedIn(t, harness.StartRlsd(t, harness.RlsdOptions{}), harness.AdminToken)
	u.get("/nowhere").is(http.StatusNotFound, "no page at this address")
	u.get("/static/nothing.css").is(http.StatusNotFound)
	u.get("/account").is(http.StatusBadRequest, "the account is missing")
	u.get("/account?id=%ff").is(http.StatusBadRequest, "not UTF-8")
	u.get(accountPath(strings.Repeat("a", 257))).is(http.StatusBadRequest, "keep it within 256")
	u.get("/accounts?page=nonsense").is(http.StatusBadRequest)
	u.get("/contract/edit?account=acme&id=c-1").is(http.StatusNotFound, `no contract "c-1"`)
	u.get("/pass/start").press("Review the change", "version", "").is(http.StatusBadRequest, "open it again")
	u.get("/pass/start").press("Review the change", "note", strings.Repeat("a", 4<<20)).is(http.StatusRequestEntityTooLarge, "too large")
}

func TestAReplicasShadowFlagIsShown(t *testing.T) {
	t.Parallel()
	r := harness.StartRlsd(t, harness.RlsdOptions{Flags: []string{"--shadow"}})
	u := signedIn(t, r, newToken(t, r, "support", "viewer"))
	u.get("/").is(http.StatusOK, "This replica was started with --shadow")
	u.get(accountPath("acme")).is(http.StatusOK, "Shadow mode is on")
	require.Contains(t, r.Run(t, "shadow", "status"), "started with --shadow")
}
