package console

import (
	"time"

	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/adminmsg"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/transfer"
)

// field is named as the admin API names it in an error.
type field struct {
	Name, Label, Hint string
	// IfEmpty says what leaving it empty means.
	IfEmpty string
	// Kind is "limit", "time", "text", "line", "note", "select" or "checkbox".
	Kind     string
	Required bool
	Options  []option
	// Was is the value that the user was first shown.
	Value, Was string
	Error      string
}

type option struct{ Value, Label string }

func (f field) touched() bool { return f.Value != f.Was }

func fieldNamed(fields []field, name string) *field {
	for i := range fields {
		if fields[i].Name == name {
			return &fields[i]
		}
	}
	return nil
}

func limitFields(limits *adminv1.Limits) (fields []field) {
	for index, limit := range perWindow(limits) {
		window := (meter.Minute + meter.Window(index)).String()
		fields = append(fields, field{
			Name: "per_" + window, Label: "Per " + window, Hint: "A number, or “unlimited”.", Kind: "limit", Required: true, Value: adminmsg.FormatLimit(limit),
		})
	}
	return fields
}

func fromField(from *timestamppb.Timestamp, ifEmpty string) field {
	return field{Name: "from", Label: "From", Hint: "As 2030-03-31, 2030-03-31T14:00:00Z or 14d.", IfEmpty: ifEmpty, Kind: "time", Value: typedStart(from)}
}

func untilField(until *timestamppb.Timestamp) field {
	return field{Name: "until", Label: "Until", Hint: "Likewise. A date includes that whole day.", IfEmpty: "No end", Kind: "time", Value: typedEnd(until)}
}

func noteField(note string) field {
	return field{Name: "note", Label: "Note", Kind: "note", Value: note}
}

func reasonField() field {
	return field{Name: "reason", Label: "Reason", Hint: "Kept in the audit trail, with the name of your token.", Kind: "line"}
}

// input reads a submitted form, and marks the fields that it cannot read.
type input struct {
	account, id, requestID, reason string
	version                        *int64
	dryRun                         bool
	fields                         []field
}

func (p *formPage) input(dryRun bool) *input {
	in := &input{account: p.View.GetAccount().GetId(), id: p.ID, requestID: p.RequestID, version: &p.Version, dryRun: dryRun, fields: p.Fields}
	in.reason = in.text("reason")
	return in
}

func (in *input) text(name string) string  { return fieldNamed(in.fields, name).Value }
func (in *input) touched(name string) bool { return fieldNamed(in.fields, name).touched() }

func (in *input) limits() *adminv1.Limits {
	return &adminv1.Limits{PerMinute: in.limit("per_minute"), PerHour: in.limit("per_hour"), PerDay: in.limit("per_day")}
}

func (in *input) limit(name string) *structpb.Value {
	f := fieldNamed(in.fields, name)
	limit, err := transfer.ReadLimit(f.Value)
	if err != nil {
		f.Error = err.Error()
	}
	return limit
}

func (in *input) from() *timestamppb.Timestamp  { return in.moment("from", tiers.ParseTime) }
func (in *input) until() *timestamppb.Timestamp { return in.moment("until", tiers.ParseUntil) }

func (in *input) moment(name string, parse func(string, time.Time) (time.Time, error)) *timestamppb.Timestamp {
	f := fieldNamed(in.fields, name)
	if f == nil || (f.Value == "" && !f.Required) {
		return nil
	}
	moment, err := parse(f.Value, time.Now())
	if err != nil {
		f.Error = err.Error()
	}
	return timestamppb.New(moment)
}
