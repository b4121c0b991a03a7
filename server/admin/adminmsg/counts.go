package adminmsg

import (
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
)

// CountIn is the number of one of UsualWindows.
func CountIn(counts *adminv1.Counts, window quota.Window) int64 {
	return [...]int64{counts.GetSecond(), counts.GetMinute(), counts.GetHour(), counts.GetDay(), counts.GetMonth()}[window-quota.Second]
}

// Counts is the message for a number in each of UsualWindows.
func Counts(n [5]int64) *adminv1.Counts {
	return &adminv1.Counts{Second: n[0], Minute: n[1], Hour: n[2], Day: n[3], Month: n[4]}
}
