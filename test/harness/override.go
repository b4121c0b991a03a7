package harness

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// RequireNoHiddenOverride takes a way to make a request that a rule would deny if it were a POST.
// However a header names that method, either rlsd must see it, or the Upstream must not.
func RequireNoHiddenOverride(t testing.TB, newRequest func() *http.Request) {
	t.Helper()
	for _, name := range []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"} {
		send := func(values ...string) (status int, seen []string) {
			request := newRequest()
			request.Header[name] = values
			response := Do(t, request)
			var echo Echo
			if response.Status != http.StatusTooManyRequests {
				require.NoError(t, json.Unmarshal([]byte(response.Body), &echo), response)
			}
			return response.Status, echo.Header[name]
		}
		for _, values := range [][]string{{"POST"}, {"PUT, post"}, {"POST", "PUT"}} {
			status, _ := send(values...)
			assert.Equal(t, http.StatusTooManyRequests, status, "%s: %q", name, values)
		}
		for _, values := range [][]string{{"PUT", "POST"}, {"", "POST"}, {"PUT", "POST", "PUT"}} {
			_, seen := send(values...)
			assert.NotContains(t, strings.Join(seen, ","), "POST", "%s: %q", name, values)
		}
		request := newRequest()
		request.Header.Set("Connection", name)
		request.Header.Set(name, "POST")
		assert.NotContains(t, Do(t, request).Body, "POST", "%s is named in Connection", name)

		for _, values := range [][]string{nil, {"PUT"}} {
			status, seen := send(values...)
			assert.Equal(t, []any{http.StatusOK, values}, []any{status, seen}, "an ordinary %s passes as it is", name)
		}
	}
}
