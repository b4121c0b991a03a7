package harness

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const forgedValue = "forged-by-the-client"

// Forge adds to a request each header that a gateway must keep from the API, in
// spellings that WSGI or PHP read as the same header.
func Forge(header http.Header) {
	for _, name := range []string{
		"X-Account-Id", "X_Account_Id", "X.Account.Id", "x-account_id", "X_ACCOUNT-ID", "X.Account_Id", "X~Account!Id", "X*Account-Id",
		"X-Rlsd-Key-Id", "X-Rlsd-Ticket", "X_Rlsd_Ticket", "X-Rlsd.Ticket", "X.Rlsd-Ticket", "X-Rlsd-Shadow-Denied", "X_Rlsd_Shadow_Denied",
		"X_Request_Id", "X-Request.Id", "X_Request-Id",
		"X_Http_Method_Override", "X-Http.Method-Override", "X-Http-Method_Override", "X-Http_Method", "X.Method-Override", "X-Method_Override",
	} {
		header[name] = []string{forgedValue}
	}
}

// RequireNoForgery checks that none of what Forge added reached the API.
func RequireNoForgery(t testing.TB, seen http.Header) {
	t.Helper()
	for name, values := range seen {
		require.NotContains(t, strings.Join(values, ","), forgedValue, name)
	}
}
