package forms

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/console/view"
)

// ticked is the value of a checkbox that is.
const ticked = "on"

// Field is named as the admin API names it in an error.
type Field struct {
	Name, Label, Hint string
	// IfEmpty says what leaving it empty means.
	IfEmpty string
	// Kind is "limit", "time", "text", "line", "note", "code", "select" or "checkbox".
	Kind     string
	Required bool
	// takesMinutes is for a time that may well be minutes away.
	takesMinutes bool
	Options      []Option
	// Was is the value that the user was first shown.
	Value, Was string
	Error      string
}

// Option is one choice of a select.
type Option struct{ Value, Label string }

// Touched reports whether the user has changed the field.
func (f Field) Touched() bool { return f.Value != f.Was }

// FieldNamed returns nil if there is none.
func FieldNamed(fields []Field, name string) *Field {
	for i := range fields {
		if fields[i].Name == name {
			return &fields[i]
		}
	}
	return nil
}

// Zone is the account's time zone, or UTC if the form is about no account.
func (s Subject) Zone() *time.Location { return view.Zone(s.View.GetTimeZone()) }

func fromField(s Subject, from *timestamppb.Timestamp, ifEmpty string) Field {
	return Field{Name: "from", Label: "From", Hint: "As 31 Mar 2030, in the account’s zone, or 2030-03-31 14:00 UTC. A span such as 3 days counts from now.", IfEmpty: ifEmpty, Kind: "time", Value: view.TypedStart(s.Zone(), from)}
}

func untilField(s Subject, until *timestamppb.Timestamp) Field {
	return Field{
		Name: "until", Label: "Until", IfEmpty: "No end", Kind: "time", Value: view.TypedEnd(s.Zone(), until),
		Hint: "As 31 Mar 2030, which includes that day in the account’s zone. A span such as 1 year counts from the start, or from now if that is later.",
	}
}

func noteField(note string) Field {
	return Field{Name: "note", Label: "Note", Kind: "note", Value: note}
}

func checkbox(name, label string, isTicked bool) Field {
	f := Field{Name: name, Label: label, Kind: "checkbox"}
	if isTicked {
		f.Value = ticked
	}
	return f
}

// ReasonField is the last of every form.
func ReasonField() Field {
	return Field{Name: "reason", Label: "Reason", Hint: "Kept in the audit trail, with your name.", Kind: "line"}
}

// HasFault reports whether any field has an error.
func HasFault(fields []Field) bool {
	return slices.ContainsFunc(fields, func(f Field) bool { return f.Error != "" })
}

// MarkFaults puts the admin API's messages beside the fields that they name. It
// reports whether that covers the whole error.
func MarkFaults(fields []Field, err error) (complete bool) {
	faults := adminmsg.FieldErrors(err)
	complete = len(faults) > 0
	for name, message := range faults {
		if name == "until_span" {
			name = "until"
		}
		if named := FieldNamed(fields, name); named != nil {
			named.Error = message
		} else {
			complete = false
		}
	}
	return complete
}
