package tiers

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"example.com/rlsd/internal/dates"
)

// ParseTime reads a date or a time as a sheet may write it, or a span from now such
// as 14d or "3 days". A date stands for its first moment in UTC.
func ParseTime(text string, now time.Time) (time.Time, error) {
	if dates.IsSpan(text) {
		span, err := dates.ReadSpan(text)
		return span.After(now.UTC()), err
	}
	moment, _, err := dates.Read(text, "")
	return moment, withSpanAdvice(err)
}

// ParseUntil is ParseTime for an end, where a date includes its whole day.
func ParseUntil(text string, now time.Time) (time.Time, error) {
	if dates.IsSpan(text) {
		return ParseTime(text, now)
	}
	end, err := dates.ReadEnd(text, "")
	return end, withSpanAdvice(err)
}

func withSpanAdvice(err error) error {
	if _, ambiguous := errors.AsType[dates.AmbiguousError](err); err == nil || ambiguous {
		return err
	}
	return fmt.Errorf("%w, or give a span such as 14d", err)
}

// LookingBack turns ParseTime or ParseUntil into a reader for questions about the past, where a span counts back from now.
func LookingBack(parse func(string, time.Time) (time.Time, error)) func(string, time.Time) (time.Time, error) {
	return func(text string, now time.Time) (time.Time, error) {
		if !dates.IsSpan(text) {
			return parse(text, now)
		}
		span, err := dates.ReadSpan(text)
		return span.Before(now.UTC()), err
	}
}

// ParseSpan reads a length of time such as 90m, 1d12h or "3 days".
func ParseSpan(text string) (time.Duration, error) {
	span, err := dates.ReadSpan(text)
	return span.Duration(), err
}

// FormatTime writes a moment so that ParseTime and ParseUntil both read it back.
func FormatTime(moment time.Time) string {
	return moment.UTC().Format(time.RFC3339)
}

// FormatSecond is FormatTime for a stored time.
func FormatSecond(second int64) string {
	return FormatTime(time.Unix(second, 0))
}

// NormalName is the spelling under which a plan or a product is stored.
func NormalName(name string) string {
	return strings.ToLower(name)
}
