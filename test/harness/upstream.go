package harness

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// Upstream is the API behind a gateway. It answers 200 with an Echo as JSON, except at
// StreamPath, and at /busy, where it sends a 429 of its own. The query's
// parameter cost, if there is one, becomes the answer's X-Rlsd-Cost.
type Upstream struct {
	Address string
	served  atomic.Int64
	// finish lets one stream end.
	finish chan struct{}
}

// Echo is a request as the upstream saw it.
type Echo struct {
	Header http.Header
	Body   string
}

// The upstream's own 429.
const (
	BusyBody       = "the upstream is busy"
	BusyRetryAfter = "77"
)

// StartUpstream starts an upstream inside the test's process.
func StartUpstream(t testing.TB) *Upstream {
	upstream := &Upstream{finish: make(chan struct{})}
	server := httptest.NewServer(http.HandlerFunc(upstream.serve))
	t.Cleanup(server.Close)
	upstream.Address = server.Listener.Addr().String()
	return upstream
}

// Served is how many requests have reached the upstream.
func (u *Upstream) Served() int { return int(u.served.Load()) }

// serve ignores I/O errors, which only mean that the gateway hung up.
func (u *Upstream) serve(w http.ResponseWriter, r *http.Request) {
	u.served.Add(1)
	if r.URL.Path == "/busy" {
		w.Header().Set("Retry-After", BusyRetryAfter)
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = io.WriteString(w, BusyBody)
		return
	}
	body, _ := io.ReadAll(r.Body)
	if cost := r.URL.Query().Get("cost"); cost != "" {
		w.Header().Set("X-Rlsd-Cost", cost)
	}
	if r.URL.Path == StreamPath {
		u.stream(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(Echo{r.Header, string(body)})
}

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
