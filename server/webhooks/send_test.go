package webhooks

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnAnswerThatRepeatsTheURLStaysOutOfTheError(t *testing.T) {
	const path = "/services/do-not-log-this"
	for answer, want := range map[string]string{
		"HTTP/1.1 302 Found\r\nLocation: http://127.0.0.1:port" + path + "\r\n\r\n": "failed to parse Location header",
		"POST " + path + " HTTP/1.1\r\n\r\n":                                        "malformed HTTP status code",
		"HTTP/1.1 200 OK\r\n" + path + "\r\n\r\n":                                   "malformed MIME header",
		"HTTP/1.1 200 OK\r\n " + path + "\r\n\r\n":                                  "malformed MIME header",
		"HTTP/1.1 404 No " + path + "\r\nContent-Length: 0\r\n\r\n":                 "404 Not Found",
	} {
		receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			connection, _, err := http.NewResponseController(w).Hijack()
			if assert.NoError(t, err) {
				_, _ = io.WriteString(connection, answer)
				connection.Close()
			}
		}))
		t.Cleanup(receiver.Close)

		err := New(Config{Now: time.Now}).send(t.Context(), Webhook{Options: Options{URL: receiver.URL + path}, Secret: newSecret()}, "msg_1", []byte("{}"))
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), path)
	}
}
