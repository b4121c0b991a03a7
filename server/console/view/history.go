package view

import (
	"fmt"
	"strings"
	"time"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
)

// History is the chart of one meter on each of an account's own days, today the last.
type History struct {
	Days []historyDay
	// LimitLine is an SVG path, which has gaps where the day had no limit.
	LimitLine string
	// Top is the number at the top of the chart.
	Top                                     int64
	Admitted, Overage, Denied, ShadowDenied int64
}

// historyDay has the denials stacked on what was admitted.
type historyDay struct {
	// Date is YYYY-MM-DD.
	Date             string
	Limit            int64
	Admitted, Denied column
	ShadowDenied     int64
}

// NewHistory lays out a number of days up to the date today. now is in the account's zone.
// steps is the account's timeline from the first of those days on.
func NewHistory(rows []*adminv1.UsageRow, steps []*adminv1.InForce, meter string, days int, today, now time.Time) *History {
	byDate := map[string]*adminv1.UsageRow{}
	for _, row := range rows {
		byDate[row.Day] = row
	}
	h := &History{}
	for daysAgo := days - 1; daysAgo >= 0; daysAgo-- {
		day, lastSecond := today.AddDate(0, 0, -daysAgo), now.Unix()
		if daysAgo > 0 {
			lastSecond = min(lastSecond, time.Date(day.Year(), day.Month(), day.Day(), 23, 59, 59, 0, now.Location()).Unix())
		}
		date := day.Format(time.DateOnly)
		h.add(date, byDate[date], dayLimitAt(steps, meter, lastSecond))
	}
	h.draw()
	return h
}

func dayLimitAt(steps []*adminv1.InForce, meter string, second int64) int64 {
	var limits *adminv1.Limits
	for _, step := range steps {
		if step.At.GetSeconds() <= second {
			limits = step.Limits
		}
	}
	return adminmsg.LimitsOf(limits).Amount(meter, quota.Day)
}

func (h *History) add(date string, row *adminv1.UsageRow, limit int64) {
	h.Days = append(h.Days, historyDay{date, limit, column{Count: row.GetAdmitted()}, column{Count: row.GetDenied()}, row.GetShadowDenied()})
	h.Admitted += row.GetAdmitted()
	h.Overage += row.GetOverage()
	h.Denied += row.GetDenied()
	h.ShadowDenied += row.GetShadowDenied()
	h.Top = max(h.Top, row.GetAdmitted())
	if limit != quota.Unlimited {
		h.Top = max(h.Top, limit)
	}
}

// draw scales to the limit and what was admitted, with room above for denials.
// A flood of those is cut off at the top, so that it does not flatten the rest.
func (h *History) draw() {
	h.Top = max(h.Top+h.Top/4, 1)
	var line strings.Builder
	for i := range h.Days {
		day := &h.Days[i]
		day.Admitted, day.Denied = newColumn(day.Admitted.Count, h.Top), newColumn(day.Denied.Count, h.Top)
		day.Denied.Height = min(day.Denied.Height, day.Admitted.Top)
		day.Denied.Top = day.Admitted.Top - day.Denied.Height
		if day.Limit != quota.Unlimited {
			fmt.Fprintf(&line, "M%d %.1fh1", i, newColumn(day.Limit, h.Top).Top)
		}
	}
	h.LimitLine = line.String()
}
