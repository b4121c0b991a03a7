// Package meter is the arithmetic of the three windows and the table of
// counters. It does no I/O, and time is an argument, in Unix seconds.
package meter

import "math"

// Window is one of the three spans that a quota covers.
type Window uint8

const (
	// Minute rolls: it is the last 60 clock seconds, the current one included.
	Minute Window = iota
	// Hour follows the UTC clock.
	Hour
	// Day follows the UTC clock.
	Day
	// Windows is how many there are, for arrays and for `range`.
	Windows
)

const (
	minuteSeconds = 60
	hourSeconds   = 3600
	daySeconds    = 86400
)

func (w Window) String() string {
	return [Windows]string{"minute", "hour", "day"}[w]
}

// Seconds is the window's full length.
func (w Window) Seconds() int64 {
	return [Windows]int64{minuteSeconds, hourSeconds, daySeconds}[w]
}

const (
	// MaxLimit is the largest finite limit: Envoy's protocol carries 32 bits.
	MaxLimit = math.MaxUint32
	// Unlimited is the limit of a window that never denies.
	Unlimited = math.MaxInt64
)

// Limits holds, for each window, 0 to MaxLimit or Unlimited.
type Limits [Windows]int64

// Decision answers one request.
type Decision struct {
	Allowed bool
	// Binding is the window with the longest wait on a denial, else the one
	// with the least remaining.
	Binding Window
	// Wait is the seconds until this same request would pass; 0 if it did.
	Wait int64
	// Used is each window's usage once the request is charged, or denied.
	Used [Windows]int64
	// Reset is the seconds until each window next frees any quota.
	Reset [Windows]int64
	// Second is the clock second that the decision was made for.
	Second int64
}

// Remaining is what is left of a window: never below 0, or Unlimited.
func (l Limits) Remaining(w Window, used int64) int64 {
	if l[w] == Unlimited {
		return Unlimited
	}
	return max(l[w]-used, 0)
}
