// Package meter is the arithmetic of windows and the table of counters, for
// accounts and for rules alike. It does no I/O, and time is an argument, in Unix
// seconds.
package meter

import (
	"math"

	"example.com/rlsd/internal/quota"
	"example.com/rlsd/internal/timeunit"
)

// Window is one of the five spans that an account's quota covers. An account
// always counts all five, so a limit that is added later finds the usage there.
type Window uint8

const (
	// Second is the current clock second.
	Second Window = iota
	// Minute rolls: it is the last 60 clock seconds, the current one included.
	Minute
	// Hour follows the UTC clock.
	Hour
	// Day follows the UTC clock.
	Day
	// Month follows the UTC calendar.
	Month
	// Windows is how many there are, for arrays and for `range`.
	Windows
)

// RuleWindow is where Limits and Decision keep the one window of a rule's
// counter, whatever its span.
const RuleWindow Window = 0

// Span is the time that the window covers.
func (w Window) Span() Span {
	return Span{Unit: [Windows]timeunit.Unit{timeunit.Second, timeunit.Minute, timeunit.Hour, timeunit.Day, timeunit.Month}[w]}
}

func (w Window) String() string { return w.Span().Unit.String() }

// Seconds is the window's usual length, which for a month is 30 days.
func (w Window) Seconds() int64 {
	return [Windows]int64{1, minuteSeconds, hourSeconds, daySeconds, 30 * daySeconds}[w]
}

const (
	// MaxLimit is the largest finite limit: Envoy's protocol carries 32 bits.
	MaxLimit = math.MaxUint32
	// Unlimited is the limit of a window that never denies.
	Unlimited = math.MaxInt64
)

// Limits holds, for each window, 0 to MaxLimit or Unlimited. A limit of 0 denies
// everything, so start from one of the functions below and not from a literal.
type Limits [Windows]int64

// NoLimits never deny.
func NoLimits() Limits { return Limits{Unlimited, Unlimited, Unlimited, Unlimited, Unlimited} }

// LimitsOf leaves the second and the month unlimited.
func LimitsOf(minute, hour, day int64) Limits { return Limits{Unlimited, minute, hour, day, Unlimited} }

// RuleLimit is the Limits of a rule's counter.
func RuleLimit(limit int64) Limits {
	limits := NoLimits()
	limits[RuleWindow] = limit
	return limits
}

// Remaining is what is left of a window: never below 0, or Unlimited.
func (l Limits) Remaining(w Window, used int64) int64 {
	return remaining(l[w], used)
}

func remaining(limit, used int64) int64 {
	if limit == Unlimited {
		return Unlimited
	}
	return max(limit-used, 0)
}

// Share is the part of a window's limit that is used, where 1 is all of it. Any
// use of a limit of 0 is at least all of it.
func (l Limits) Share(w Window, used int64) float64 {
	if l[w] == Unlimited {
		return 0
	}
	return float64(used) / float64(max(l[w], 1))
}

// Fullest is the window that has used the largest share of its limit, and that share.
func (l Limits) Fullest(used [Windows]int64) (fullest Window, share float64) {
	for w := range Windows {
		if s := l.Share(w, used[w]); s >= share {
			fullest, share = w, s
		}
	}
	return fullest, share
}

// FromQuota keeps the limits that this package can hold: those on requests, from the second to the month.
func FromQuota(limits quota.Limits) (usual Limits) {
	for w := range Windows {
		usual[w] = limits.Amount(quota.Requests, quota.Second+quota.Window(w))
	}
	return usual
}

// Quota is the reverse of FromQuota.
func (l Limits) Quota() (limits quota.Limits) {
	for w, amount := range l {
		limits = append(limits, quota.Limit{Meter: quota.Requests, Window: quota.Second + quota.Window(w), Amount: amount})
	}
	return limits
}
