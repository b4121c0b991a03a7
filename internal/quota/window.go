// Package quota says how much may be used: limits, the windows of time that they
// cover, and the calendars that place those windows. It does no I/O, and times
// are Unix seconds.
package quota

import (
	"fmt"
	"iter"
	"strings"
	"time"
)

// Lengths of time, in seconds. DaySeconds is that of a UTC day; a day in another zone may differ.
const (
	MinuteSeconds = 60
	HourSeconds   = 60 * MinuteSeconds
	DaySeconds    = 24 * HourSeconds

	weekSeconds = 7 * DaySeconds
	// epochMonday is the Monday before 1970 began.
	epochMonday = -3 * DaySeconds
)

// Window is the length of time that a limit covers: one of the units below, or
// several of one unit (see Times). The zero Window is not valid.
type Window uint64

// The units. Their numbers are stored, and up to Week they are those of Envoy's protocol.
const (
	Second Window = iota + 1
	// Minute rolls: it is the last 60 clock seconds, the present one included.
	Minute
	// Hour follows the UTC clock.
	Hour
	// Day, Month and Year follow an account's Calendar. For a rule they follow UTC.
	Day
	Month
	Year
	// Week starts on Monday. Only rules have it.
	Week
	// Concurrent limits the requests that are in flight at one time.
	Concurrent
)

const unitBits = 8

// AccountWindows yields the windows in which an account's usage is counted, shortest first.
func AccountWindows() iter.Seq[Window] {
	return func(yield func(Window) bool) {
		for w := Second; w <= Year && yield(w); w++ {
		}
	}
}

// WindowFromEnvoy reads the number that Envoy's protocol gives a unit. An unknown one gives 0.
func WindowFromEnvoy(number int32) Window {
	if w := Window(number); w >= Second && w <= Week {
		return w
	}
	return 0
}

// WindowNamed reads a unit's name, in any letter case. An unknown one gives 0.
func WindowNamed(name string) Window {
	for w := Second; w.Valid(); w++ {
		if strings.EqualFold(name, w.String()) {
			return w
		}
	}
	return 0
}

// Times is a window of n of w's unit, where 0 counts as 1. Such windows follow the
// UTC calendar, in runs of n units counted from 1970.
func (w Window) Times(n uint32) Window { return w.Unit() | Window(max(n, 1)-1)<<unitBits }

// Unit is the window without its multiplier.
func (w Window) Unit() Window { return w & (1<<unitBits - 1) }

// Multiplier is how many of its unit the window has.
func (w Window) Multiplier() uint32 { return uint32(w>>unitBits) + 1 }

// Valid reports whether this release knows the window's unit.
func (w Window) Valid() bool { return w.Unit() >= Second && w.Unit() <= Concurrent }

// FollowsCalendar reports whether an account's Calendar places the window.
func (w Window) FollowsCalendar() bool { return w >= Day && w <= Year }

// String is "minute", or "5 minutes".
func (w Window) String() string {
	if !w.Valid() {
		return "unknown"
	}
	name := [...]string{"second", "minute", "hour", "day", "month", "year", "week", "concurrent"}[w.Unit()-Second]
	if w.Multiplier() > 1 {
		return fmt.Sprintf("%d %ss", w.Multiplier(), name)
	}
	return name
}

// Per is the words that follow an amount: "a minute", "an hour", "every 5 minutes" or "in flight".
func (w Window) Per() string {
	switch {
	case w.Unit() == Concurrent:
		return "in flight"
	case w.Multiplier() > 1:
		return "every " + w.String()
	case w == Hour:
		return "an hour"
	}
	return "a " + w.String()
}

// Seconds is the window's usual length, with 30 days to a month and 365 to a year.
// Concurrent counts in seconds, so that Times can say how long a slot lives.
func (w Window) Seconds() int64 {
	unit := [...]int64{
		Second: 1, Minute: MinuteSeconds, Hour: HourSeconds, Day: DaySeconds,
		Month: 30 * DaySeconds, Year: 365 * DaySeconds, Week: weekSeconds, Concurrent: 1,
	}[w.Unit()]
	return unit * int64(w.Multiplier())
}

// Rolls reports whether the window ends with the present second, and so has no fixed edges.
func (w Window) Rolls() bool { return w == Minute || w.Unit() == Concurrent }

// Period is the stretch of the UTC calendar that the window covers at a second.
func (w Window) Period(second int64) Period {
	length := w.Seconds()
	switch {
	case w.Rolls():
		return Period{second - length + 1, second + 1}
	case w.Unit() == Month:
		return monthsAround(second, int64(w.Multiplier()))
	case w.Unit() == Year:
		return monthsAround(second, 12*int64(w.Multiplier()))
	case w.Unit() == Week:
		start := second - (second-epochMonday)%length
		return Period{start, start + length}
	}
	start := second - second%length
	return Period{start, start + length}
}

func monthsAround(second, months int64) Period {
	year, month, _ := time.Unix(second, 0).UTC().Date()
	first := (int64(year-1970)*12 + int64(month-time.January)) / months * months
	startOf := func(month int64) int64 {
		return time.Date(1970+int(month/12), time.January+time.Month(month%12), 1, 0, 0, 0, 0, time.UTC).Unix()
	}
	return Period{startOf(first), startOf(first + months)}
}
