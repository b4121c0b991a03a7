package console

import (
	"fmt"
	"html/template"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/adminmsg"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/tiers"
)

const dateLayout = "2 Jan 2006"

func templateFuncs() template.FuncMap {
	return template.FuncMap{
		"link":     link,
		"hasPage":  func(id string) bool { return id != "" && tiers.CheckAccountID(id) == nil },
		"number":   humanize.Comma,
		"bytes":    func(n int64) string { return humanize.IBytes(uint64(n)) },
		"percent":  func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) },
		"limit":    limitText,
		"moment":   momentText,
		"ending":   endingText,
		"relative": func(t *timestamppb.Timestamp) string { return relativeText(t.AsTime(), time.Now()) },
		"word":     adminmsg.EnumWord,
		"capital":  capital,
		"sentence": sentence,
		"keyState": func(key *adminv1.Key) string { return adminmsg.KeyState(key, time.Now()) },
	}
}

func perWindow(limits *adminv1.Limits) [3]*structpb.Value {
	return [...]*structpb.Value{limits.GetPerMinute(), limits.GetPerHour(), limits.GetPerDay()}
}

// finite is false for "unlimited".
func finite(limit *structpb.Value) (int64, bool) {
	_, isNumber := limit.GetKind().(*structpb.Value_NumberValue)
	return int64(limit.GetNumberValue()), isNumber
}

func limitText(limit *structpb.Value) string {
	if number, ok := finite(limit); ok {
		return humanize.Comma(number)
	}
	return adminmsg.FormatLimit(limit)
}

func isMidnight(moment *timestamppb.Timestamp) bool {
	return moment.GetSeconds()%meter.Day.Seconds() == 0
}

func momentText(moment *timestamppb.Timestamp) string {
	if isMidnight(moment) {
		return moment.AsTime().Format(dateLayout)
	}
	return moment.AsTime().Format(dateLayout + ", 15:04")
}

// endingText names the day that was typed as the end, not the midnight after it.
func endingText(until *timestamppb.Timestamp) string {
	if isMidnight(until) {
		return "end of " + until.AsTime().AddDate(0, 0, -1).Format(dateLayout)
	}
	return momentText(until)
}

// typedStart writes a start as a person would type it.
func typedStart(from *timestamppb.Timestamp) string { return typedMoment(from, 0) }

// typedEnd writes an end as a person would type it.
func typedEnd(until *timestamppb.Timestamp) string { return typedMoment(until, -1) }

func typedMoment(moment *timestamppb.Timestamp, dayOffset int) string {
	switch {
	case moment == nil:
		return ""
	case isMidnight(moment):
		return moment.AsTime().AddDate(0, 0, dayOffset).Format(time.DateOnly)
	default:
		return tiers.FormatTime(moment.AsTime())
	}
}

// relativeText counts in seconds, because a Duration cannot hold the centuries to "9999-12-31".
func relativeText(moment, now time.Time) string {
	const minute, hour, day, year = 60, 60 * 60, 24 * 60 * 60, 365 * 24 * 60 * 60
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
	count := (span + unit/2) / unit
	if count != 1 {
		name += "s"
	}
	if ahead > 0 {
		return "in " + humanize.Comma(count) + " " + name
	}
	return humanize.Comma(count) + " " + name + " ago"
}

func capital(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// sentence dresses an error for a page. "etcd" and "rlsd" stay as they are spelt.
func sentence(message string) string {
	if !strings.HasPrefix(message, "etcd") && !strings.HasPrefix(message, "rlsd") {
		message = capital(message)
	}
	return strings.TrimSuffix(message, ".") + "."
}
