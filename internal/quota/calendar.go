package quota

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"
	_ "time/tzdata" // for machines, and the image, that have no zone data
)

// Period is a stretch of time. Start is in it, and End is not.
type Period struct{ Start, End int64 }

// Contains reports whether a second is in the period.
func (p Period) Contains(second int64) bool { return p.Start <= second && second < p.End }

// Periods are the day, the month and the year that an account is in at one moment.
// Wherever a *Periods is nil, they are those of UTC. A value is shared, and never changes.
type Periods struct {
	Day, Month, Year Period
	// Date is what the day is called in the account's zone, in days since 1970. The day's
	// start does not tell, since zones that are 24 hours apart share their midnights.
	Date int64
}

// Of is the period of any window at a second, which lies in p's day.
func (p *Periods) Of(window Window, second int64) Period {
	if p == nil || !window.FollowsCalendar() {
		return window.Period(second)
	}
	return [...]Period{p.Day, p.Month, p.Year}[window-Day]
}

// UTCPeriods spells out the periods that nil stands for at a second.
func UTCPeriods(second int64) Periods {
	return Periods{Day: Day.Period(second), Month: Month.Period(second), Year: Year.Period(second), Date: second / DaySeconds}
}

// Era is a time zone and a billing date, from the moment when they were chosen.
type Era struct {
	// Since is ignored in a calendar's first era.
	Since int64
	// Zone is UTC if it is nil.
	Zone *time.Location
	// A year starts on this month and day, and a month on this day, or on its
	// last if it has fewer. If they are left out, they are January and 1.
	Month time.Month
	Day   int
}

// Calendar places an account's days, months and years. Each starts at a local
// midnight. The nil Calendar is UTC's, with months from the 1st.
//
// An era supplies the boundaries that fall after its start, up to the start of the
// next. So the period in which the zone or the date is changed keeps its start, and
// ends at the first new boundary. No second is ever in two periods, or in none.
type Calendar struct {
	eras []Era
	// today saves working out the same periods for every call. Accounts with
	// the same eras should therefore share a Calendar.
	today atomic.Pointer[Periods]
}

// NewCalendar takes eras in order of their start. It returns nil if all are UTC's.
func NewCalendar(eras ...Era) *Calendar {
	calendar, plain := &Calendar{}, true
	for _, era := range eras {
		era.Zone, era.Month, era.Day = cmp.Or(era.Zone, time.UTC), cmp.Or(era.Month, time.January), cmp.Or(era.Day, 1)
		calendar.eras = append(calendar.eras, era)
		plain = plain && era.Zone == time.UTC && era.Month == time.January && era.Day == 1
	}
	if plain {
		return nil
	}
	return calendar
}

// LoadZone finds a zone by its name in the IANA database. It reads the zone's data at each call.
func LoadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	// "Local" would mean another zone on each replica.
	if err != nil || name == "" || name == "Local" {
		return nil, fmt.Errorf("%.60q is not a time zone: give a name such as UTC, Europe/Berlin or Asia/Tokyo", name)
	}
	return zone, nil
}

// Periods returns the periods that hold a second. Those of a nil Calendar are nil.
func (c *Calendar) Periods(second int64) *Periods {
	if c == nil {
		return nil
	}
	if today := c.today.Load(); today != nil && today.Day.Contains(second) {
		return today
	}
	periods := &Periods{Day: c.period(Day, second), Month: c.period(Month, second), Year: c.period(Year, second)}
	// A day is named by the zone that started it, even if another was chosen at that very moment.
	_, offset := time.Unix(periods.Day.Start, 0).In(c.Zone(periods.Day.Start - 1)).Zone()
	periods.Date = (periods.Day.Start + int64(offset)) / DaySeconds
	c.today.Store(periods)
	return periods
}

// Period is the period of any window at a second.
func (c *Calendar) Period(window Window, second int64) Period {
	return c.Periods(second).Of(window, second)
}

// Zone is the time zone in force at a second.
func (c *Calendar) Zone(second int64) *time.Location {
	zone := time.UTC
	for i := 0; c != nil && i < len(c.eras) && (i == 0 || c.eras[i].Since <= second); i++ {
		zone = c.eras[i].Zone
	}
	return zone
}

// Midnight is the first second of a date, in the zone that the calendar has on that date.
func (c *Calendar) Midnight(year int, month time.Month, day int) int64 {
	// By noon in UTC, the date has begun in every zone.
	noon := time.Date(year, month, day, 12, 0, 0, 0, time.UTC).Unix()
	return Era{Zone: c.Zone(noon)}.midnight(year, month, day)
}

// Rezone takes the start of a date in one of the zones that the calendar has had, and
// returns the Midnight of the same date. It returns any other second as it is.
func (c *Calendar) Rezone(second int64) int64 {
	if c == nil {
		return second
	}
	for _, era := range slices.Backward(c.eras) {
		if IsMidnight(era.Zone, second) {
			return c.Midnight(time.Unix(second, 0).In(era.Zone).Date())
		}
	}
	return second
}

// DayIn is the day that holds a second in a zone.
func DayIn(zone *time.Location, second int64) Period { return Era{Zone: zone}.period(Day, second) }

// IsMidnight reports whether a second begins a day in a zone.
func IsMidnight(zone *time.Location, second int64) bool { return DayIn(zone, second).Start == second }

// period finds the nearest boundary on each side of a second, among those that the eras supply.
func (c *Calendar) period(window Window, second int64) Period {
	period := Period{math.MinInt64, math.MaxInt64}
	for i, era := range c.eras {
		after, through := int64(math.MinInt64), int64(math.MaxInt64)
		if i > 0 {
			after = era.Since
		}
		if i+1 < len(c.eras) {
			through = c.eras[i+1].Since
		}
		own := era.period(window, max(after, min(second, through)))
		if own.Start > after && own.Start <= second {
			period.Start = max(period.Start, own.Start)
		}
		if own.End <= through && own.End > second {
			period.End = min(period.End, own.End)
		}
	}
	return period
}

// period is the era's own period at a second, as if the era had always been in force.
func (e Era) period(window Window, second int64) Period {
	year, month, day := time.Unix(second, 0).In(e.Zone).Date()
	boundary := func(step int) int64 {
		switch window {
		case Day:
			return e.midnight(year, month, day+step)
		case Month:
			return e.billingMidnight(year, month+time.Month(step))
		default:
			return e.billingMidnight(year+step, e.Month)
		}
	}
	step := -1
	for boundary(step+1) <= second {
		step++
	}
	return Period{boundary(step), boundary(step + 1)}
}

func (e Era) billingMidnight(year int, month time.Month) int64 {
	lastDay := time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
	return e.midnight(year, month, min(e.Day, lastDay))
}

// midnight is the first moment at which the zone's clocks show a date, or a later
// one. time.Date does not promise that where clocks skip or repeat midnight.
func (e Era) midnight(year int, month time.Month, day int) int64 {
	onTheClock := time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix()
	// No zone is a whole day from UTC. Each turn tries one of its offsets, in order of time.
	for from := onTheClock - DaySeconds; ; {
		local := time.Unix(from, 0).In(e.Zone)
		_, offset := local.Zone()
		_, offsetEnd := local.ZoneBounds()
		moment := max(from, onTheClock-int64(offset))
		// ZoneBounds gives the zero time as the end of an offset that never ends. On the last day of a
		// leap year it can also give an end that has already passed. Both mean that the offset goes
		// on.
		if offsetEnd.Unix() <= from || moment < offsetEnd.Unix() {
			return moment
		}
		from = offsetEnd.Unix()
	}
}
