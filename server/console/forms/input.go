package forms

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/sheets/fileformat"
	"example.com/rlsd/server/console/view"
)

// Input reads a submitted form, and marks the fields that it cannot read.
type Input struct {
	account, id, requestID, reason string
	version                        *int64
	dryRun                         bool
	edited                         view.Term
	fields                         []Field
	now                            time.Time
}

// NewInput reads the fields of a form about a subject. version is the account's when the form was opened.
func NewInput(s Subject, fields []Field, version *int64, requestID string, dryRun bool, now time.Time) *Input {
	in := &Input{
		account: s.View.GetAccount().GetId(), id: s.ID, requestID: requestID, version: version, dryRun: dryRun,
		edited: s.Term(), fields: fields, now: now,
	}
	in.reason = in.text("reason")
	return in
}

// ReadDates reads the fields "from" and "until" of a filter.
func ReadDates(fields []Field, now time.Time) (from, until *timestamppb.Timestamp) {
	in := &Input{fields: fields, now: now}
	return in.from(), in.until()
}

func (in *Input) text(name string) string  { return fieldNamed(in.fields, name).Value }
func (in *Input) touched(name string) bool { return fieldNamed(in.fields, name).Touched() }

// ifTouched gives nil for a field that was left alone, so that an edit sends only
// what was changed. A browser respells a note's line ends, for one.
func ifTouched[T any](in *Input, name string, value *T) *T {
	if !in.touched(name) {
		return nil
	}
	return value
}

func (in *Input) limits() *adminv1.Limits {
	limits := &adminv1.Limits{}
	for _, window := range adminmsg.UsualWindows() {
		adminmsg.SetLimit(limits, window, in.limit(window))
	}
	return limits
}

// editedLimits has only those that were touched. The admin API keeps a limit that
// is left out, so one that was emptied is sent as the given value.
func (in *Input) editedLimits(emptied *structpb.Value) *adminv1.Limits {
	limits := &adminv1.Limits{}
	for _, window := range adminmsg.UsualWindows() {
		adminmsg.SetLimit(limits, window, ifTouched(in, adminmsg.LimitField(window), cmp.Or(in.limit(window), emptied)))
	}
	return limits
}

func (in *Input) limit(window quota.Window) *structpb.Value {
	f := fieldNamed(in.fields, adminmsg.LimitField(window))
	if f.Value == "" && !f.Required {
		return nil
	}
	limit, err := fileformat.ReadLimit(f.Value)
	if err != nil {
		f.Error = err.Error()
	}
	return limit
}

func (in *Input) from() *timestamppb.Timestamp  { return in.moment("from", false) }
func (in *Input) until() *timestamppb.Timestamp { return in.moment("until", true) }

func (in *Input) moment(name string, isEnd bool) *timestamppb.Timestamp {
	f := fieldNamed(in.fields, name)
	if f.Value == "" && !f.Required {
		return nil
	}
	moment, err := view.ReadMoment(f.Value, isEnd, in.now)
	if err == nil && !f.takesMinutes {
		err = view.CheckNotMonths(f.Value)
	}
	if err != nil {
		f.Error = err.Error()
	}
	return timestamppb.New(moment)
}
