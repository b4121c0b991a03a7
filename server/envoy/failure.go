package envoy

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/server/limiter"
)

// FailureCode classes the reason why a call has no verdict. A gateway may repeat
// an Unavailable call on another replica, which would only deepen an overload.
func FailureCode(err error) codes.Code {
	switch {
	case errors.Is(err, limiter.ErrInvalid):
		return codes.InvalidArgument
	case errors.Is(err, counters.ErrOverloaded):
		return codes.ResourceExhausted
	case errors.Is(err, context.DeadlineExceeded):
		return codes.DeadlineExceeded
	case errors.Is(err, context.Canceled):
		return codes.Canceled
	default:
		return codes.Unavailable
	}
}
