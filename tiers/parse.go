package tiers

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"example.com/rlsd/internal/quota"
)

const (
	day     = 24 * time.Hour
	maxSpan = 100 * 365 * day
)

var (
	spanPattern      = regexp.MustCompile(`^(\d+[smhdwy])+$`)
	yearLastPattern  = regexp.MustCompile(`^\d{1,2}[/.-]\d{1,2}[/.-]\d{2,4}\b`)
	yearFirstLayouts = [...]string{"2006-1-2", "2006/1/2", "2006.1.2", "2006年1月2日"}
)

// ParseTime reads RFC 3339, a date, or a span from now such as 14d. A date
// stands for its first moment in UTC.
func ParseTime(text string, now time.Time) (time.Time, error) {
	moment, _, err := parseMoment(text, now)
	return moment, err
}

// ParseUntil is ParseTime for an end, where a date includes its whole day.
func ParseUntil(text string, now time.Time) (time.Time, error) {
	moment, isDate, err := parseMoment(text, now)
	if isDate {
		// Spreadsheets write 9999-12-31 for no end, and no later year can be stored.
		moment = time.Unix(min(moment.Add(day).Unix(), MaxSecond), 0).UTC()
	}
	return moment, err
}

func parseMoment(text string, now time.Time) (moment time.Time, isDate bool, err error) {
	if moment, err := time.Parse(time.RFC3339, text); err == nil {
		return moment.UTC().Truncate(time.Second), false, nil
	}
	for _, layout := range yearFirstLayouts {
		if date, err := time.Parse(layout, text); err == nil {
			return date, true, nil
		}
	}
	if spanPattern.MatchString(text) {
		span, err := ParseSpan(text)
		return now.Add(span).UTC().Truncate(time.Second), false, err
	}
	if yearLastPattern.MatchString(text) {
		return time.Time{}, false, fmt.Errorf("the date %.40q is ambiguous: write it as YYYY-MM-DD", text)
	}
	return time.Time{}, false, fmt.Errorf("%.40q is not a time: write a date (2027-03-04), RFC 3339 (2027-03-04T12:00:00Z) or a span from now (90m, 14d)", text)
}

// ParseSpan reads a length of time such as 90m, 30d or 1d12h.
func ParseSpan(text string) (time.Duration, error) {
	span, err := model.ParseDuration(text)
	if err != nil || time.Duration(span) > maxSpan {
		return 0, fmt.Errorf("%.40q is not a span: write a whole number and s, m, h, d or w, such as 90m or 1d12h, within 100 years", text)
	}
	return time.Duration(span), nil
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

// IsMidnight reports whether a second begins a UTC day.
func IsMidnight(second int64) bool { return second%quota.DaySeconds == 0 }
