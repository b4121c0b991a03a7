// Package timeunit names the units of time that a limit may count in. The rules,
// the counters and the answers all use them, and it depends on none of those.
package timeunit

import "strings"

// DaySeconds is the length of every UTC day in Unix time.
const DaySeconds = 24 * 60 * 60

// IsMidnight reports whether a Unix time begins a UTC day.
func IsMidnight(second int64) bool { return second%DaySeconds == 0 }

// Unit is a unit of time. Its numbers are those of Envoy's protocol, and are
// stored in the keys of counters. The zero Unit is not valid.
type Unit uint8

// The units. Envoy's protocol gained the week last.
const (
	Second Unit = iota + 1
	Minute
	Hour
	Day
	Month
	Year
	Week
)

// FromNumber reads the number that Envoy's protocol gives a unit. An unknown one gives a unit that is not valid.
func FromNumber(number int32) Unit {
	if unit := Unit(number); int32(unit) == number {
		return unit
	}
	return 0
}

// FromName reads a unit's name, in any case. An unknown one gives a unit that is not valid.
func FromName(name string) Unit {
	for unit := Second; unit.Valid(); unit++ {
		if strings.EqualFold(name, unit.String()) {
			return unit
		}
	}
	return 0
}

// Valid reports whether u is one of the units.
func (u Unit) Valid() bool { return u >= Second && u <= Week }

func (u Unit) String() string {
	if !u.Valid() {
		return "unknown"
	}
	return [...]string{"second", "minute", "hour", "day", "month", "year", "week"}[u-Second]
}
