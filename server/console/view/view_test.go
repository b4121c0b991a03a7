package view

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// anyMoment covers all that can be stored, and is often a midnight.
func anyMoment(t *rapid.T) *timestamppb.Timestamp {
	day := rapid.Int64Range(1, 2_932_896).Draw(t, "day")
	return &timestamppb.Timestamp{Seconds: day*86400 + rapid.SampledFrom([]int64{0, 1, 43200, 86399}).Draw(t, "second")}
}

func TestFormsReadTheDatesThatPagesPrint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		moment := anyMoment(t)
		read := func(text string, isEnd bool) int64 { return must(ReadMoment(text, isEnd, time.Time{})).Unix() }
		require.Equal(t, moment.Seconds, read(TypedStart(time.UTC, moment), false))
		require.Equal(t, moment.Seconds, read(TypedEnd(time.UTC, moment), true))

		// Pages print whole minutes.
		printed := moment.AsTime().Truncate(time.Minute)
		require.Equal(t, printed.Unix(), read(momentText(time.UTC, printed), false))
		require.Equal(t, printed.Unix(), read(endingText(time.UTC, printed), true))
		require.Equal(t, printed.Unix(), read(capital(endingText(time.UTC, printed)), false))
	})
}

func TestTimelineBarsStayOnTheAxis(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		view := &adminv1.AccountView{Account: &adminv1.Account{}, InForce: &adminv1.InForce{At: anyMoment(t)}, Terms: map[string]*adminv1.TermStatus{}}
		for _, id := range []string{"a", "b", "c"} {
			from := anyMoment(t)
			status := &adminv1.TermStatus{Until: &timestamppb.Timestamp{Seconds: from.Seconds + rapid.Int64Range(1, 1e9).Draw(t, "length")}}
			view.Account.Subscriptions = append(view.Account.Subscriptions, &adminv1.Subscription{From: from}, &adminv1.Subscription{Id: "s-" + id})
			view.Account.Contracts = append(view.Account.Contracts, &adminv1.Contract{Id: "c-" + id, From: from})
			view.Terms["s-"+id], view.Terms["c-"+id] = status, status
		}
		for _, Term := range NewTimeline(view).Terms {
			require.GreaterOrEqual(t, Term.Left, 0.0)
			require.Positive(t, Term.Width)
			require.LessOrEqual(t, Term.Left+Term.Width, 100.01)
		}
	})
}

func TestRelativeText(t *testing.T) {
	now := time.Unix(2_000_000_000, 0)
	for seconds, want := range map[int64]string{
		-5: "just now", 5: "within a minute", -60: "1 minute ago", 5400: "in 90 minutes", 86399: "in 24 hours",
		-3 * 86400: "3 days ago", 400 * 86400: "in 400 days", 7000 * 365 * 86400: "in 7,000 years",
	} {
		require.Equal(t, want, relativeText(time.Unix(now.Unix()+seconds, 0), now))
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
