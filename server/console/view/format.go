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
	style := change.Style{Time: momentText, End: endingText, Limit: valueWords}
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
		"moment":        func(t *timestamppb.Timestamp) string { return momentText(t.AsTime()) },
		"ending":        func(t *timestamppb.Timestamp) string { return endingText(t.AsTime()) },
		"relative":      func(t *timestamppb.Timestamp) string { return relativeText(t.AsTime(), now()) },
		"isFuture":      func(t *timestamppb.Timestamp) bool { return t.AsTime().After(now()) },
		"exactMoment":   func(t *timestamppb.Timestamp) string { return exactText(t.AsTime()) },
		"after":         func(seconds int64) string { return relativeText(time.Unix(seconds, 0), time.Unix(0, 0)) },
		"zone":          Zone,
		"laterChanges":  laterChanges,
		"denialCount":   adminmsg.DenialCount,
		"int64":         func(n int32) int64 { return int64(n) },
		"localDate":     localDateText,
		"localLastDay":  localLastDayText,
		"date":          dateText,
		"plainTimes":    plainTimes,
		"value":         style.Value,
		"label":         func(field string) string { return capital(strings.ReplaceAll(field, "_", " ")) },
		"untyped":       untypedChanges,
		"word":          adminmsg.EnumWord,
		"capital":       capital,
		"sentence":      sentence,
		"keyState":      func(key *adminv1.Key) string { return adminmsg.KeyState(key, now()) },
	}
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
