package dates

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day          = 24 * time.Hour
	maxSpanYears = 100
)

var (
	// A span's part is a number and a unit: a letter, or a word that may follow a space.
	spanPart    = regexp.MustCompile(`(?i)(\d+)(?: ?(second|sec|minute|min|hour|day|week|month|year)s?|((?-i:[smhdwy])))`)
	spanPattern = regexp.MustCompile(`^(?:` + spanPart.String() + `(?:,? )?)+$`)
)

// Span is a length of time. Its days, months and years follow the calendar, so that a year
// from the start of 1 April ends at the start of 1 April, whatever the clocks do meanwhile.
type Span struct {
	months, days int
	rest         time.Duration
}

// IsSpan reports whether a text is written as a span, though it may be too long for one.
func IsSpan(text string) bool { return spanPattern.MatchString(strings.TrimSpace(text)) }

// ReadSpan reads a span such as 90m, 1d12h, "3 days" or "1 year 6 months". A bare m is for minutes.
func ReadSpan(text string) (span Span, err error) {
	if !IsSpan(text) && text != "0" {
		return Span{}, fmt.Errorf("%.40q is not a span: write a whole number and its unit, such as 90m, 14d or 6 months", text)
	}
	for _, part := range spanPart.FindAllStringSubmatch(text, -1) {
		unit := unitNamed(strings.ToLower(part[2] + part[3]))
		count, err := strconv.Atoi(part[1])
		if err != nil || float64(count)*unit.Duration().Seconds()+span.Duration().Seconds() > maxSpanYears*(365*day).Seconds() {
			return Span{}, fmt.Errorf("the span %.40q is too long: keep it within %d years", text, maxSpanYears)
		}
		span = Span{span.months + count*unit.months, span.days + count*unit.days, span.rest + time.Duration(count)*unit.rest}
	}
	return span, nil
}

func unitNamed(name string) Span {
	if name == "month" {
		return Span{months: 1}
	}
	return map[byte]Span{
		's': {rest: time.Second}, 'm': {rest: time.Minute}, 'h': {rest: time.Hour}, 'd': {days: 1}, 'w': {days: 7}, 'y': {months: 12},
	}[name[0]]
}

// Duration is the span's usual length, with 365 days to a year and 30 to any further month.
func (s Span) Duration() time.Duration {
	return time.Duration(s.months/12*365+s.months%12*30+s.days)*day + s.rest
}

// After is the moment at which the span ends, if it starts at another. It follows the calendar of start's zone.
func (s Span) After(start time.Time) time.Time { return addDate(start, s.months, s.days).Add(s.rest) }

// Before is the moment at which the span starts, if it ends at another.
func (s Span) Before(end time.Time) time.Time { return addDate(end, -s.months, -s.days).Add(-s.rest) }

// addDate takes 31 January to the last day of February, where AddDate would spill into March.
func addDate(moment time.Time, months, days int) time.Time {
	// AddDate would also move a time within the hour that the clocks repeat.
	if months == 0 && days == 0 {
		return moment.Truncate(time.Second)
	}
	lastDay := time.Date(moment.Year(), moment.Month()+time.Month(months)+1, 0, 0, 0, 0, 0, time.UTC).Day()
	return moment.Truncate(time.Second).AddDate(0, months, days+min(lastDay-moment.Day(), 0))
}
