package fileformat

import (
	"errors"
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

// DateOrder settles dates such as 03/04/2027. The zero value refuses them.
type DateOrder = dates.Order

// The orders that a date with its year last may have.
const (
	MonthFirst = dates.MonthFirst
	DayFirst   = dates.DayFirst
)

var dayNumber = regexp.MustCompile(`^\d{5}([.,]\d+)?$`)

// A spreadsheet's day numbers are read as dates only from the year 2000 to 2099,
// and for 9999-12-31, since any other number is more likely in the wrong column.
const (
	firstDayNumber = 36526
	lastDayNumber  = 73050
	endlessDay     = "2958465"
)

// readTime reads the value of a field. In one that ends something, a date
// includes its whole day.
func readTime(field, text string, order DateOrder) (*timestamppb.Timestamp, error) {
	if dates.IsSpan(text) {
		return nil, fmt.Errorf("the span %.60q would mean another time at each import; write a date such as 2027-03-31", text)
	}
	moment, _, err := dates.Read(text, order)
	if field == "until" || field == "expires" {
		moment, err = dates.ReadEnd(text, order)
	}
	if _, ambiguous := errors.AsType[dates.AmbiguousError](err); ambiguous {
		return nil, DateOrderOption.errorf("%v, or give the date order", err)
	} else if err != nil {
		return nil, err
	}
	return timestamppb.New(moment), nil
}

func writeTime(moment *timestamppb.Timestamp) string {
	if moment == nil {
		return ""
	}
	return tiers.FormatTime(moment.AsTime())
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

// number reads digits that a pattern has already matched.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
