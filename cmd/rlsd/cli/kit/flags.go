package kit

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"connectrpc.com/connect"
	"github.com/google/uuid"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/rlsd/internal/dates"
	"example.com/rlsd/tiers"
)

// WriteFlags are shared by the commands that change something.
type WriteFlags struct {
	Reason    string
	DryRun    bool
	Version   *int64
	requestID string
	// madeUpID is set if requestID is random, because none was given.
	madeUpID bool
}

func (w *WriteFlags) Bind(flags *pflag.FlagSet) {
	flags.StringVar(&w.Reason, "reason", "", "why, as `text` for the audit trail")
	flags.BoolVar(&w.DryRun, "dry-run", false, "show what would change, and change nothing")
}

// BindVersioned is Bind for a write to a record that has a version.
func (w *WriteFlags) BindVersioned(flags *pflag.FlagSet) {
	w.Bind(flags)
	flags.Func("if-version", "refuse unless the record is still at version `N`; 0 means that it must be new", func(text string) error {
		version, err := strconv.ParseUint(text, 10, 63)
		if err != nil {
			return errors.New("give the version that 'account show' or 'plan list' printed")
		}
		w.Version = new(int64(version))
		return nil
	})
}

func (w *WriteFlags) BindRequestID(flags *pflag.FlagSet) {
	flags.StringVar(&w.requestID, "request-id", "", "any unique `text`; repeating the command with it adds nothing (default: random)")
}

func (w *WriteFlags) ID() string {
	if w.requestID == "" {
		w.requestID, w.madeUpID = uuid.NewString(), true
	}
	return w.requestID
}

// WithResendAdvice says how to repeat a write whose outcome is unknown.
func (w *WriteFlags) WithResendAdvice(err error) error {
	if code := connect.CodeOf(err); code == connect.CodeDeadlineExceeded || code == connect.CodeUnavailable {
		return fmt.Errorf("%w (it is safe to repeat the command with --request-id %s)", err, w.requestID)
	}
	return err
}

// BindOptional adds a flag for a text that stays nil unless it is given.
func BindOptional(flags *pflag.FlagSet, text **string, name, usage string) {
	flags.Func(name, usage, func(given string) error {
		*text = &given
		return nil
	})
}

// BindTime adds a flag for a moment. It leaves a date to the server, which knows the account's zone.
func BindTime(flags *pflag.FlagSet, moment **timestamppb.Timestamp, date *string, name, usage string) {
	flags.Func(name, usage+": `T` is RFC 3339, a date in the account's zone, or a span from now (90m, 14d)", setTimeOrDate(moment, date))
}

// BindUntil is BindTime for an end. A date includes its whole day.
func BindUntil(flags *pflag.FlagSet, moment **timestamppb.Timestamp, date *string, usage string) {
	flags.Func("until", usage+": `T` is RFC 3339, a date in the account's zone (included), or a span from now (90m, 14d)", setTimeOrDate(moment, date))
}

// BindTermEnd is BindUntil for a contract or a subscription. It also leaves a span to the server, which knows when the term starts.
func BindTermEnd(flags *pflag.FlagSet, moment **timestamppb.Timestamp, date, span *string, usage string) {
	usage += ": `T` is RFC 3339, a date in the account's zone (included), or a span (14d, 1y) from its start, or from now if it has begun"
	flags.Func("until", usage, func(text string) error {
		*moment, *date, *span = nil, "", ""
		if dates.IsSpan(text) {
			*span = text
			return nil
		}
		return setTimeOrDate(moment, date)(text)
	})
}

func setTimeOrDate(moment **timestamppb.Timestamp, date *string) func(string) error {
	return func(text string) error {
		*moment, *date = nil, dates.Date(text, "")
		if *date != "" {
			return nil
		}
		return SetTime(moment, tiers.ParseTime)(text)
	}
}

// SetTime is the function of a flag that parse reads.
func SetTime(moment **timestamppb.Timestamp, parse func(string, time.Time) (time.Time, error)) func(string) error {
	return func(text string) error {
		parsed, err := parse(text, time.Now())
		*moment = timestamppb.New(parsed)
		return err
	}
}
