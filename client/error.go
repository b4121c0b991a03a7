package client

import (
	"errors"
	"fmt"
	"time"
)

// The reasons for giving up, besides the end of the request's context.
var (
	ErrTooManyAttempts   = errors.New("no attempts are left")
	ErrWaitTooLong       = errors.New("the wait is longer than MaxWait or the deadline allows")
	ErrBodyNotReplayable = errors.New("the body cannot be sent again without a working Request.GetBody")
)

// RateLimitError is the 429 at which a Transport gave up.
type RateLimitError struct {
	// CorrelationID leads the API's support to the request. It may be empty.
	CorrelationID string
	// RetryAfter is how long to wait, from this 429, before trying again.
	RetryAfter time.Duration
	// Attempts is how many times the request was sent.
	Attempts int
	// Err is why there was no further attempt.
	Err error
}

func (e *RateLimitError) Error() string {
	return fmt.Sprintf("rate limited on attempt %d, retry after %v (correlation id %q): %v",
		e.Attempts, e.RetryAfter.Round(time.Millisecond), e.CorrelationID, e.Err)
}

func (e *RateLimitError) Unwrap() error { return e.Err }
