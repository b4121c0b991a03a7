package forms

import (
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/rlsd/internal/dates"
	"example.com/rlsd/server/console/view"
	"example.com/rlsd/tiers"
)

// Input reads a submitted form, and marks the fields that it cannot read.
type Input struct {
	Subject
	Fields []Field
	// Version is the subject's when the form was opened. If it is nil, any version will do.
	Version   *int64
	RequestID string
	DryRun    bool
	Now       time.Time
}

// ReadPastDates reads the fields "from" and "until" of a filter, where a span such as 7d means so long ago.
func ReadPastDates(fields []Field, now time.Time) (from, until *timestamppb.Timestamp) {
	in := &Input{Fields: fields, Now: now}
	read := func(name string, isEnd bool) *timestamppb.Timestamp {
		span := strings.TrimSuffix(in.text(name), " ago")
		if !dates.IsSpan(span) {
			return in.moment(name, isEnd)
		}
		moment, err := tiers.LookingBack(tiers.ParseTime)(span, now)
		in.fault(name, err)
		return timestamppb.New(moment)
	}
	return read("from", false), read("until", true)
}

func (in *Input) text(name string) string  { return FieldNamed(in.Fields, name).Value }
func (in *Input) touched(name string) bool { return FieldNamed(in.Fields, name).Touched() }
func (in *Input) ticked(name string) bool  { return in.text(name) != "" }
func (in *Input) emptied(name string) bool { return in.touched(name) && in.text(name) == "" }
func (in *Input) reason() string           { return in.text("reason") }

func (in *Input) fault(name string, err error) {
	if err != nil {
		FieldNamed(in.Fields, name).Error = err.Error()
	}
}

// ifTouched gives the zero value for a field that was left alone, so that an edit
// sends only what was changed. A browser respells a note's line ends, for one.
func ifTouched[T any](in *Input, name string, value T) (sent T) {
	if in.touched(name) {
		return value
	}
	return sent
}

// editedText is nil for a field that was left alone.
func (in *Input) editedText(name string) *string { return ifTouched(in, name, new(in.text(name))) }

// editedNumber is nil for a field that was left alone, and 0 for one that was emptied.
func (in *Input) editedNumber(name string) *int32 {
	number, err := strconv.ParseInt(in.text(name), 10, 32)
	if err != nil && in.text(name) != "" {
		FieldNamed(in.Fields, name).Error = "give a whole number"
	}
	return ifTouched(in, name, new(int32(number)))
}

func (in *Input) from() *timestamppb.Timestamp { return in.moment("from", false) }

// termEnd reads a term's "until". It leaves a span to the admin API, which counts it from the term's start.
func (in *Input) termEnd() (until *timestamppb.Timestamp, date, span string) {
	if dates.IsSpan(in.text("until")) {
		in.refuseMonths("until")
		return nil, "", in.text("until")
	}
	return in.moment("until", true), in.untilDate(), ""
}

// fromDate and untilDate are empty unless the field holds a date. The admin API places that in the account's zone.
func (in *Input) fromDate() string {
	if !view.IsDate(in.text("from")) {
		return ""
	}
	return in.from().AsTime().Format(time.DateOnly)
}

func (in *Input) untilDate() string {
	if !view.IsDate(in.text("until")) {
		return ""
	}
	return in.moment("until", true).AsTime().Add(-time.Second).Format(time.DateOnly)
}

func (in *Input) moment(name string, isEnd bool) *timestamppb.Timestamp {
	if f := FieldNamed(in.Fields, name); f.Value == "" && !f.Required {
		return nil
	}
	moment, err := view.ReadMoment(in.text(name), isEnd, in.Now)
	in.fault(name, err)
	in.refuseMonths(name)
	return timestamppb.New(moment)
}

func (in *Input) refuseMonths(name string) {
	if !FieldNamed(in.Fields, name).takesMinutes {
		in.fault(name, view.CheckNotMonths(in.text(name)))
	}
}
