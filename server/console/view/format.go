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
	style := change.Style{Time: momentText, End: endingText, Limit: LimitText}
	return template.FuncMap{
		"hasPage":  func(id string) bool { return tiers.CheckAccountID(id) == nil },
		"number":   humanize.Comma,
		"plural":   plural,
		"bytes":    func(n int64) string { return humanize.IBytes(uint64(n)) },
		"percent":  func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) },
		"limit":    LimitText,
		"windows":  statedWindows,
		"moment":   func(t *timestamppb.Timestamp) string { return momentText(t.AsTime()) },
		"ending":   func(t *timestamppb.Timestamp) string { return endingText(t.AsTime()) },
		"relative": func(t *timestamppb.Timestamp) string { return relativeText(t.AsTime(), now()) },
		"value":    style.Value,
		"label":    func(field string) string { return capital(strings.ReplaceAll(field, "_", " ")) },
		"untyped":  untypedChanges,
		"word":     adminmsg.EnumWord,
		"capital":  capital,
		"sentence": sentence,
		"keyState": func(key *adminv1.Key) string { return adminmsg.KeyState(key, now()) },
	}
}

// Optional windows do not limit unless a plan or a contract says so.
func Optional(window quota.Window) bool { return window == quota.Second || window == quota.Month }

type windowLimit struct {
	Window string
	Limit  *structpb.Value
}

// statedWindows leaves out the windows that limits has nothing for.
func statedWindows(limits *adminv1.Limits) (stated []windowLimit) {
	for _, window := range adminmsg.UsualWindows() {
		if limit := adminmsg.LimitIn(limits, window); limit != nil {
			stated = append(stated, windowLimit{window.String(), limit})
		}
	}
	return stated
}

// finite is false for "unlimited", and for a limit that is left out.
func finite(limit *structpb.Value) (int64, bool) {
	_, isNumber := limit.GetKind().(*structpb.Value_NumberValue)
	return int64(limit.GetNumberValue()), isNumber
}

// Size orders limits.
func Size(limit *structpb.Value) int64 {
	if number, ok := finite(limit); ok {
		return number
	}
	return quota.Unlimited
}

func LimitText(limit *structpb.Value) string {
	if number, ok := finite(limit); ok {
		return humanize.Comma(number)
	}
	return "unlimited"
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
