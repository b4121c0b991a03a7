package console

import (
	"errors"
	"net/http"

	"connectrpc.com/connect"
)

// refusal is an error that the console finds itself.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

// explain gives the HTTP status of an error, and its text without the gRPC code.
func explain(err error) (status int, message string) {
	if own, ok := errors.AsType[refusal](err); ok {
		return own.status, own.message
	}
	coded, ok := errors.AsType[*connect.Error](err)
	if !ok {
		return http.StatusInternalServerError, err.Error()
	}
	switch coded.Code() {
	case connect.CodeInvalidArgument:
		status = http.StatusBadRequest
	case connect.CodeUnauthenticated, connect.CodePermissionDenied:
		status = http.StatusForbidden
	case connect.CodeNotFound:
		status = http.StatusNotFound
	case connect.CodeAborted, connect.CodeAlreadyExists, connect.CodeFailedPrecondition:
		status = http.StatusConflict
	case connect.CodeUnavailable, connect.CodeDeadlineExceeded:
		status = http.StatusServiceUnavailable
	default:
		status = http.StatusInternalServerError
	}
	return status, coded.Message()
}

func (v *visit) showError(err error) {
	status, message := explain(err)
	if status == http.StatusInternalServerError && v.ctx.Err() == nil {
		v.log.Error("a console page failed", "path", v.r.URL.Path, "error", err)
	}
	if v.render(status, "error", http.StatusText(status), message) != nil {
		http.Error(v.w, message, status)
	}
}
