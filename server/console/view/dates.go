package view

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
)

const (
	dateLayout   = "2 Jan 2006"
	minuteLayout = dateLayout + ", 15:04"
	endOf        = "end of "
)

var minutesOnly = regexp.MustCompile(`^(\d+)m$`)

func isMidnight(moment time.Time) bool { return tiers.IsMidnight(moment.Unix()) }

func momentText(moment time.Time) string {
	if isMidnight(moment) {
		return moment.UTC().Format(dateLayout)
	}
	return moment.UTC().Format(minuteLayout)
}

// endingText names the day that was typed as the end, not the midnight after it.
func endingText(until time.Time) string {
	if isMidnight(until) {
		return endOf + until.UTC().AddDate(0, 0, -1).Format(dateLayout)
	}
	return momentText(until)
}

// TypedStart writes a start as a person would type it.
func TypedStart(from *timestamppb.Timestamp) string { return typedMoment(from, 0) }

// TypedEnd writes an end as a person would type it.
func TypedEnd(until *timestamppb.Timestamp) string { return typedMoment(until, -1) }

func typedMoment(moment *timestamppb.Timestamp, dayOffset int) string {
	switch {
	case moment == nil:
		return ""
	case isMidnight(moment.AsTime()):
		return moment.AsTime().AddDate(0, 0, dayOffset).Format(time.DateOnly)
	default:
		return tiers.FormatTime(moment.AsTime())
	}
}

// ReadMoment takes what the pages print, as well as what the commands take. A
// date alone stands for its first moment, or for its whole day if isEnd.
func ReadMoment(text string, isEnd bool, now time.Time) (time.Time, error) {
	if len(text) > len(endOf) && strings.EqualFold(text[:len(endOf)], endOf) {
		text, isEnd = text[len(endOf):], true
	}
	printed := strings.TrimSuffix(strings.Join(strings.Fields(strings.ReplaceAll(text, ",", " ")), " "), " UTC")
	for _, layout := range []string{dateLayout, "2 January 2006", time.DateOnly} {
		if moment, err := time.Parse(layout+" 15:04", printed); err == nil {
			return moment, nil
		}
		if date, err := time.Parse(layout, printed); err == nil {
			text = date.Format(time.DateOnly)
		}
	}
	if isEnd {
		return tiers.ParseUntil(text, now)
	}
	return tiers.ParseTime(text, now)
}

// CheckNotMonths refuses a span such as 12m, which for a contract is far likelier to mean months than minutes.
func CheckNotMonths(text string) error {
	if count := minutesOnly.FindStringSubmatch(text); count != nil {
		return fmt.Errorf("%[1]sm could be months or minutes: write the date, or a span such as 1y or 90d; for minutes, write 0h%[1]sm", count[1])
	}
	return nil
}

// relativeText counts in seconds, because a Duration cannot hold the centuries to "9999-12-31".
func relativeText(moment, now time.Time) string {
	const minute, hour, day, year = 60, 60 * 60, quota.DaySeconds, 365 * quota.DaySeconds
	ahead := moment.Unix() - now.Unix()
	span, unit, name := max(ahead, -ahead), int64(minute), "minute"
	switch {
	case span < minute && ahead > 0:
		return "within a minute"
	case span < minute:
		return "just now"
	case span >= 2*year:
		unit, name = year, "year"
	case span >= 2*day:
		unit, name = day, "day"
	case span >= 2*hour:
		unit, name = hour, "hour"
	}
	count := plural((span+unit/2)/unit, name)
	if ahead > 0 {
		return "in " + count
	}
	return count + " ago"
}

func plural(count int64, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return humanize.Comma(count) + " " + noun
}

func YearAfter(moment *timestamppb.Timestamp) *timestamppb.Timestamp {
	return timestamppb.New(moment.AsTime().AddDate(1, 0, 0))
}
