// Package dates reads dates, times and spans as people and spreadsheets write them.
// A time with no zone is in UTC. So is a date, until a caller places it in an account's zone.
package dates

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/width"
)

// Order settles dates such as 03/04/2027. The zero value refuses them.
type Order string

// The orders that a date with its year last may have.
const (
	MonthFirst Order = "mdy"
	DayFirst   Order = "dmy"
)

// AmbiguousError is about a date that only an Order could settle.
type AmbiguousError struct{ error }

var (
	spacedMark    = regexp.MustCompile(` ?([-/.年月日]) ?`)
	weekday       = regexp.MustCompile(`(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? `)
	yearLast      = regexp.MustCompile(`^(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4}|\d\d)$`)
	dayThenName   = regexp.MustCompile(`^(\d\d?)(?:\.|st|nd|rd|th)?[-/ ]?(\pL{3,})\.?,?[-/ ]?(\d{4}|\d\d)$`)
	nameThenDay   = regexp.MustCompile(`^(\pL{3,})\.?[-/ ](\d\d?)(?:st|nd|rd|th)?,?[-/ ](\d{4}|\d\d)$`)
	digitsOnly    = regexp.MustCompile(`^(\d{4})(\d\d)(\d\d)$`)
	dateWithClock = regexp.MustCompile(`(?i)^(.+?),?[ T](\d\d?):(\d\d)(?::(\d\d)(\.\d+)?)? ?([AP]M)? ?(Z|UTC|GMT|[+-]\d\d?(?::?\d\d)?)?$`)
)

// lastShortYear is the last year of two digits that is taken to be in this century.
const lastShortYear = 69

// Read reads a date or a time, to the second. A date alone stands for its first moment.
func Read(text string, order Order) (moment time.Time, isDate bool, err error) {
	plain, err := plainTime(text, order)
	if err != nil {
		return time.Time{}, false, err
	}
	if date, err := time.Parse(time.DateOnly, plain); err == nil {
		return date, true, nil
	}
	moment, err = time.Parse(time.RFC3339, plain)
	return moment.UTC().Truncate(time.Second), false, err
}

// Date rewrites a date as YYYY-MM-DD. It is empty for any other text, such as a time or a span.
func Date(text string, order Order) string {
	if date, isDate, _ := Read(text, order); isDate {
		return date.Format(time.DateOnly)
	}
	return ""
}

// ReadEnd is Read for the end of something, where a date includes its whole day.
func ReadEnd(text string, order Order) (time.Time, error) {
	moment, isDate, err := Read(text, order)
	if !isDate {
		return moment, err
	}
	end := moment.AddDate(0, 0, 1)
	// Spreadsheets write 9999-12-31 for no end, and no later year can be written down again.
	if end.Year() > 9999 {
		end = end.Add(-time.Second)
	}
	return end, nil
}

// plainTime rewrites a time as spreadsheets print it into a date or RFC 3339.
func plainTime(text string, order Order) (string, error) {
	text = strings.TrimSpace(text)
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if _, err := time.Parse(layout, text); err == nil {
			return text, nil
		}
	}
	folded := weekday.ReplaceAllString(strings.Join(strings.Fields(width.Fold.String(text)), " "), "")
	match := dateWithClock.FindStringSubmatch(folded)
	if match == nil {
		return plainDate(folded, order)
	}
	date, err := plainDate(match[1], order)
	if err != nil {
		return "", err
	}
	hour, half, zone := number(match[2]), strings.ToUpper(match[6]), match[7]
	if half != "" && hour <= 12 {
		hour %= 12
		if half == "PM" {
			hour += 12
		}
	}
	clock := fmt.Sprintf("%02d:%s:%s%s", hour, match[3], cmp.Or(match[4], "00"), match[5])
	// To a spreadsheet a date and its midnight are one value in two formats.
	if zone == "" && strings.Trim(clock, "0:.") == "" {
		return date, nil
	}
	instant := date + "T" + clock + plainZone(zone)
	if _, err := time.Parse(time.RFC3339, instant); err != nil {
		return "", fmt.Errorf("%.60q has no such time of day; write it as 2027-03-31T14:30:00Z", text)
	}
	return instant, nil
}

func plainZone(zone string) string {
	if !strings.ContainsAny(zone, "+-") {
		return "Z"
	}
	offset := number(strings.ReplaceAll(zone[1:], ":", ""))
	if len(zone) <= len("+00") {
		offset *= 100
	}
	return fmt.Sprintf("%c%02d:%02d", zone[0], offset/100, offset%100)
}

func plainDate(text string, order Order) (string, error) {
	for _, layout := range []string{"2006-1-2", "2006/1/2", "2006.1.2", "2006年1月2日"} {
		if yearFirst, err := time.Parse(layout, spacedMark.ReplaceAllString(text, "$1")); err == nil {
			return yearFirst.Format(time.DateOnly), nil
		}
	}
	var year string
	var month, day int
	var eitherOrder bool
	if m := dayThenName.FindStringSubmatch(text); m != nil {
		year, month, day = m[3], monthNamed(m[2]), number(m[1])
	} else if m := nameThenDay.FindStringSubmatch(text); m != nil {
		year, month, day = m[3], monthNamed(m[1]), number(m[2])
	} else if m := digitsOnly.FindStringSubmatch(text); m != nil {
		year, month, day = m[1], number(m[2]), number(m[3])
	} else if m := yearLast.FindStringSubmatch(text); m != nil {
		year, month, day = m[4], number(m[3]), number(m[1])
		switch {
		case order == DayFirst, m[2] == ".": // locales that write dots put the day first
		case order == MonthFirst, month > 12:
			month, day = day, month
		case m[2] == "-" && len(year) == 2 && day > 12:
			return "", AmbiguousError{fmt.Errorf("%q is ambiguous, as the year could be first or last; write all four of its digits", text)}
		default:
			eitherOrder = day <= 12 && day != month
		}
	} else {
		return "", fmt.Errorf("%.60q is not a date; write it as 2027-03-31, or as 2027-03-31T14:30:00Z", text)
	}
	if len(year) == 2 {
		if number(year) > lastShortYear {
			return "", fmt.Errorf("%q could be in 19%s or 20%[2]s; write all four digits of the year", text, year)
		}
		year = "20" + year
	}
	date := fmt.Sprintf("%s-%02d-%02d", year, month, day)
	if _, err := time.Parse(time.DateOnly, date); err != nil {
		return "", fmt.Errorf("%.60q is not a day of the calendar; write it as 2027-03-31", text)
	}
	if eitherOrder {
		return "", AmbiguousError{fmt.Errorf("%q is ambiguous; write %s-%02d-%02d or %s", text, year, day, month, date)}
	}
	return date, nil
}

// monthNamed knows English and German names and their abbreviations; 0 if none.
func monthNamed(name string) int {
	name = strings.ToLower(name)
	for i, names := range []string{
		"january januar jänner", "february februar", "march märz mrz", "april", "may mai", "june juni",
		"july juli", "august", "september", "october oktober", "november", "december dezember",
	} {
		if strings.Contains(" "+names, " "+name) {
			return i + 1
		}
	}
	return 0
}

// number reads digits that a pattern has already matched.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
