package spelling

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/rlsd/internal/dates"
	"example.com/rlsd/tiers"
)

var dayNumber = regexp.MustCompile(`^\d{5}([.,]\d+)?$`)

// A spreadsheet's day numbers are read as dates only from the year 2000 to 2099,
// and for 9999-12-31, since any other number is more likely in the wrong column.
const (
	firstDayNumber = 36526
	lastDayNumber  = 73050
	endlessDay     = "2958465"
)

// ReadTime reads the value of a field. In one that ends something, a date
// includes its whole day.
func ReadTime(field, text string, order dates.Order) (*timestamppb.Timestamp, error) {
	var moment time.Time
	var err error
	if field == "until" || field == "expires" {
		moment, err = dates.ReadEnd(text, order)
	} else {
		moment, _, err = dates.Read(text, order)
	}
	if err != nil && dates.IsSpan(text) {
		return nil, fmt.Errorf("the span %.60q would mean another time at each import; write a date such as 2027-03-31", text)
	}
	if err != nil {
		return nil, err
	}
	return timestamppb.New(moment), nil
}

// WriteTime gives an empty text for no time.
func WriteTime(moment *timestamppb.Timestamp) string {
	if moment == nil {
		return ""
	}
	return tiers.FormatTime(moment.AsTime())
}

// SpellDayNumber rewrites a spreadsheet's number for a day, such as 46752, as a
// date, with its time if it has one. It leaves any other text as it is.
func SpellDayNumber(text string, from1904 bool) string {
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
	// A date and its midnight mean the same, and the date is far quicker to read.
	return strings.TrimSuffix(moment.Round(time.Second).Format(time.DateTime), " 00:00:00")
}

// ReadDay reads a billing date into YYYY-MM-DD. A time of day is refused, since it could fall on another day in the account's zone.
func ReadDay(text string, order dates.Order) (string, error) {
	moment, isDate, err := dates.Read(text, order)
	if err == nil && !isDate {
		err = fmt.Errorf("%.60q has a time of day; write only the date, as in 2027-01-17", text)
	}
	return moment.Format(time.DateOnly), err
}
