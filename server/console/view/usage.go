package view

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
)

const (
	nearlySpentPercent = 80
	// leastVisiblePercent keeps a small amount from looking like none.
	leastVisiblePercent = 1.5
)

// Usage is an account's bars, and the chart of its last minute.
type Usage struct {
	*adminv1.Usage
	// Meters has requests first.
	Meters []MeterUsage
	// OfKeys has the bars of the keys that have limits of their own, by id.
	OfKeys  map[string][]Gauge
	Seconds []column
	Peak    int64
}

// MeterUsage is the bars of one meter.
type MeterUsage struct {
	Meter  string
	Gauges []Gauge
	// Spent is the bar that has nothing left and takes longest to free up, if there is one.
	Spent *Gauge
}

// Gauge is the bar of one meter in one window.
type Gauge struct {
	quota.Limit
	Used int64
	// FreeAt is when a spent window next admits a unit.
	FreeAt *timestamppb.Timestamp
}

// Label says which stretch of time the bar covers.
func (g Gauge) Label() string {
	return map[quota.Window]string{
		quota.Second: "This second", quota.Minute: "Last 60 seconds", quota.Hour: "This hour", quota.Day: "Today",
		quota.Month: "This month", quota.Year: "This year", quota.Concurrent: "In flight",
	}[g.Window]
}

// Closed says that no wait can help.
func (g Gauge) Closed() bool { return g.Enforced() == 0 }

// Level is "ok", "near" or "spent". Overage counts as near.
func (g Gauge) Level() string {
	switch {
	case g.Remaining(g.Used) == 0:
		return "spent"
	case g.Percent() >= nearlySpentPercent:
		return "near"
	}
	return "ok"
}

// Percent is the length of the bar, which is full when the included amount is used.
func (g Gauge) Percent() float64 {
	switch {
	case g.Amount == quota.Unlimited:
		return 0
	case g.Used >= g.Amount:
		return 100
	}
	return visiblePercent(g.Used, g.Amount)
}

// Left says what may still be used.
func (g Gauge) Left() string {
	switch {
	case g.Amount == quota.Unlimited:
		return "No limit"
	case g.Overage == 0:
		return quota.AmountWords(g.Remaining(g.Used)) + " left"
	case g.Used <= g.Amount:
		return quota.AmountWords(g.Amount-g.Used) + " left, then " + quota.AmountWords(g.Overage) + " overage"
	}
	return "In overage, " + quota.AmountWords(g.Remaining(g.Used)) + " left"
}

// Gauges has a bar for each of the windows.
func Gauges(windows []*adminv1.WindowUsage, now time.Time) (gauges []Gauge) {
	for _, w := range windows {
		g := Gauge{Limit: limitOf(&adminv1.Limit{Meter: w.Meter, Window: w.Window, Amount: w.Included, Overage: w.OverageAllowed}), Used: w.Used}
		if w.RetryAfterSeconds > 0 {
			g.FreeAt = &timestamppb.Timestamp{Seconds: now.Unix() + w.RetryAfterSeconds}
		}
		gauges = append(gauges, g)
	}
	return gauges
}

// RankedGauge is the bar of an account in a ranking.
func RankedGauge(account *adminv1.RankedAccount, meter string, window quota.Window) Gauge {
	limit, _ := adminmsg.LimitsOf(account.Limits).Find(meter, window)
	return Gauge{Limit: limit, Used: adminmsg.CountIn(account.Used, window)}
}

// NewUsage lays out the usage of an account at a moment. It is nil if the usage is.
func NewUsage(given *adminv1.Usage, now time.Time) *Usage {
	if given == nil {
		return nil
	}
	u := &Usage{Usage: given, OfKeys: map[string][]Gauge{}}
	for _, g := range Gauges(given.Windows, now) {
		// Every meter shows its month, which is what gets billed.
		if g.Amount != quota.Unlimited || g.Window == quota.Month || tiers.IsBasic(g.Limit) {
			u.meter(g.Meter).add(g)
		}
	}
	for _, key := range given.Keys {
		u.OfKeys[key.Key] = slices.DeleteFunc(Gauges(key.Windows, now), func(g Gauge) bool { return !g.Limited() })
	}
	for _, count := range given.LastMinute {
		u.Peak = max(u.Peak, count)
	}
	for _, count := range given.LastMinute {
		u.Seconds = append(u.Seconds, newColumn(count, u.Peak))
	}
	return u
}

// State is the badge of an account that is not suspended.
func (u *Usage) State() string {
	switch {
	case slices.ContainsFunc(u.RecentDenials, func(d *adminv1.RecentDenials) bool { return d.Ongoing }):
		return "throttled"
	case slices.ContainsFunc(u.Meters, func(m MeterUsage) bool { return m.Spent != nil }):
		return "at its limit"
	case len(u.RecentDenials) > 0:
		return "throttled lately"
	}
	return "within limits"
}

// MeterNames lists the meters that the account uses or has a limit on.
func (u *Usage) MeterNames() (names []string) {
	if u == nil {
		return []string{quota.Requests}
	}
	for _, m := range u.Meters {
		names = append(names, m.Meter)
	}
	return names
}

func (u *Usage) meter(name string) *MeterUsage {
	at := slices.IndexFunc(u.Meters, func(m MeterUsage) bool { return m.Meter == name })
	if at < 0 {
		at, u.Meters = len(u.Meters), append(u.Meters, MeterUsage{Meter: name})
	}
	return &u.Meters[at]
}

func (m *MeterUsage) add(g Gauge) {
	m.Gauges = append(m.Gauges, g)
	if g.Level() != "spent" || m.Spent != nil && m.Spent.Closed() {
		return
	}
	if m.Spent == nil || g.Closed() || g.FreeAt.GetSeconds() >= m.Spent.FreeAt.GetSeconds() {
		m.Spent = &g
	}
}

// column is one bar of a chart, which is 100 high.
type column struct {
	Count       int64
	Top, Height float64
}

func newColumn(count, most int64) column {
	height := visiblePercent(count, most)
	return column{count, 100 - height, height}
}

func visiblePercent(part, whole int64) float64 {
	if part <= 0 {
		return 0
	}
	return max(float64(int64(1000*float64(part)/float64(whole)))/10, leastVisiblePercent)
}
