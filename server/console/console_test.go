package console

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/tiers"
)

func TestSessionCookie(t *testing.T) {
	const token = "rlt_the-token"
	now, mine := time.Unix(2_000_000_000, 0), newCookies("secret")
	answer := httptest.NewRecorder()
	mine.startSession(answer, session{Token: token}, true, now)
	cookie := must(http.ParseSetCookie(answer.Header().Get("Set-Cookie")))
	carrying := func(value string) *http.Request {
		return &http.Request{Header: http.Header{"Cookie": {sessionCookie + "=" + value}}}
	}

	require.True(t, cookie.Secure)
	sealed := must(base64.RawURLEncoding.DecodeString(cookie.Value))
	require.NotContains(t, string(sealed), token)
	require.Equal(t, token, newCookies("secret").session(carrying(cookie.Value), now.Add(tiers.SessionLength-time.Second)).Token)
	require.Zero(t, mine.session(carrying(cookie.Value), now.Add(tiers.SessionLength)))
	require.Zero(t, newCookies("another").session(carrying(cookie.Value), now))
	for length := range len(cookie.Value) {
		require.Zero(t, mine.session(carrying(cookie.Value[:length]), now))
	}
}
