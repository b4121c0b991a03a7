package view

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/rlsd/internal/dates"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
)

const (
	dateLayout   = "2 Jan 2006"
	minuteLayout = dateLayout + ", 15:04"
	endOf        = "end of "
)

var (
	minutesOnly = regexp.MustCompile(`^(\d+) ?m$`)
	// writtenTime matches a time in a sentence of the admin API, and the word that makes it an end.
	writtenTime = regexp.MustCompile(`(until )?(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)`)
)

// A page prints a moment of an account as a form would read it. A midnight in the account's
// zone is a date alone. Any other moment has a time of day, which is in UTC.

// timeText says that it is in UTC wherever a reader could take it for the account's own time.
func timeText(zone *time.Location, moment time.Time, layout string) string {
	if zone != time.UTC {
		layout += " UTC"
	}
	return moment.UTC().Format(layout)
}

func momentText(zone *time.Location, moment time.Time) string {
	if quota.IsMidnight(zone, moment.Unix()) {
		return moment.In(zone).Format(dateLayout)
	}
	return timeText(zone, moment, minuteLayout)
}

// exactText keeps the seconds, which matter in a wait.
func exactText(zone *time.Location, moment time.Time) string {
	if moment.Second() == 0 {
		return momentText(zone, moment)
	}
	return timeText(zone, moment, minuteLayout+":05")
}

// endingText names the day that was typed as the end, not the midnight after it.
func endingText(zone *time.Location, until time.Time) string {
	if quota.IsMidnight(zone, until.Unix()) {
		return endOf + until.Add(-time.Second).In(zone).Format(dateLayout)
	}
	return momentText(zone, until)
}

// lastDayText is endingText for a range of dates, which is understood to include its last.
func lastDayText(zone *time.Location, until time.Time) string {
	return strings.TrimPrefix(endingText(zone, until), endOf)
}

// plainTimes rewrites the RFC 3339 times in a sentence as the pages print times.
func plainTimes(zone *time.Location, sentence string) string {
	return writtenTime.ReplaceAllStringFunc(sentence, func(match string) string {
		text, isEnd := strings.CutPrefix(match, "until ")
		moment, err := time.Parse(time.RFC3339, text)
		switch {
		case err != nil:
			return match
		case isEnd:
			return "until " + endingText(zone, moment)
		default:
			return momentText(zone, moment)
		}
	})
}

// Zone is an account's time zone. It is UTC if the name is empty, or only a later release knows it.
func Zone(name string) *time.Location {
	zone, err := quota.LoadZone(name)
	if err != nil {
		return time.UTC
	}
	return zone
}

// dateText prints a date that the admin API gives as YYYY-MM-DD.
func dateText(date string) string {
	if day, err := time.Parse(time.DateOnly, date); err == nil {
		return day.Format(dateLayout)
	}
	return date
}

// TypedStart writes a start as a person would type it for an account in this zone.
func TypedStart(zone *time.Location, from *timestamppb.Timestamp) string {
	return typedMoment(zone, from, 0)
}

// TypedEnd is TypedStart for an end.
func TypedEnd(zone *time.Location, until *timestamppb.Timestamp) string {
	return typedMoment(zone, until, -time.Second)
}

func typedMoment(zone *time.Location, moment *timestamppb.Timestamp, toItsDay time.Duration) string {
	switch {
	case moment == nil:
		return ""
	case quota.IsMidnight(zone, moment.Seconds):
		return moment.AsTime().Add(toItsDay).In(zone).Format(time.DateOnly)
	default:
		return tiers.FormatTime(moment.AsTime())
	}
}

// IsDate reports whether a text that ReadMoment takes has no time of day.
func IsDate(text string) bool {
	return dates.Date(strings.TrimPrefix(strings.ToLower(text), endOf), "") != ""
}

// ReadMoment takes what the pages print, as well as what the commands take. A
// date alone stands for its first moment, or for its whole day if isEnd.
func ReadMoment(text string, isEnd bool, now time.Time) (time.Time, error) {
	if len(text) > len(endOf) && strings.EqualFold(text[:len(endOf)], endOf) {
		text, isEnd = text[len(endOf):], true
	}
	if isEnd {
		return tiers.ParseUntil(text, now)
	}
	return tiers.ParseTime(text, now)
}

// CheckNotMonths refuses a span such as 12m, which for a contract is far likelier to mean months than minutes.
func CheckNotMonths(text string) error {
	if count := minutesOnly.FindStringSubmatch(text); count != nil {
		return fmt.Errorf("%[1]sm could be months or minutes: write %[1]s months or %[1]s minutes", count[1])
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

// YearAfter is the same date and time of a zone in the next year.
func YearAfter(zone *time.Location, moment *timestamppb.Timestamp) *timestamppb.Timestamp {
	return timestamppb.New(moment.AsTime().In(zone).AddDate(1, 0, 0))
}
