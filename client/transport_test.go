package client_test

import (
	"context"
	"errors"
	"go/build"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/client"
)

// server denies the first requests, and records on synctest's clock what it was sent.
type server struct {
	denials          int
	body, retryAfter string

	last   time.Time
	waits  []time.Duration
	bodies []string
	open   int
}

func (s *server) RoundTrip(request *http.Request) (*http.Response, error) {
	if !s.last.IsZero() {
		s.waits = append(s.waits, time.Since(s.last))
	}
	s.last = time.Now()
	if request.Body != nil {
		defer request.Body.Close()
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return nil, err
		}
		s.bodies = append(s.bodies, string(body))
	}
	status := http.StatusOK
	if len(s.waits) < s.denials {
		status = http.StatusTooManyRequests
	}
	s.open++
	return &http.Response{
		StatusCode: status,
		Header:     http.Header{"Retry-After": {s.retryAfter}, "X-Request-Id": {"from-header"}},
		Body: struct {
			io.Reader
			io.Closer
		}{strings.NewReader(s.body), s},
	}, nil
}

func (s *server) Close() error {
	s.open--
	return nil
}

func denial(seconds string) string {
	return `{"error":{"correlation_id":"from-body","retry_after_seconds":` + seconds + `}}`
}

// post returns nil on success, and checks that no response is left open.
func (s *server) post(ctx context.Context, t *testing.T, transport client.Transport, body io.Reader) (limited *client.RateLimitError) {
	t.Helper()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://api.test/", body)
	require.NoError(t, err)
	original := request.Body
	transport.Base = s
	response, err := (&http.Client{Transport: &transport}).Do(request)
	if err != nil {
		require.ErrorAs(t, err, &limited)
	} else {
		require.Equal(t, http.StatusOK, response.StatusCode)
		response.Body.Close()
	}
	require.Zero(t, s.open)
	require.True(t, original == request.Body, "the caller's request was changed")
	return limited
}

func TestWaitsTheStatedTime(t *testing.T) {
	for name, c := range map[string]struct {
		body, header string
		want         time.Duration
	}{
		"the body first":     {denial("17"), "3", 17 * time.Second},
		"a whole minute":     {denial("60"), "", time.Minute},
		"a fraction":         {denial("0.5"), "", time.Second / 2},
		"the header":         {"<html>", "3", 3 * time.Second},
		"null in the body":   {denial("null"), "3", 3 * time.Second},
		"a negative in body": {denial("-1"), "3", 3 * time.Second},
		"a date":             {"", "Sat, 01 Jan 2000 00:00:09 GMT", 9 * time.Second},
		"a past date":        {"", "Fri, 31 Dec 1999 00:00:00 GMT", 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &server{denials: 1, body: c.body, retryAfter: c.header}
				require.Nil(t, s.post(t.Context(), t, client.Transport{}, strings.NewReader("rows")))
				require.Equal(t, []time.Duration{c.want}, s.waits)
				require.Equal(t, []string{"rows", "rows"}, s.bodies)
			})
		})
	}
}

func TestBacksOffWithJitterUpTo30Seconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{denials: 99, retryAfter: "NaN"}
		require.Nil(t, s.post(t.Context(), t, client.Transport{MaxAttempts: 100}, nil))
		jitters := map[time.Duration]bool{}
		for i, wait := range s.waits {
			require.Equal(t, []time.Duration{1, 2, 4, 8, 16, 30}[min(i, 5)]*time.Second, wait.Truncate(time.Second))
			jitters[wait%time.Second] = true
		}
		require.Greater(t, len(jitters), 50)
	})
}

func TestGivesUpAfterFiveAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{denials: 5, body: denial("2")}
		require.Equal(t,
			&client.RateLimitError{CorrelationID: "from-body", RetryAfter: 2 * time.Second, Attempts: 5, Err: client.ErrTooManyAttempts},
			s.post(t.Context(), t, client.Transport{}, nil))
		require.Len(t, s.waits, 4)
		require.Zero(t, time.Since(s.last), "it waited after the last attempt")
	})
}

func TestReturnsAtOnceWhenItCannotRetry(t *testing.T) {
	for name, c := range map[string]struct {
		retryAfter       string
		maxWait, timeout time.Duration
		body             io.Reader
		want             error
	}{
		"a spent hour":      {"61", 0, time.Hour, nil, client.ErrWaitTooLong},
		"over MaxWait":      {"6", 5 * time.Second, time.Hour, nil, client.ErrWaitTooLong},
		"past the deadline": {"6", 0, 5 * time.Second, nil, client.ErrWaitTooLong},
		"a huge wait":       {"99999999999999999999", 0, time.Hour, nil, client.ErrWaitTooLong},
		"a stream":          {"1", 0, time.Hour, io.MultiReader(strings.NewReader("rows")), client.ErrBodyNotReplayable},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), c.timeout)
				defer cancel()
				s := &server{denials: 1, retryAfter: c.retryAfter}
				limited := s.post(ctx, t, client.Transport{MaxWait: c.maxWait}, c.body)
				require.ErrorIs(t, limited, c.want)
				require.ErrorContains(t, limited, "from-header")
				require.Empty(t, s.waits)
				require.Zero(t, time.Since(s.last))
			})
		})
	}
}

func TestCancellingEndsTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		s := &server{denials: 1, body: denial("30")}
		require.ErrorIs(t, s.post(ctx, t, client.Transport{}, nil), context.Canceled)
		require.Equal(t, time.Second, time.Since(s.last))
	})
}

func TestAFailingGetBodyIsReported(t *testing.T) {
	request, err := http.NewRequest(http.MethodPost, "http://api.test/", strings.NewReader("rows"))
	require.NoError(t, err)
	gone := errors.New("the file is gone")
	request.GetBody = func() (io.ReadCloser, error) { return nil, gone }
	_, err = (&client.Transport{Base: &server{denials: 1, retryAfter: "0"}}).RoundTrip(request) //nolint:bodyclose // There is no response.
	require.ErrorIs(t, err, gone)
	require.ErrorIs(t, err, client.ErrBodyNotReplayable)
}

func TestImportsOnlyTheStandardLibrary(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	require.NoError(t, err)
	require.NotEmpty(t, pkg.Imports)
	for _, path := range pkg.Imports {
		require.NotContains(t, path, ".", "only paths outside the standard library have a domain")
	}
}
