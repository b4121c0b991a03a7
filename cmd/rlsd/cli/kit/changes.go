package kit

import (
	"time"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/change"
	"example.com/rlsd/tiers"
)

// formatEnd prints an end at midnight as the last day that it includes, which is how --until reads a date.
func formatEnd(end time.Time) string {
	if end.Equal(end.Truncate(24 * time.Hour)) {
		return end.Add(-time.Second).UTC().Format(time.DateOnly)
	}
	return tiers.FormatTime(end)
}

// ChangeLines prints a review's or an audit entry's details. lines are the API's
// own, which end with one for each detail, and may say more before those.
func ChangeLines(details []*adminv1.Change, lines []string) []string {
	others := lines[:max(0, len(lines)-len(details))]
	return append(others[:len(others):len(others)], change.Style{End: formatEnd}.Lines(details)...)
}
