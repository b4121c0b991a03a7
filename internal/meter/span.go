package meter

import (
	"fmt"
	"time"

	"example.com/rlsd/internal/timeunit"
)

const (
	minuteSeconds = 60
	hourSeconds   = 3600
	daySeconds    = timeunit.DaySeconds
	weekSeconds   = 7 * daySeconds
	// epochMonday is the Monday before 1970 began.
	epochMonday = -3 * daySeconds
)

// Span is the time that a window covers. A single minute rolls. Every other span
// follows the UTC calendar, in runs of Multiplier units counted from 1970, and a
// week starts on Monday.
type Span struct {
	Unit timeunit.Unit
	// Multiplier is 1 if left out.
	Multiplier uint32
}

func (s Span) String() string {
	if s.Multiplier > 1 {
		return fmt.Sprintf("%d %ss", s.Multiplier, s.Unit)
	}
	return s.Unit.String()
}

// Length is the full length of the window that holds a second.
func (s Span) Length(second int64) int64 {
	start, end := s.Bounds(second)
	return end - start
}

func (s Span) rolls() bool { return s.Unit == timeunit.Minute && s.Multiplier <= 1 }

// Bounds returns the first second of the window that holds a second, and the first after it.
func (s Span) Bounds(second int64) (start, end int64) {
	units := int64(max(s.Multiplier, 1))
	switch {
	case s.rolls():
		return second - minuteSeconds + 1, second + 1
	case s.Unit == timeunit.Month:
		return monthBounds(second, units)
	case s.Unit == timeunit.Year:
		return monthBounds(second, 12*units)
	case s.Unit == timeunit.Week:
		start = second - (second-epochMonday)%(units*weekSeconds)
		return start, start + units*weekSeconds
	}
	length := units * [...]int64{timeunit.Second: 1, timeunit.Minute: minuteSeconds, timeunit.Hour: hourSeconds, timeunit.Day: daySeconds}[s.Unit]
	start = second - second%length
	return start, start + length
}

func monthBounds(second, months int64) (start, end int64) {
	year, month, _ := time.Unix(second, 0).UTC().Date()
	first := (int64(year-1970)*12 + int64(month-time.January)) / months * months
	startOf := func(month int64) int64 {
		return time.Date(1970+int(month/12), time.January+time.Month(month%12), 1, 0, 0, 0, 0, time.UTC).Unix()
	}
	return startOf(first), startOf(first + months)
}

// frame places a counter's windows as of one second. All accounts have the same
// frame in the same second, so a shard works it out once and keeps it.
type frame struct {
	second int64
	span   Span // of a rule's counter, and zero for an account
	count  Window
	// rolling is the window that is a rolling minute, or Windows if none is.
	rolling    Window
	start, end [Windows]int64
}

func newFrame(span Span, second int64) frame {
	f := frame{second: second, span: span, count: 1, rolling: Windows}
	if span == (Span{}) {
		f.count, f.rolling = Windows, Minute
		for w := range Windows {
			f.start[w], f.end[w] = w.Span().Bounds(second)
		}
		return f
	}
	if span.rolls() {
		f.rolling = RuleWindow
	}
	f.start[RuleWindow], f.end[RuleWindow] = span.Bounds(second)
	return f
}
