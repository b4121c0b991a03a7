package forms

import (
	"slices"

	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/console/view"
)

// Field is named as the admin API names it in an error.
type Field struct {
	Name, Label, Hint string
	// IfEmpty says what leaving it empty means.
	IfEmpty string
	// Kind is "limit", "time", "text", "line", "note", "select" or "checkbox".
	Kind     string
	Required bool
	// takesMinutes is for a time that may well be minutes away.
	takesMinutes bool
	Options      []Option
	// Was is the value that the user was first shown.
	Value, Was string
	Error      string
}

type Option struct{ Value, Label string }

func (f Field) Touched() bool { return f.Value != f.Was }

func fieldNamed(fields []Field, name string) *Field {
	for i := range fields {
		if fields[i].Name == name {
			return &fields[i]
		}
	}
	return nil
}

// windowsInForms has the three that every plan has first.
func windowsInForms() []quota.Window {
	return []quota.Window{quota.Minute, quota.Hour, quota.Day, quota.Second, quota.Month}
}

func limitField(window quota.Window, limit *structpb.Value) Field {
	return Field{Name: adminmsg.LimitField(window), Label: "Per " + window.String(), Kind: "limit", Value: adminmsg.FormatLimit(limit)}
}

func limitFields(limits *adminv1.Limits) (fields []Field) {
	for _, window := range windowsInForms() {
		f := limitField(window, adminmsg.LimitIn(limits, window))
		if view.Optional(window) {
			f.IfEmpty = "No limit"
		} else {
			f.Hint, f.Required = "A number, or “unlimited”.", true
		}
		fields = append(fields, f)
	}
	return fields
}

// boostFields are all optional. Each tells the limit that it would have to beat.
func boostFields(boost, inForce *adminv1.Limits) (fields []Field) {
	for _, window := range windowsInForms() {
		f := limitField(window, adminmsg.LimitIn(boost, window))
		f.IfEmpty, f.Hint = "Not raised", "Now "+view.LimitText(adminmsg.LimitIn(inForce, window))+"."
		fields = append(fields, f)
	}
	return fields
}

func fromField(from *timestamppb.Timestamp, ifEmpty string) Field {
	return Field{Name: "from", Label: "From", Hint: "As 31 Mar 2030, 2030-03-31 14:00 or 14d.", IfEmpty: ifEmpty, Kind: "time", Value: view.TypedStart(from)}
}

func untilField(until *timestamppb.Timestamp) Field {
	return Field{Name: "until", Label: "Until", Hint: "As 31 Mar 2030 or 1y. A date includes that whole day.", IfEmpty: "No end", Kind: "time", Value: view.TypedEnd(until)}
}

func noteField(note string) Field {
	return Field{Name: "note", Label: "Note", Kind: "note", Value: note}
}

func ReasonField() Field {
	return Field{Name: "reason", Label: "Reason", Hint: "Kept in the audit trail, with the name of your token.", Kind: "line"}
}

func HasFault(fields []Field) bool {
	return slices.ContainsFunc(fields, func(f Field) bool { return f.Error != "" })
}

// MarkFaults puts the admin API's messages beside the fields that they name. It
// reports whether that covers the whole error.
func MarkFaults(fields []Field, err error) (complete bool) {
	faults := adminmsg.FieldErrors(err)
	complete = len(faults) > 0
	for name, message := range faults {
		if named := fieldNamed(fields, name); named != nil {
			named.Error = message
		} else {
			complete = false
		}
	}
	return complete
}
