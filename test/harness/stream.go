package harness

import (
	"bufio"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

// StreamPath is where an Upstream sends one line, and then waits until the test lets it send the last.
const StreamPath = "/stream"

const firstLine, lastLine = "first\n", "last\n"

func (u *Upstream) stream(w http.ResponseWriter, r *http.Request) {
	_, _ = io.WriteString(w, firstLine)
	_ = http.NewResponseController(w).Flush()
	select {
	case <-u.finish:
		_, _ = io.WriteString(w, lastLine)
	case <-r.Context().Done():
	}
}

// Stream is an answer that has begun to reach the client.
type Stream struct {
	upstream *Upstream
	body     io.Closer
	lines    *bufio.Reader
}

// OpenStream sends a request for StreamPath, and returns once the first line has come.
func (u *Upstream) OpenStream(t testing.TB, request *http.Request) *Stream {
	t.Helper()
	response, err := (&http.Client{Timeout: patience}).Do(request) //nolint:bodyclose // HangUp closes it.
	require.NoError(t, err)
	stream := &Stream{u, response.Body, bufio.NewReader(response.Body)}
	t.Cleanup(stream.HangUp)
	require.Equal(t, http.StatusOK, response.StatusCode)
	line, err := stream.lines.ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, firstLine, line)
	return stream
}

// Finish lets the upstream end the answer, and reads the rest. No other stream may be open.
func (s *Stream) Finish(t testing.TB) {
	t.Helper()
	go func() {
		select {
		case s.upstream.finish <- struct{}{}:
		case <-t.Context().Done():
		}
	}()
	rest, err := io.ReadAll(s.lines)
	require.NoError(t, err)
	require.Equal(t, lastLine, string(rest))
}

// HangUp closes the client's connection.
func (s *Stream) HangUp() { _ = s.body.Close() }
