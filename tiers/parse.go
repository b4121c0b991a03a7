package tiers

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day     = 24 * time.Hour
	maxSpan = 100 * 365 * day
)

var (
	spanPattern      = regexp.MustCompile(`^(\d+[smhdw])+$`)
	spanPartPattern  = regexp.MustCompile(`(\d+)([smhdw])`)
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
		moment = time.Unix(min(moment.Add(day).Unix(), maxSecond), 0).UTC()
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
	if !spanPattern.MatchString(text) {
		return 0, fmt.Errorf("%.40q is not a span: write a whole number and s, m, h, d or w, such as 90m or 30d", text)
	}
	units := map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": day, "w": 7 * day}
	var span time.Duration
	for _, part := range spanPartPattern.FindAllStringSubmatch(text, -1) {
		count, err := strconv.ParseInt(part[1], 10, 64)
		unit := units[part[2]]
		if err != nil || count > int64((maxSpan-span)/unit) {
			return 0, fmt.Errorf("the span %.40q is too long: keep it within 100 years", text)
		}
		span += time.Duration(count) * unit
	}
	return span, nil
}

// FormatTime writes a moment so that ParseTime and ParseUntil both read it back.
func FormatTime(moment time.Time) string {
	return moment.UTC().Format(time.RFC3339)
}

// normalName is the spelling under which a plan or a product is stored.
func normalName(name string) string {
	return strings.ToLower(name)
}
