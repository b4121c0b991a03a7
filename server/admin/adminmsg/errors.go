package adminmsg

import (
	"errors"

	"connectrpc.com/connect"
	"google.golang.org/genproto/googleapis/rpc/errdetails"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/tiers"
)

// NameFields gives an API error the detail that says which fields are at fault.
func NameFields(err *connect.Error, problems tiers.Problems) {
	violations := Each(problems, func(p tiers.Problem) *errdetails.BadRequest_FieldViolation {
		return &errdetails.BadRequest_FieldViolation{Field: p.Field, Description: p.Message}
	})
	// Only text that is not UTF-8 fails to encode, and the message still says it all.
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

// Problems converts the problems of an import.
func Problems(problems tiers.Problems) []*adminv1.Problem {
	return Each(problems, func(p tiers.Problem) *adminv1.Problem {
		return &adminv1.Problem{Line: p.Line, Account: p.Account, Field: p.Field, Message: p.Message}
	})
}
