package admin

import (
	"context"
	"errors"
	"log/slog"

	"connectrpc.com/connect"

	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
)

// errorCodes gives the store's errors their gRPC codes, and names the fields at fault.
type errorCodes struct{ log *slog.Logger }

func (e errorCodes) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		response, err := next(ctx, request)
		return response, e.coded(ctx, request.Spec().Procedure, err)
	}
}

func (e errorCodes) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, stream connect.StreamingHandlerConn) error {
		return e.coded(ctx, stream.Spec().Procedure, next(ctx, stream))
	}
}

func (errorCodes) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}

func (e errorCodes) coded(ctx context.Context, procedure string, err error) error {
	// An error that has a code already would get it a second time, in its message.
	if _, hasCode := errors.AsType[*connect.Error](err); hasCode || err == nil {
		return err
	}
	for kind, code := range map[error]connect.Code{
		tiers.ErrInvalid:     connect.CodeInvalidArgument,
		tiers.ErrNotFound:    connect.CodeNotFound,
		tiers.ErrExists:      connect.CodeAlreadyExists,
		tiers.ErrStale:       connect.CodeAborted,
		tiers.ErrRefused:     connect.CodeFailedPrecondition,
		tiers.ErrForbidden:   connect.CodePermissionDenied,
		tiers.ErrUnavailable: connect.CodeUnavailable,
		tiers.ErrNoSpace:     connect.CodeResourceExhausted,
	} {
		if errors.Is(err, kind) {
			answer := connect.NewError(code, err)
			if faults, ok := errors.AsType[tiers.Faults](err); ok {
				adminmsg.NameFields(answer, faults)
			}
			return answer
		}
	}
	if ctx.Err() != nil {
		return err
	}
	e.log.Error("an admin call failed", "procedure", procedure, "error", err)
	return connect.NewError(connect.CodeInternal, err)
}
