package view

import (
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
)

// History is the chart of an account's days, today the last.
type History struct {
	Days []historyDay
	// LimitLine is an SVG path, which has gaps where the day had no limit.
	LimitLine string
	// Top is the number at the top of the chart.
	Top                            int64
	Admitted, Denied, ShadowDenied int64
}

// historyDay has the denials stacked on what was admitted.
type historyDay struct {
	Date             *timestamppb.Timestamp
	Limit            *structpb.Value
	Admitted, Denied column
	ShadowDenied     int64
}

// NewHistory lays out the days from one midnight to another. steps is the account's timeline from the first of them on.
func NewHistory(rows []*adminv1.UsageRow, steps []*adminv1.InForce, from, until, now time.Time) *History {
	byDay := map[string]*adminv1.UsageRow{}
	for _, row := range rows {
		byDay[row.Day] = row
	}
	h := &History{}
	for day := from; day.Before(until); day = day.AddDate(0, 0, 1) {
		h.add(timestamppb.New(day), byDay[day.Format(time.DateOnly)], dayLimitAt(steps, min(day.Unix()+quota.DaySeconds-1, now.Unix())))
	}
	h.draw()
	return h
}

func dayLimitAt(steps []*adminv1.InForce, second int64) (limit *structpb.Value) {
	for _, step := range steps {
		if step.At.GetSeconds() <= second {
			limit = step.Limits.GetPerDay()
		}
	}
	return limit
}

func (h *History) add(date *timestamppb.Timestamp, row *adminv1.UsageRow, limit *structpb.Value) {
	h.Days = append(h.Days, historyDay{date, limit, column{Count: row.GetAdmitted()}, column{Count: row.GetDenied()}, row.GetShadowDenied()})
	h.Admitted, h.Denied, h.ShadowDenied = h.Admitted+row.GetAdmitted(), h.Denied+row.GetDenied(), h.ShadowDenied+row.GetShadowDenied()
	most, _ := finite(limit)
	h.Top = max(h.Top, row.GetAdmitted(), most)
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
		if most, ok := finite(day.Limit); ok {
			fmt.Fprintf(&line, "M%d %.1fh1", i, newColumn(most, h.Top).Top)
		}
	}
	h.LimitLine = line.String()
}
