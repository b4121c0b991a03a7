package console_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

func TestTheAuditTrailCountsWhatAnExactImportRemoved(t *testing.T) {
	t.Parallel()
	r := harness.StartRlsd(t, harness.RlsdOptions{})
	file := filepath.Join(t.TempDir(), "plans.yaml")
	for _, plan := range []string{"first", "second"} {
		require.NoError(t, os.WriteFile(file, []byte("plans: [{name: "+plan+", limits: {per_month: 5}}]"), 0o600))
		r.Run(t, "import", file, "--source", "git", "--exact")
	}
	signedIn(t, r, harness.AdminToken).get("/audit").is(http.StatusOK, "1 created, 0 updated and 1 removed")
}

func TestTheAuditTrailIsFilteredAndAnImportIsOneLine(t *testing.T) {
	t.Parallel()
	r := harness.StartRlsd(t, harness.RlsdOptions{})
	u := signedIn(t, r, newToken(t, r, "sales", "editor"))
	r.Run(t, "account", "subscribe", "by-root", "listings", "growth")
	u.get("/upload").choose("account,per_minute,per_hour,per_day,until\nacme,1000,2000,3000,2090-06-30\nglobex,1,2,3,\n").
		press("Review the changes").is(http.StatusOK, "end of 30 Jun 2090").press("Import the file").is(http.StatusOK)

	all := u.get("/audit")
	require.NotContains(t, all.part("entries"), "globex")
	opened := all.follow("2 created and 0 updated").is(http.StatusOK, "globex", "Per minute 1,000", "Until end of 30 Jun 2090")
	require.NotContains(t, opened.part("entries"), "by-root")

	for filter, want := range map[string][]bool{
		"actor=sales": {true, false}, "actor=root": {false, true}, "account=by-root": {false, true}, "account=acme": {true, false},
		"from=1+Jan+2020&until=1+Jan+2090": {true, true}, "until=1+Jan+2020": {false, false}, "from=2090-01-01": {false, false},
		"from=7d": {true, true}, "until=3+days+ago": {false, false},
	} {
		entries := u.get("/audit?" + filter).is(http.StatusOK).part("entries")
		require.Equal(t, want, []bool{strings.Contains(entries, "sales import"), strings.Contains(entries, "by-root")}, filter)
	}
	require.Contains(t, u.get("/audit?from=03/04/2090").is(http.StatusBadRequest).part("from-help"), "ambiguous")
}

func TestSearchFindsNotesAndActiveUnregisteredAccounts(t *testing.T) {
	t.Parallel()
	harness.AvoidHourBoundary(15 * time.Second)
	r := harness.StartRlsd(t, harness.RlsdOptions{})
	r.Run(t, "account", "subscribe", "acme", "listings", "growth", "--note", "Walk-up deal")
	hit(t, r, "walk-in", 2)
	found := signedIn(t, r, harness.AdminToken).get("/").search("WALK").is(http.StatusOK, "acme Growth")
	require.Contains(t, found.part("unregistered"), "walk-in 2 2")
}

func TestHistoryAndTodaysDenialsOutlastARestart(t *testing.T) {
	t.Parallel()
	harness.AvoidHourBoundary(time.Minute)
	r := harness.StartRlsd(t, harness.RlsdOptions{})
	for _, account := range []string{"spent", "raised", "shadowed"} {
		r.Run(t, "contract", "add", account, "--minute", "100", "--hour", "100", "--day", "2")
	}
	r.Run(t, "shadow", "on", "shadowed")
	for _, account := range []string{"spent", "raised", "shadowed"} {
		hit(t, r, account, 5)
	}
	r.Run(t, "contract", "boost", "raised", "--day", "50", "--until", "1d")
	r.Stop(t)
	r.Start(t)

	u := signedIn(t, r, newToken(t, r, "support", "viewer"))
	overview := u.get("/")
	for card, want := range map[string][]bool{"denied": {true, true, false}, "shadowed": {false, false, true}} {
		text := overview.part(card)
		require.Equal(t, want, []bool{strings.Contains(text, "spent"), strings.Contains(text, "raised"), strings.Contains(text, "shadowed")}, card)
	}

	account := overview.follow("spent").follow("365 days").is(http.StatusOK, "3 requests went over a limit today", "2 admitted 3 denied", "2 of 2 admitted, 3 denied")
	response, err := u.http.Get(u.base + attr(account.labelled("a", "Download CSV"), "href"))
	require.NoError(t, err)
	defer response.Body.Close()
	file, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, "day,account,admitted,denied,shadow_denied\n"+time.Now().UTC().Format(time.DateOnly)+",spent,2,3,0\n", string(file))
	require.Equal(t, "attachment; filename=usage-spent-365-days.csv", response.Header.Get("Content-Disposition"))
}
