package harness

import (
	"io"
	"net/http"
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
