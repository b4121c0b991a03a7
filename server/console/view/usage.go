package view

import (
	"google.golang.org/protobuf/types/known/structpb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
)

const (
	nearlySpentPercent = 80
	// leastVisiblePercent keeps a small amount from looking like none.
	leastVisiblePercent = 1.5
)

// Usage is the bars, and the chart of the last minute.
type Usage struct {
	Gauges []Gauge
	// Spent is a window whose limit is 0, or else the one that takes longest to free up, if any is spent.
	Spent *Gauge
	// RetryAfter is what the customer's 429 says.
	RetryAfter           int64
	Denied, ShadowDenied int64
	Seconds              []column
	Peak                 int64
}

// Gauge is one window's bar.
type Gauge struct {
	Window, Label string
	Used          int64
	Limit, Left   *structpb.Value
	Percent       float64
	// Level is "ok", "near" or "spent".
	Level string
}

// Closed says that no wait can help.
func (g Gauge) Closed() bool { return Size(g.Limit) == 0 }

// column is one bar of a chart, which is 100 high.
type column struct {
	Count       int64
	Top, Height float64
}

func newColumn(count, most int64) column {
	height := visiblePercent(count, most)
	return column{count, 100 - height, height}
}

func NewUsage(given *adminv1.Usage) *Usage {
	if given == nil {
		return nil
	}
	u := &Usage{Denied: given.Denied, ShadowDenied: given.ShadowDenied}
	for _, window := range adminmsg.UsualWindows() {
		g := NewGauge(window, given.Used, given.Limits)
		if g.Left = adminmsg.LimitIn(given.Remaining, window); window == quota.Second && Size(g.Limit) == quota.Unlimited {
			continue
		}
		u.Gauges = append(u.Gauges, g)
		wait := adminmsg.CountIn(given.RetryAfterSeconds, window)
		if g.Level == "spent" && (u.Spent == nil || g.Closed() || !u.Spent.Closed() && wait >= u.RetryAfter) {
			u.Spent = &g
		}
		u.RetryAfter = max(u.RetryAfter, wait)
	}
	for _, count := range given.LastMinute {
		u.Peak = max(u.Peak, count)
	}
	for _, count := range given.LastMinute {
		u.Seconds = append(u.Seconds, newColumn(count, u.Peak))
	}
	return u
}

func NewGauge(window quota.Window, used *adminv1.Counts, limits *adminv1.Limits) Gauge {
	labels := [...]string{quota.Second: "This second", "Last 60 seconds", "This hour", "Today", "This month"}
	g := Gauge{Window: window.String(), Label: labels[window], Used: adminmsg.CountIn(used, window), Limit: adminmsg.LimitIn(limits, window), Level: "ok"}
	if most, ok := finite(g.Limit); ok && g.Used >= most {
		g.Percent, g.Level = 100, "spent"
	} else if ok {
		if g.Percent = visiblePercent(g.Used, most); g.Percent >= nearlySpentPercent {
			g.Level = "near"
		}
	}
	return g
}

func visiblePercent(part, whole int64) float64 {
	if part <= 0 {
		return 0
	}
	return max(float64(int64(1000*float64(part)/float64(whole)))/10, leastVisiblePercent)
}
