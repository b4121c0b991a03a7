// Package view turns the admin API's messages into what the console's pages show:
// dates, limits, gauges, timelines and charts.
package view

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
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/change"
	"example.com/rlsd/tiers"
)

// Funcs are what the templates format with.
func Funcs(now func() time.Time) template.FuncMap {
	return template.FuncMap{
		"hasPage":       func(id string) bool { return tiers.CheckAccountID(id) == nil },
		"number":        humanize.Comma,
		"plural":        plural,
		"bytes":         func(n int64) string { return humanize.IBytes(uint64(n)) },
		"percent":       func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) },
		"amount":        quota.AmountWords,
		"amountOf":      valueWords,
		"finiteLimits":  finiteLimits,
		"termLimits":    termLimits,
		"sourcedLimits": sourcedLimits,
		"origins":       origins,
		"limitLabel":    LimitLabel,
		"inZone":        func(zone *time.Location, value any) zoned { return zoned{zone, value} },
		"time":          func(t *timestamppb.Timestamp) string { return t.AsTime().Format(minuteLayout) },
		"moment":        ofTimestamp(momentText),
		"exactMoment":   ofTimestamp(exactText),
		"ending":        ofTimestamp(endingText),
		"lastDay":       ofTimestamp(lastDayText),
		"value":         fieldText,
		"relative":      func(t *timestamppb.Timestamp) string { return relativeText(t.AsTime(), now()) },
		"isFuture":      func(t *timestamppb.Timestamp) bool { return t.AsTime().After(now()) },
		"after":         func(seconds int64) string { return relativeText(time.Unix(seconds, 0), time.Unix(0, 0)) },
		"zone":          Zone,
		"laterChanges":  laterChanges,
		"denialCount":   adminmsg.DenialCount,
		"int64":         func(n int32) int64 { return int64(n) },
		"date":          dateText,
		"plainTimes":    plainTimes,
		"label":         func(field string) string { return capital(strings.ReplaceAll(field, "_", " ")) },
		"untyped":       untypedChanges,
		"word":          adminmsg.EnumWord,
		"capital":       capital,
		"sentence":      sentence,
		"keyState":      func(key *adminv1.Key) string { return adminmsg.KeyState(key, now()) },
	}
}

// zoned gives a template, which takes only one argument, an account's zone with a value.
type zoned struct {
	Zone  *time.Location
	Value any
}

func ofTimestamp(text func(*time.Location, time.Time) string) func(*time.Location, *timestamppb.Timestamp) string {
	return func(zone *time.Location, t *timestamppb.Timestamp) string { return text(zone, t.AsTime()) }
}

func fieldText(zone *time.Location, value *adminv1.FieldValue) string {
	return change.Style{
		Time:  func(moment time.Time) string { return momentText(zone, moment) },
		End:   func(until time.Time) string { return endingText(zone, until) },
		Limit: valueWords,
	}.Value(value)
}

func valueWords(amount *structpb.Value) string { return quota.AmountWords(adminmsg.AmountOf(amount)) }

func plural(count int64, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return humanize.Comma(count) + " " + noun
}

// untypedChanges gives the lines of an audit entry that its details do not restate.
func untypedChanges(entry *adminv1.AuditEntry) []string {
	return entry.Changes[:max(len(entry.Changes)-len(entry.Details), 0)]
}

func capital(text string) string {
	first, width := utf8.DecodeRuneInString(text)
	if width == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[width:]
}

// sentence dresses an error for a page. "etcd" and "rlsd" stay as they are spelt.
func sentence(message string) string {
	if !strings.HasPrefix(message, "etcd") && !strings.HasPrefix(message, "rlsd") {
		message = capital(message)
	}
	return strings.TrimSuffix(message, ".") + "."
}
