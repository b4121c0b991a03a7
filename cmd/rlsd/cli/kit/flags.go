package kit

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"connectrpc.com/connect"
	"github.com/google/uuid"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
)

// WriteFlags are shared by the commands that change something.
type WriteFlags struct {
	Reason    string
	DryRun    bool
	Version   *int64
	requestID string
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
		w.requestID = uuid.NewString()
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

// BindLimits adds a flag for each window, and returns their names. A limit that
// is not given stays nil.
func BindLimits(flags *pflag.FlagSet, limits *adminv1.Limits) (names []string) {
	for _, window := range adminmsg.UsualWindows() {
		names = append(names, window.String())
		flags.Func(window.String(), "requests per "+window.String()+": `N`, or unlimited", func(text string) error {
			limit, err := adminmsg.ParseLimit(text)
			adminmsg.SetLimit(limits, window, limit)
			return err
		})
	}
	return names
}

// RequireLimits is BindLimits for a command that needs the minute, the hour and the day.
func RequireLimits(cmd *cobra.Command, limits *adminv1.Limits) {
	BindLimits(cmd.Flags(), limits)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		for _, name := range []string{"minute", "hour", "day"} {
			if !cmd.Flags().Changed(name) {
				return UsageError(cmd, fmt.Errorf("--%s is missing; give --minute, --hour and --day, each a number or unlimited", name))
			}
		}
		return nil
	}
}

// BindTime adds a flag for a moment. As a start, a date is its first second.
func BindTime(flags *pflag.FlagSet, moment **timestamppb.Timestamp, name, usage string) {
	flags.Func(name, usage+": `T` is RFC 3339, a UTC date, or a span from now (90m, 14d)", SetTime(moment, tiers.ParseTime))
}

func BindUntil(flags *pflag.FlagSet, moment **timestamppb.Timestamp, usage string) {
	flags.Func("until", usage+": `T` is RFC 3339, a UTC date (included), or a span from now (90m, 14d)", SetTime(moment, tiers.ParseUntil))
}

func SetTime(moment **timestamppb.Timestamp, parse func(string, time.Time) (time.Time, error)) func(string) error {
	return func(text string) error {
		parsed, err := parse(text, time.Now())
		*moment = timestamppb.New(parsed)
		return err
	}
}
