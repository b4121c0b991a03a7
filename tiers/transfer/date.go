package transfer

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/width"
	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/rlsd/tiers"
)

// DateOrder settles dates such as 03/04/2027. The zero value refuses them.
type DateOrder string

// The orders that a date with its year last may have.
const (
	MonthFirst DateOrder = "mdy"
	DayFirst   DateOrder = "dmy"
)

var (
	spacedMark    = regexp.MustCompile(` ?([-/.年月日]) ?`)
	yearLast      = regexp.MustCompile(`^(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4})$`)
	dayThenName   = regexp.MustCompile(`^(\d\d?)\.?[- ](\pL{3,})\.?,?[- ](\d{4})$`)
	nameThenDay   = regexp.MustCompile(`^(\pL{3,})\.? (\d\d?),? (\d{4})$`)
	dateWithClock = regexp.MustCompile(`(?i)^(.+?),?[ T](\d\d?):(\d\d)(?::(\d\d)(\.\d+)?)? ?([AP]M)? ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?$`)
)

// readTime reads the value of a field. In one that ends something, a date
// includes its whole day.
func readTime(field, text string, order DateOrder) (*timestamppb.Timestamp, error) {
	plain, err := plainTime(text, order)
	if err != nil {
		return nil, err
	}
	parse := tiers.ParseTime
	if field == "until" || field == "expires" {
		parse = tiers.ParseUntil
	}
	moment, err := parse(plain, time.Time{})
	return timestamppb.New(moment), err
}

func writeTime(moment *timestamppb.Timestamp) string {
	if moment == nil {
		return ""
	}
	return tiers.FormatTime(moment.AsTime())
}

// plainTime rewrites a time as spreadsheets print it into a date or RFC 3339.
func plainTime(text string, order DateOrder) (string, error) {
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if _, err := time.Parse(layout, text); err == nil {
			return text, nil
		}
	}
	folded := strings.Join(strings.Fields(width.Fold.String(text)), " ")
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
		if hour %= 12; half == "PM" {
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
		return "", fmt.Errorf("%q has no such time of day; write it as 2027-03-31T14:30:00Z", text)
	}
	return instant, nil
}

func plainZone(zone string) string {
	if !strings.ContainsAny(zone, "+-") {
		return "Z"
	}
	return zone[:3] + ":" + cmp.Or(strings.TrimPrefix(zone[3:], ":"), "00")
}

func plainDate(text string, order DateOrder) (string, error) {
	if _, err := tiers.ParseSpan(text); err == nil {
		return "", fmt.Errorf("the span %q would mean another time at each import; write a date such as 2027-03-31", text)
	}
	if yearFirst, err := tiers.ParseTime(spacedMark.ReplaceAllString(text, "$1"), time.Time{}); err == nil {
		return yearFirst.Format(time.DateOnly), nil
	}
	var year, month, day int
	if m := dayThenName.FindStringSubmatch(text); m != nil {
		year, month, day = number(m[3]), monthNamed(m[2]), number(m[1])
	} else if m := nameThenDay.FindStringSubmatch(text); m != nil {
		year, month, day = number(m[3]), monthNamed(m[1]), number(m[2])
	} else if m := yearLast.FindStringSubmatch(text); m != nil {
		year, month, day = number(m[4]), number(m[3]), number(m[1])
		switch {
		case order == DayFirst, m[2] == ".": // locales that write dots put the day first
		case order == MonthFirst, month > 12:
			month, day = day, month
		case day <= 12 && day != month:
			return "", fmt.Errorf("%q is ambiguous; write %d-%02d-%02d or %d-%02d-%02d, or %s", text, year, day, month, year, month, day, DateOrderAdvice)
		}
	} else {
		return "", fmt.Errorf("%.60q is not a date; write it as 2027-03-31, with all four digits of the year, or as 2027-03-31T14:30:00Z", text)
	}
	date := fmt.Sprintf("%04d-%02d-%02d", year, month, day)
	if _, err := time.Parse(time.DateOnly, date); err != nil {
		return "", fmt.Errorf("%.60q is not a day of the calendar; write it as 2027-03-31", text)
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
