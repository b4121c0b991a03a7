package fileformat

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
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
	weekday       = regexp.MustCompile(`(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? `)
	yearLast      = regexp.MustCompile(`^(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4}|\d\d)$`)
	dayThenName   = regexp.MustCompile(`^(\d\d?)(?:\.|st|nd|rd|th)?[-/ ]?(\pL{3,})\.?,?[-/ ]?(\d{4}|\d\d)$`)
	nameThenDay   = regexp.MustCompile(`^(\pL{3,})\.?[-/ ](\d\d?)(?:st|nd|rd|th)?,?[-/ ](\d{4}|\d\d)$`)
	digitsOnly    = regexp.MustCompile(`^(\d{4})(\d\d)(\d\d)$`)
	dayNumber     = regexp.MustCompile(`^\d{5}([.,]\d+)?$`)
	dateWithClock = regexp.MustCompile(`(?i)^(.+?),?[ T](\d\d?):(\d\d)(?::(\d\d)(\.\d+)?)? ?([AP]M)? ?(Z|UTC|GMT|[+-]\d\d?(?::?\d\d)?)?$`)
)

// A spreadsheet's day numbers are read as dates only from the year 2000 to 2099,
// and for 9999-12-31, since any other number is more likely in the wrong column.
const (
	firstDayNumber = 36526
	lastDayNumber  = 73050
	endlessDay     = "2958465"
	// lastShortYear is the last year of two digits that is taken to be in this century.
	lastShortYear = 69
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

// spellDayNumber rewrites a spreadsheet's number for a day, such as 46752, as a
// date and time. It leaves any other text as it is.
func spellDayNumber(text string, from1904 bool) string {
	if text == endlessDay {
		return "9999-12-31"
	}
	if !dayNumber.MatchString(text) {
		return text
	}
	days, _ := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	moment, err := excelize.ExcelDateToTime(days, from1904)
	if err != nil || days < firstDayNumber || days >= lastDayNumber+1 {
		return text
	}
	return moment.Round(time.Second).Format(time.DateTime)
}

func plainDate(text string, order DateOrder) (string, error) {
	if _, err := tiers.ParseSpan(text); err == nil {
		return "", fmt.Errorf("the span %.60q would mean another time at each import; write a date such as 2027-03-31", text)
	}
	if yearFirst, err := tiers.ParseTime(spacedMark.ReplaceAllString(text, "$1"), time.Time{}); err == nil {
		return yearFirst.Format(time.DateOnly), nil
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
			return "", DateOrderOption.errorf("%q is ambiguous, as the year could be first or last; write all four of its digits, or give the date order", text)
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
		return "", DateOrderOption.errorf("%q is ambiguous; write %s-%02d-%02d or %s, or give the date order", text, year, day, month, date)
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
