package adminmsg

import (
	"errors"

	"connectrpc.com/connect"
	"google.golang.org/genproto/googleapis/rpc/errdetails"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/tiers"
)

// NameFields gives an API error the detail that says which fields are at fault.
func NameFields(err *connect.Error, faults tiers.Faults) {
	violations := Each(faults, func(f tiers.Fault) *errdetails.BadRequest_FieldViolation {
		return &errdetails.BadRequest_FieldViolation{Field: f.Field, Description: f.Message}
	})
	// The detail fails to encode only if it has text that is not UTF-8. It is then left out, since the error's
	// message names every fault too.
	if detail, failed := connect.NewErrorDetail(&errdetails.BadRequest{FieldViolations: violations}); failed == nil {
		err.AddDetail(detail)
	}
}

// FieldErrors is the reverse of NameFields: the first message about each field.
func FieldErrors(err error) map[string]string {
	fields := map[string]string{}
	answer, ok := errors.AsType[*connect.Error](err)
	if !ok {
		return fields
	}
	for _, detail := range answer.Details() {
		value, _ := detail.Value()
		request, _ := value.(*errdetails.BadRequest)
		for _, violation := range request.GetFieldViolations() {
			if fields[violation.Field] == "" {
				fields[violation.Field] = violation.Description
			}
		}
	}
	return fields
}

// Problems converts the faults of an import to the API's messages.
func Problems(faults tiers.Faults) []*adminv1.Problem {
	return Each(faults, func(f tiers.Fault) *adminv1.Problem {
		return &adminv1.Problem{Line: f.Line, Account: f.Account, Field: f.Field, Message: f.Message}
	})
}
