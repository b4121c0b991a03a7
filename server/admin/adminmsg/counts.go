package adminmsg

import (
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/meter"
)

// Counts is the message for a number in each window.
func Counts(n [meter.Windows]int64) *adminv1.Counts {
	return &adminv1.Counts{Second: n[meter.Second], Minute: n[meter.Minute], Hour: n[meter.Hour], Day: n[meter.Day], Month: n[meter.Month]}
}

// CountIn is one window's number.
func CountIn(counts *adminv1.Counts, window meter.Window) int64 {
	return [meter.Windows]int64{counts.GetSecond(), counts.GetMinute(), counts.GetHour(), counts.GetDay(), counts.GetMonth()}[window]
}
