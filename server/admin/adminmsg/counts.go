package adminmsg

import (
	"fmt"
	"strings"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
)

// Counts is the message for a number in each window, from the second to the year.
func Counts(n [6]int64) *adminv1.Counts {
	return &adminv1.Counts{Second: n[0], Minute: n[1], Hour: n[2], Day: n[3], Month: n[4], Year: n[5]}
}

// CountIn is one window's number.
func CountIn(counts *adminv1.Counts, window quota.Window) int64 {
	return [...]int64{counts.GetSecond(), counts.GetMinute(), counts.GetHour(), counts.GetDay(), counts.GetMonth(), counts.GetYear()}[window-quota.Second]
}

// ClearedLines words what a reset gave back, with a line for each meter of the account and of each key.
func ClearedLines(reset *adminv1.ResetUsageResponse) []string {
	lines := clearedLines("", reset.GetCleared())
	for _, key := range reset.GetClearedKeys() {
		lines = append(lines, clearedLines(" of key "+key.GetKey(), key.GetWindows())...)
	}
	if len(lines) == 0 {
		return []string{"nothing had been used"}
	}
	return lines
}

func clearedLines(whose string, windows []*adminv1.WindowUsage) (lines []string) {
	var parts []string
	for i, window := range windows {
		parts = append(parts, fmt.Sprintf("%s in the %s", quota.AmountWords(window.GetUsed()), window.GetWindow()))
		if i+1 == len(windows) || windows[i+1].GetMeter() != window.GetMeter() {
			lines, parts = append(lines, window.GetMeter()+whose+": "+strings.Join(parts, ", ")), nil
		}
	}
	return lines
}
