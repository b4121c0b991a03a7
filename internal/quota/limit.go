package quota

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

const (
	// Requests is the meter of a limit that names none.
	Requests = "requests"
	// MaxAmount is the largest finite amount. JSON and spreadsheets hold whole numbers exactly up to here.
	MaxAmount = 1<<53 - 1
	// Unlimited is the amount of a limit, or of an overage, that never denies.
	Unlimited = math.MaxInt64
	// MaxAccountBytes is the length of the longest id that an account may be registered under.
	MaxAccountBytes = 256
)

// Limit is an amount of a meter in a window.
type Limit struct {
	Meter  string
	Window Window
	// Amount is what is included: 0 to MaxAmount, or Unlimited.
	Amount int64
	// Overage is how much is admitted past Amount. Only a month or a year has any.
	Overage int64
}

// Limited reports whether the limit can ever deny.
func (l Limit) Limited() bool { return l.Amount != Unlimited && l.Overage != Unlimited }

// Enforced is the usage at which calls are denied: the amount and its overage.
func (l Limit) Enforced() int64 { return Sum(l.Amount, l.Overage) }

// Remaining is what may still be admitted: never below 0, or Unlimited.
// It takes a pointer because each decision calls it many times, and copying the limit would cost more than the rest.
func (l *Limit) Remaining(used int64) int64 {
	enforced := Sum(l.Amount, l.Overage)
	if enforced == Unlimited {
		return Unlimited
	}
	return max(enforced-used, 0)
}

// Share is the part of the included amount that is used, where 1 is all of it.
// Any use of an amount of 0 is at least all of it.
func (l Limit) Share(used int64) float64 {
	if l.Amount == Unlimited {
		return 0
	}
	return float64(used) / float64(max(l.Amount, 1))
}

// OverageOf is the part of some usage that lies past the amount and within the overage.
func (l Limit) OverageOf(used int64) int64 { return min(max(used-l.Amount, 0), l.Overage) }

// Sum adds two amounts. It stops at MaxAmount, unless either is Unlimited.
func Sum(a, b int64) int64 {
	if a == Unlimited || b == Unlimited {
		return Unlimited
	}
	return min(a+b, MaxAmount)
}

// Limits has at most one limit for each meter and window, in the order of Compare.
// What it does not name is not limited. Lists are shared, so no method changes one.
type Limits []Limit

// Compare puts requests before the other meters, which are in order of name. A
// meter's limits go from the shortest window to the longest, and then Concurrent.
func Compare(a, b Limit) int {
	return cmp.Or(CompareMeters(a.Meter, b.Meter), cmp.Compare(a.Window, b.Window))
}

// CompareMeters puts requests first, and the other meters in order of name.
func CompareMeters(a, b string) int {
	name := func(meter string) string {
		if meter == Requests {
			return ""
		}
		return meter
	}
	return strings.Compare(name(a), name(b))
}

// NewLimits puts limits in order. Of two for the same meter and window, it keeps the later.
func NewLimits(limits ...Limit) Limits { return Limits(nil).With(limits...) }

// RequestLimits is the usual quota of a plan.
func RequestLimits(minute, hour, day int64) Limits {
	return Limits{{Meter: Requests, Window: Minute, Amount: minute}, {Meter: Requests, Window: Hour, Amount: hour}, {Meter: Requests, Window: Day, Amount: day}}
}

// With returns a copy in which these limits are added, or replace those for the same meter and window.
func (l Limits) With(limits ...Limit) Limits {
	l = slices.Grow(slices.Clone(l), len(limits))
	for _, limit := range limits {
		if at, found := slices.BinarySearchFunc(l, limit, Compare); found {
			l[at] = limit
		} else {
			l = slices.Insert(l, at, limit)
		}
	}
	return l
}

// Find returns the limit for a meter and window. If the list has none, that limit is Unlimited.
func (l Limits) Find(meter string, window Window) (limit Limit, named bool) {
	for _, limit := range l {
		if limit.Window == window && limit.Meter == meter {
			return limit, true
		}
	}
	return Limit{Meter: meter, Window: window, Amount: Unlimited}, false
}

// Amount is the included amount for a meter and window, or Unlimited.
func (l Limits) Amount(meter string, window Window) int64 {
	limit, _ := l.Find(meter, window)
	return limit.Amount
}

// Of is a meter's limits on usage, which leaves out Concurrent. It does not allocate.
func (l Limits) Of(meter string) Limits {
	from := 0
	for from < len(l) && l[from].Meter != meter {
		from++
	}
	to := from
	for to < len(l) && l[to].Window != Concurrent && l[to].Meter == meter {
		to++
	}
	return l[from:to:to]
}

// EveryWindow is a meter's limit in each of AccountWindows, for asking about all of its usage.
func (l Limits) EveryWindow(meter string) (every Limits) {
	for window := range AccountWindows() {
		limit, _ := l.Find(meter, window)
		every = append(every, limit)
	}
	return every
}

// Meters lists the meters that the limits name, in order.
func (l Limits) Meters() (meters []string) {
	for _, limit := range l {
		meters = append(meters, limit.Meter)
	}
	return slices.Compact(meters)
}
