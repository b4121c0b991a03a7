package harness

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Response is an HTTP response that has been read to its end.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// Do sends a request, and fails the test unless a response comes.
func Do(t testing.TB, request *http.Request) Response {
	t.Helper()
	response, err := send(&http.Client{Timeout: patience}, request)
	require.NoError(t, err)
	return response
}

func send(client *http.Client, request *http.Request) (Response, error) {
	response, err := client.Do(request)
	if err != nil {
		return Response{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return Response{response.StatusCode, response.Header, string(body)}, err
}

func get(client *http.Client, url string) (Response, error) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return Response{}, err
	}
	return send(client, request)
}

func answersOK(client *http.Client, url string) bool {
	response, err := get(client, url)
	return err == nil && response.Status == http.StatusOK
}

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
