package webhooks_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

func TestTheMonthsThresholdsAndAContractsRemindersFollowTheClock(t *testing.T) {
	t.Parallel()
	at := func(text string) time.Time {
		moment, err := time.Parse(time.DateTime, text)
		require.NoError(t, err)
		return moment
	}
	clock := harness.NewClock(t, at("2031-01-30 23:00:00"))
	r := harness.NewRlsd(t, harness.RlsdOptions{})
	r.UseClock(t, clock)
	r.Start(t)
	rec := addReceiver(t, r, answering(http.StatusOK))
	// The contract ends as 2 March begins, which is an hour more than 30 days away.
	limit(t, r, "acme", "--day", "1000", "--month", "10", "--until", "2031-03-01")

	var want []string
	requireNew := func(events ...string) {
		t.Helper()
		want = append(want, events...)
		var got []string
		for _, event := range rec.events(t, len(want)) {
			day, data := event.Timestamp[:len(time.DateOnly)], event.Data
			if event.Type == "contract.ending" {
				got = append(got, fmt.Sprintf("%s: %v days left", day, data["days_before"]))
			} else {
				got = append(got, fmt.Sprintf("%s: %v%% of the %v, %v of %v until %v", day, data["percent"], data["window"], data["used"], data["limit"], data["resets"]))
			}
		}
		require.ElementsMatch(t, want, got)
	}

	hit(t, r, "acme", 8)
	requireNew("2031-01-30: 80% of the month, 8 of 10 until 2031-02-01T00:00:00Z")

	clock.Set(t, at("2031-01-31 23:00:00"))
	hit(t, r, "acme", 3)
	requireNew("2031-01-31: 30 days left", "2031-01-31: 100% of the month, 10 of 10 until 2031-02-01T00:00:00Z")

	clock.Set(t, at("2031-02-01 00:00:01"))
	hit(t, r, "acme", 11)
	requireNew("2031-02-01: 80% of the month, 8 of 10 until 2031-03-01T00:00:00Z", "2031-02-01: 100% of the month, 10 of 10 until 2031-03-01T00:00:00Z")

	// A reminder that a wrong clock sends early does not take the place of the true one.
	clock.Jump(t, 23*24*time.Hour)
	requireNew("2031-02-24: 7 days left")
	clock.Jump(t, 0)

	// The clock runs into each of these reminders by itself.
	clock.Set(t, at("2031-02-22 23:59:58"))
	requireNew("2031-02-23: 7 days left")
	clock.Set(t, at("2031-02-28 23:59:58"))
	requireNew("2031-03-01: 1 days left")

	rec.waitForStatus(t, r, "ok", 0)
	require.Len(t, rec.attempts(), len(want))
}
