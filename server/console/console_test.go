package console

import (
	"crypto/tls"
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/tiers"
)

func TestSessionCookie(t *testing.T) {
	const token = "rlt_the-token"
	now, mine := time.Unix(2_000_000_000, 0), newSessions("secret")
	answer := httptest.NewRecorder()
	mine.start(answer, &http.Request{TLS: &tls.ConnectionState{}}, token, now)
	cookie := must(http.ParseSetCookie(answer.Header().Get("Set-Cookie")))
	carrying := func(value string) *http.Request {
		return &http.Request{Header: http.Header{"Cookie": {cookieName + "=" + value}}}
	}

	require.True(t, cookie.Secure)
	sealed := must(base64.RawURLEncoding.DecodeString(cookie.Value))
	require.NotContains(t, string(sealed), token)
	require.Equal(t, token, newSessions("secret").token(carrying(cookie.Value), now.Add(sessionLength-time.Second)))
	require.Empty(t, mine.token(carrying(cookie.Value), now.Add(sessionLength)))
	require.Empty(t, newSessions("another").token(carrying(cookie.Value), now))
	for length := range len(cookie.Value) {
		require.Empty(t, mine.token(carrying(cookie.Value[:length]), now))
	}
}

// anyMoment covers all that can be stored, and is often a midnight.
func anyMoment(t *rapid.T) *timestamppb.Timestamp {
	day := rapid.Int64Range(1, 2_932_896).Draw(t, "day")
	return &timestamppb.Timestamp{Seconds: day*86400 + rapid.SampledFrom([]int64{0, 1, 43200, 86399}).Draw(t, "second")}
}

func TestAnUntouchedDateReadsBackTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		moment := anyMoment(t)
		require.Equal(t, moment.Seconds, must(tiers.ParseTime(typedStart(moment), time.Time{})).Unix())
		require.Equal(t, moment.Seconds, must(tiers.ParseUntil(typedEnd(moment), time.Time{})).Unix())
	})
}

func TestTimelineBarsStayOnTheAxis(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		view := &adminv1.AccountView{Account: &adminv1.Account{}, InForce: &adminv1.InForce{At: anyMoment(t)}}
		for range 3 {
			from := anyMoment(t)
			until := &timestamppb.Timestamp{Seconds: from.Seconds + rapid.Int64Range(1, 1e9).Draw(t, "length")}
			view.Account.Subscriptions = append(view.Account.Subscriptions, &adminv1.Subscription{From: from}, &adminv1.Subscription{Until: until})
			view.Account.Contracts = append(view.Account.Contracts, &adminv1.Contract{From: from, Until: until})
		}
		for _, term := range newTimeline(view).Terms {
			require.GreaterOrEqual(t, term.Left, 0.0)
			require.Positive(t, term.Width)
			require.LessOrEqual(t, term.Left+term.Width, 100.01)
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
