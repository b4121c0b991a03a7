package console

import (
	"google.golang.org/protobuf/types/known/structpb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/meter"
)

const (
	nearlySpentPercent = 80
	// leastVisiblePercent keeps a small amount from looking like none.
	leastVisiblePercent = 1.5
)

// usage is the bars and the chart.
type usage struct {
	Gauges [3]gauge
	// Spent is a window whose limit is 0, or else the longest with nothing left, if any.
	Spent   *gauge
	Seconds []column
	Peak    int64
}

// gauge is one window's bar.
type gauge struct {
	Window, Label string
	Used          int64
	Limit, Left   *structpb.Value
	Percent       float64
	// Level is "ok", "near" or "spent".
	Level string
}

// Closed says that no wait can help.
func (g gauge) Closed() bool { return size(g.Limit) == 0 }

// column is one second of the chart, which is 100 high.
type column struct {
	Count       int64
	Top, Height float64
}

func newUsage(given *adminv1.Usage) *usage {
	if given == nil {
		return nil
	}
	u := &usage{Gauges: gauges(given.Used, given.Limits)}
	for window, left := range perWindow(given.Remaining) {
		g := &u.Gauges[window]
		if g.Left = left; g.Level == "spent" && (u.Spent == nil || !u.Spent.Closed()) {
			u.Spent = g
		}
	}
	for _, count := range given.LastMinute {
		u.Peak = max(u.Peak, count)
	}
	for _, count := range given.LastMinute {
		height := visiblePercent(count, u.Peak)
		u.Seconds = append(u.Seconds, column{count, 100 - height, height})
	}
	return u
}

func gauges(counts *adminv1.Counts, limits *adminv1.Limits) (all [3]gauge) {
	used := [3]int64{counts.GetMinute(), counts.GetHour(), counts.GetDay()}
	labels := [3]string{"Last 60 seconds", "This hour", "Today"}
	for window, limit := range perWindow(limits) {
		g := gauge{Window: (meter.Minute + meter.Window(window)).String(), Label: labels[window], Used: used[window], Limit: limit, Level: "ok"}
		if most, ok := finite(limit); ok && g.Used >= most {
			g.Percent, g.Level = 100, "spent"
		} else if ok {
			if g.Percent = visiblePercent(g.Used, most); g.Percent >= nearlySpentPercent {
				g.Level = "near"
			}
		}
		all[window] = g
	}
	return all
}

func visiblePercent(part, whole int64) float64 {
	if part <= 0 {
		return 0
	}
	return max(float64(1000*part/whole)/10, leastVisiblePercent)
}
