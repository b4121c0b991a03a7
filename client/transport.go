// Package client has what Go programs on either side of the gateway need, and uses only
// the standard library. For the API's customers, Transport retries after a 429, as the
// published rules ask:
//
//	api := &http.Client{Transport: &client.Transport{}}
//
// For the API itself, Reporter tells rlsd a cost that is known only afterwards.
package client

import (
	"cmp"
	"fmt"
	"net/http"
	"time"
)

const (
	defaultMaxAttempts = 5
	// defaultMaxWait outlasts a spent minute, but not a spent hour or day.
	defaultMaxWait = time.Minute
)

// Transport is an http.RoundTripper that waits and resends after a 429. It never
// returns a 429 as a response: it gives up with a *RateLimitError. Every other
// response and error passes through, with no retry.
//
// A request with a body is resent only if it has GetBody, which http.NewRequest
// sets for a bytes.Buffer, bytes.Reader or strings.Reader.
//
// The zero value is ready, and safe for concurrent use.
type Transport struct {
	// Base sends each attempt. The default is http.DefaultTransport.
	Base http.RoundTripper
	// MaxAttempts includes the first. The default is 5.
	MaxAttempts int
	// MaxWait is the longest single wait. A wait that is longer, or would pass
	// the request's deadline, is not begun. The default is a minute.
	MaxWait time.Duration
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	base := t.Base
	if base == nil {
		base = http.DefaultTransport
	}
	for attempt := 1; ; attempt++ {
		response, err := base.RoundTrip(request)
		if err != nil || response.StatusCode != http.StatusTooManyRequests {
			return response, err
		}
		denial := readDenial(response, attempt)
		request, denial.Err = t.prepareRetry(request, denial)
		if denial.Err != nil {
			return nil, denial
		}
	}
}

// prepareRetry waits and returns the request to send next, or says why there is none.
func (t *Transport) prepareRetry(request *http.Request, denial *RateLimitError) (*http.Request, error) {
	ctx := request.Context()
	deadline, hasDeadline := ctx.Deadline()
	hasBody := request.Body != nil && request.Body != http.NoBody
	switch {
	case denial.Attempts >= cmp.Or(t.MaxAttempts, defaultMaxAttempts):
		return nil, ErrTooManyAttempts
	case hasBody && request.GetBody == nil:
		return nil, ErrBodyNotReplayable
	case denial.RetryAfter > cmp.Or(t.MaxWait, defaultMaxWait), hasDeadline && denial.RetryAfter >= time.Until(deadline):
		return nil, ErrWaitTooLong
	}
	select {
	case <-time.After(denial.RetryAfter):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	retry := request.Clone(ctx)
	if hasBody {
		var err error
		if retry.Body, err = request.GetBody(); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrBodyNotReplayable, err)
		}
	}
	return retry, nil
}
