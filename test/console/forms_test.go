package console_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/test/harness"
)

const reviewButton = "Review the change"

// typedIn is what a form needs before it can be reviewed.
func typedIn(link string) []string {
	return map[string][]string{"Add contract": {"per_day", "9"}, "Boost": {"per_minute", "900"}, "Change plan": {"plan", "launch"}}[link]
}

func stored(t *testing.T, r *harness.Rlsd, id string) *adminv1.AccountView {
	found, err := r.Admin().GetAccount(t.Context(), &adminv1.GetAccountRequest{Account: id})
	require.NoError(t, err)
	return found.View
}

func TestForms(t *testing.T) {
	t.Parallel()
	r := harness.StartRlsd(t, harness.RlsdOptions{})
	token := newToken(t, r, "sales", "editor")
	withContract := func(t *testing.T, id string) *page {
		r.Run(t, "contract", "add", id, "--minute", "100", "--hour", "1000", "--day", "10000", "--from", "2020-01-01", "--until", "2090-12-31", "--note", "two\nlines")
		return signedIn(t, r, token).get(accountPath(id))
	}

	t.Run("a contract is added once, however often it is saved", func(t *testing.T) {
		review := signedIn(t, r, token).get(accountPath("add")).follow("Add contract").
			press(reviewButton, "per_minute", "500", "per_hour", "unlimited", "per_day", "7,000", "until", "2090-03-31", "reason", "order 77")
		review.is(http.StatusOK, "registers a new account", "Per minute 10 Raised 500", "Per hour 600 Raised unlimited", "Per day 7,200 Lowered 7,000", "end of 31 Mar 2090")
		require.False(t, stored(t, r, "add").Registered)
		review.press("Back to the form").holds("per_minute", "500", "until", "2090-03-31", "reason", "order 77")

		for range 2 {
			saved := review.press("Save contract").is(http.StatusOK, "The contract is saved")
			require.Contains(t, saved.part("audit"), "sales contract.add add order 77")
		}
		require.Len(t, stored(t, r, "add").Account.Contracts, 1)
	})
	t.Run("what was typed survives an error", func(t *testing.T) {
		typed := []string{"per_minute", "-5", "per_hour", "lots", "per_day", "9", "from", "03/04/2090", "until", "2090-01-01", "note", "kept", "reason", "also kept"}
		refused := signedIn(t, r, token).get(accountPath("typo")).follow("Add contract").press(reviewButton, typed...).is(http.StatusBadRequest).holds(typed...)
		require.Contains(t, refused.part("per_minute-help"), "negative")
		require.Contains(t, refused.part("per_hour-help"), "not a limit")
		require.Contains(t, refused.part("from-help"), "ambiguous")

		refused = refused.press(reviewButton, "per_minute", "5", "per_hour", "6", "from", "2090-04-03").is(http.StatusBadRequest).holds("per_minute", "5", "note", "kept")
		require.Contains(t, refused.part("until-help"), "is not after the start")
	})
	t.Run("an edit changes only what was typed", func(t *testing.T) {
		form := withContract(t, "edit").follow("Edit").holds("per_minute", "100", "from", "2020-01-01", "until", "2090-12-31")
		form.press(reviewButton).is(http.StatusOK, "Nothing would change")
		review := form.press(reviewButton, "per_minute", "200", "until", "").is(http.StatusOK, "Per minute 100 Raised 200", "Per hour 1,000 1,000")
		for range 2 {
			review.press("Save changes").is(http.StatusOK, "The contract is changed", "200 a minute, 1,000 an hour", "with no end")
		}
		require.Equal(t, "two\nlines", stored(t, r, "edit").InForce.Contract.Note)
	})
	t.Run("another person's edit is reported and kept", func(t *testing.T) {
		form := withContract(t, "both").follow("Edit")
		review := form.press(reviewButton, "per_minute", "200")
		r.Run(t, "contract", "edit", "both", stored(t, r, "both").InForce.Contract.Id, "--hour", "5555", "--reason", "their reason")

		form.press(reviewButton, "per_minute", "200").is(http.StatusConflict, "their reason")
		conflict := review.press("Save changes").is(http.StatusConflict, "changed while you were editing", "root contract.edit", "their reason")
		require.EqualValues(t, 100, stored(t, r, "both").InForce.Limits.PerMinute.GetNumberValue())
		conflict.holds("per_minute", "200", "per_hour", "5555").press(reviewButton).press("Save changes").is(http.StatusOK, "200 a minute, 5,555 an hour")
	})
	t.Run("every form that changes a record notices another edit", func(t *testing.T) {
		r.Run(t, "account", "subscribe", "raced", "listings", "growth")
		r.CreateKey(t, "raced")
		account := withContract(t, "raced")
		for link, save := range map[string]string{
			"Add contract": "Save contract", "Boost": "Start boost", "Renew": "Save renewal", "End": "End contract", "Remove": "Remove subscription",
			"Unsubscribe": "Unsubscribe", "Suspend": "Suspend account", "Create a key": "Create key", "Revoke": "Revoke key",
		} {
			review := account.follow(link).press(reviewButton, typedIn(link)...)
			r.CreateKey(t, "raced")
			review.press(save).is(http.StatusConflict, "root key.create")
		}
		review := account.follow("Change plan").press(reviewButton, "plan", "launch", "trial", "on")
		r.CreateKey(t, "raced")
		review.press("Save subscription").is(http.StatusConflict).holds("plan", "launch", "trial", "on")
	})
	t.Run("a span in Until counts from the term's start", func(t *testing.T) {
		renewal := withContract(t, "spans").follow("Renew")
		renewal.press(reviewButton, "until", "1y").press("Save renewal").is(http.StatusOK, "1 Jan 2091 to end of 31 Dec 2091")
		signedIn(t, r, token).get(accountPath("spans")).follow("Boost").press(reviewButton, "per_day", "99999", "from", "March 1st, 2092", "until", "3 days").
			is(http.StatusOK, "1 Mar 2092 to end of 3 Mar 2092")
	})
	t.Run("the second of two who ask for the same is told that theirs was not saved", func(t *testing.T) {
		first := withContract(t, "twice")
		second := signedIn(t, r, harness.AdminToken)
		r.Run(t, "account", "suspend", "twice")
		for _, step := range [][3]string{{"Renew", "Save renewal", "so nothing was saved"}, {"Resume", "Resume account", "your note and reason are not on record"}} {
			mine := first.get(accountPath("twice")).follow(step[0]).press(reviewButton, "reason", "first")
			theirs := second.get(accountPath("twice")).follow(step[0]).press(reviewButton, "reason", "second")
			mine.press(step[1]).is(http.StatusOK)
			theirs.press(step[1]).is(http.StatusConflict, step[2]).holds("reason", "second")
			mine.press(step[1]).is(http.StatusOK)
		}
		require.NotContains(t, r.Run(t, "audit"), "second")
	})
	t.Run("a review warns of what its author may not mean", func(t *testing.T) {
		r.Run(t, "account", "subscribe", "warned", "listings", "enterprise", "--from", "2020-01-01")
		account := signedIn(t, r, token).get(accountPath("warned"))
		account.follow("Change plan").press(reviewButton, "plan", "growth", "until", "14d").is(http.StatusOK, "This ends the paid enterprise plan for good")
		account.follow("Change plan").press(reviewButton, "plan", "growth", "trial", "on").is(http.StatusOK, "The trial of growth has no end")
		account.follow("Add contract").press(reviewButton, "per_minute", "9000").is(http.StatusOK, "9,000 a minute can never be reached")
		account.follow("Add contract").press(reviewButton).is(http.StatusBadRequest, "Give at least one limit")
	})
	t.Run("a short throttle is no renewal, and a step that changes nothing is not the next change", func(t *testing.T) {
		r.Run(t, "contract", "add", "dipped", "--minute", "100", "--hour", "1000", "--day", "10000", "--from", "2020-01-01", "--until", "2d")
		u := signedIn(t, r, token)
		throttled := u.get(accountPath("dipped")).follow("Add contract").press(reviewButton, "per_minute", "5", "until", "3 days")
		require.Regexp(t, `the limits come from contract c-\w+ and contract c-\w+\.`, throttled.part("review"))
		require.NotContains(t, throttled.press("Save contract").is(http.StatusOK).part("timeline"), "Renewed")
		require.Contains(t, u.get("/").part("ending"), "dipped")

		renewed := withContract(t, "level").follow("Renew").press(reviewButton).press("Save renewal")
		require.Contains(t, renewed.part("in-force"), "Next change End of 31 Dec 2091")
	})
	t.Run("a page confirms a change only until the next one", func(t *testing.T) {
		suspended := withContract(t, "resumed").follow("Suspend").press(reviewButton, "reason", "unpaid").press("Suspend account")
		suspended.is(http.StatusOK, "The suspension is saved", "The reason given is “unpaid”")
		r.Run(t, "account", "resume", "resumed")
		require.Empty(t, suspended.get(suspended.path).part("status"))
	})
	t.Run("a boost lies over a contract until it is ended", func(t *testing.T) {
		form := withContract(t, "boost").follow("Boost")
		form.press(reviewButton, "until", "").is(http.StatusBadRequest)
		boosted := form.press(reviewButton, "per_minute", "900").is(http.StatusOK, "(in 24 hours), to 100 a minute").press("Start boost")
		boosted.is(http.StatusOK, "In force 900 a minute", "In force 100 a minute")
		boosted.follow("End").press(reviewButton).is(http.StatusOK, "Per minute 900 Lowered 100").press("End boost").is(http.StatusOK, "The boost has ended", "Ended 900 a minute", "In force 100 a minute")
	})
	t.Run("a subscription is set, changed and removed", func(t *testing.T) {
		account := signedIn(t, r, token).get(accountPath("plans")).follow("Set a subscription").
			press(reviewButton, "product", "social", "plan", "growth", "trial", "on").is(http.StatusOK, "Per minute 10 Raised 50").press("Save subscription")
		account = account.is(http.StatusOK, "the growth plan, by the social trial").follow("Edit").holds("plan", "growth", "trial", "on").
			press(reviewButton, "plan", "enterprise", "trial", "").is(http.StatusOK, "Enterprise with no contract").press("Save changes")
		account.follow("Remove").press(reviewButton).press("Remove subscription").is(http.StatusOK, "the default plan")
	})
	t.Run("changing a scheduled subscription leaves the present one running", func(t *testing.T) {
		r.Run(t, "account", "subscribe", "later", "listings", "launch")
		r.Run(t, "account", "subscribe", "later", "listings", "growth", "--from", "2090-01-01")
		signedIn(t, r, token).get(accountPath("later")).follow("Edit").holds("plan", "growth", "from", "2090-01-01", "until", "").
			press(reviewButton, "plan", "enterprise").press("Save changes").is(http.StatusOK, "The subscription is changed")
		view := stored(t, r, "later")
		require.Equal(t, "launch", view.InForce.Plan)
		require.Equal(t, "enterprise", view.NextChange.Plan)
	})
	t.Run("an ended subscription can be taken up again", func(t *testing.T) {
		r.Run(t, "account", "subscribe", "lapsed", "listings", "growth", "--from", "2020-01-01", "--until", "2020-12-31")
		signedIn(t, r, token).get(accountPath("lapsed")).follow("Edit").press(reviewButton, "until", "").is(http.StatusOK, "Per minute 10 Raised 50")
	})
	t.Run("a second and a month are set and taken off", func(t *testing.T) {
		account := withContract(t, "windows").follow("Edit").press(reviewButton, "per_second", "5", "per_month", "1,000,000").
			is(http.StatusOK, "This lowers the limits now, until end of 31 Dec 2090: unlimited to 5 a second", "Per second unlimited Lowered 5").press("Save changes")
		require.Equal(t, "This month 0 / 1,000,000 1,000,000 left", account.part("used-month"))
		account.follow("Edit").press(reviewButton, "per_second", "").press("Save changes").is(http.StatusOK, "In force 100 a minute, 1,000 an hour, 10,000 a day, 1,000,000 a month")
	})
	t.Run("usage is reset", func(t *testing.T) {
		harness.AvoidHourBoundary(15 * time.Second)
		hit(t, r, "spent", 10)
		u := signedIn(t, r, token)
		review := u.get(accountPath("spent")).follow("Reset usage").press(reviewButton).is(http.StatusOK, "Today requests 10 0")
		u.get(accountPath("spent")).is(http.StatusOK, "Today 10 / 7,200")
		review.press("Reset usage").is(http.StatusOK, "Today 0 / 7,200", "sales usage.reset")
	})
	t.Run("a day pass shows its working key once", func(t *testing.T) {
		gateway := harness.StartPatientEnvoy(t, harness.EnvoyConfig(t, harness.StartUpstream(t), r))
		review := signedIn(t, r, token).get("/").follow("Start a day pass").press(reviewButton).is(http.StatusOK, "10 a minute, 100 an hour, 500 a day")
		started := review.press("Start day pass").is(http.StatusOK, "10 a minute, 100 an hour, 500 a day")
		key := started.part("secret")
		require.Equal(t, http.StatusOK, gateway.Get(t, "/listings", key).Status)

		again := review.press("Start day pass").is(http.StatusConflict, "cannot be shown again")
		account := started.follow("Go to the account").is(http.StatusOK, "This is a day pass")
		require.False(t, strings.Contains(again.text()+account.text()+r.Logs(), key))

		account.follow("Revoke").press(reviewButton).press("Revoke key").is(http.StatusOK, "The key is revoked")
		require.Equal(t, http.StatusUnauthorized, gateway.Get(t, "/listings", key).Status)
		replacement := account.follow("Create a key").press(reviewButton).press("Create key").part("secret")
		require.Equal(t, http.StatusOK, gateway.Get(t, "/listings", replacement).Status)
	})
}
