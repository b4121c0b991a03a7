package console_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

func TestUpload(t *testing.T) {
	t.Parallel()
	r := harness.StartRlsd(t, harness.RlsdOptions{})
	token := newToken(t, r, "sales", "editor")
	upload := func(t *testing.T, file string, settings ...string) *page {
		return signedIn(t, r, token).get("/").follow("Upload a sheet").choose(file).press("Review the changes", settings...)
	}

	t.Run("a dry run, then the import, which can be repeated", func(t *testing.T) {
		const file = "\ufeffAccount;Plan;Per minute;Per hour;Per day\r\nacme;growth;;;\r\nglobex;;500;6000;70000\r\n"
		review := upload(t, file, "reason", "renewals").is(http.StatusOK, "To create 2", "Added listings subscription", "Plan growth", "Per minute 500 Per hour 6,000 Per day 70,000")
		require.False(t, stored(t, r, "acme").Registered)
		review.press("Import the file").is(http.StatusOK, "The file is imported", "Created 2").follow("globex").is(http.StatusOK, "500 a minute", "sales import globex renewals")
		review.press("Import the file").is(http.StatusOK, "Created 0", "Unchanged 2")
		upload(t, file).is(http.StatusOK, "Nothing would change")
	})
	t.Run("every bad row is named, and nothing is written", func(t *testing.T) {
		refused := upload(t, "account,plan,until\ngood,growth,\nbad,<marquee>,\nworse,growth,soon\n", "reason", "kept")
		refused.is(http.StatusBadRequest, "Row 3, column 2", `Unknown plan "<marquee>"`, "Row 4, column 3").holds("reason", "kept")
		requireInert(t, refused)
		require.False(t, stored(t, r, "good").Registered)
	})
	t.Run("settings can be changed without choosing the file again", func(t *testing.T) {
		upload(t, "account,plan,until,Region\nM\xfcnchen,growth,03/04/2090,south\n").is(http.StatusBadRequest, "not UTF-8", "name its encoding in the form below").
			press("Review the changes", "encoding", "windows-1252").is(http.StatusBadRequest, "Region", "date order in the form below").
			press("Review the changes", "date_order", "dmy").press("Back to the form").holds("encoding", "windows-1252").
			press("Review the changes").press("Import the file").follow("München").is(http.StatusOK, "end of 3 Apr 2090")
	})
	t.Run("a choice of columns is remembered, for everyone, until it is changed", func(t *testing.T) {
		r.Run(t, "plan", "set", "ai", "--limit", "tokens=5/minute")
		const headings = "Kunde,Kontingent,Region\n"
		upload(t, headings+"wayne,5000,north\n").is(http.StatusBadRequest).
			press("Review the changes", "column:Kunde", "account", "column:Kontingent", "tokens_per_month", "column:Region", "skip").press("Import the file")

		next := signedIn(t, r, harness.AdminToken).get("/upload").choose(headings + "stark,7000,west\n").press("Review the changes")
		next.is(http.StatusOK, "as they were chosen for the last sheet").press("Back to the form").holds("column:Kontingent", "tokens_per_month").
			press("Review the changes", "column:Region", "note").press("Import the file").follow("stark").is(http.StatusOK, "7,000 tokens a month", "west")
		upload(t, headings+"oscorp,1,east\n").is(http.StatusOK, "Note east")
	})
	t.Run("another person's edit since the dry run is reported", func(t *testing.T) {
		review := upload(t, "account,plan\ninitech,growth\n")
		r.Run(t, "account", "subscribe", "initech", "listings", "enterprise", "--reason", "their reason")
		conflict := review.press("Import the file").is(http.StatusConflict, "their reason", "Plan growth")
		require.Equal(t, "enterprise", stored(t, r, "initech").InForce.Plan)

		r.Run(t, "account", "subscribe", "unrelated", "listings", "growth")
		conflict.press("Import the file").is(http.StatusOK, "Updated 1")
	})
	t.Run("each notice says what it is about", func(t *testing.T) {
		const file = "account,plan,from\nhooli,growth,2020-01-01\n"
		upload(t, file).press("Import the file")
		r.Run(t, "account", "unsubscribe", "hooli", "listings")
		upload(t, file+"Hooli,growth,\n").is(http.StatusOK, `differs from "hooli" only in case`, "cancelled after its row was imported")
		r.Run(t, "account", "suspend", "umbrella")
		upload(t, "account,plan\numbrella,growth\n").is(http.StatusOK, "no effect until it is resumed")
	})
	t.Run("no file, an empty one and a huge one", func(t *testing.T) {
		signedIn(t, r, token).get("/upload").press("Review the changes").is(http.StatusBadRequest, "Choose a CSV or .xlsx file")
		upload(t, "").is(http.StatusBadRequest, "The file is empty")
		upload(t, strings.Repeat("a", 8<<20+1)).is(http.StatusRequestEntityTooLarge, "larger than 8 MiB")
	})
}
