package counters

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/rlsd/internal/quota"
)

// hit is a cost that the twin admitted, or gave back.
type hit struct{ second, amount int64 }

// twin is a counter written to be obviously right: it remembers every hit, adds
// them up for every question, and finds each wait by trying.
type twin struct {
	windows  []quota.Window
	calendar *quota.Calendar
	hits     []hit
}

// sameWindow reports whether a hit at one second still counts at a later one.
func (c *twin) sameWindow(window quota.Window, then, now int64) bool {
	if window == quota.Minute {
		return now-then < 60
	}
	if c.calendar != nil && window.FollowsCalendar() {
		return c.calendar.Period(window, now).Contains(then)
	}
	number := func(second int64) int64 {
		at := time.Unix(second, 0).UTC()
		return [...]int64{
			quota.Second: second, quota.Minute: second / 60, quota.Hour: second / 3600, quota.Day: second / 86400,
			quota.Week:  (second/86400 - int64((at.Weekday()+6)%7) + 3) / 7,
			quota.Month: int64(at.Year()-1970)*12 + int64(at.Month()) - 1, quota.Year: int64(at.Year() - 1970),
		}[window.Unit()] / int64(window.Multiplier())
	}
	return number(then) == number(now)
}

func (c *twin) used(now int64) (used Totals) {
	for w := range used {
		for _, h := range c.hits {
			if c.sameWindow(c.windows[min(w, len(c.windows)-1)], h.second, now) {
				used[w] += h.amount
			}
		}
	}
	return used
}

func (c *twin) remaining(limits quota.Limits, now int64) int64 {
	remaining, used := int64(quota.Unlimited), c.used(now)
	for w, limit := range limits {
		remaining = min(remaining, max(limit.Amount-used[w], 0))
	}
	return remaining
}

// giveBack removes the latest hits, for as long as they are not too old.
func (c *twin) giveBack(amount int64, recent func(second int64) bool) (taken int64) {
	for i := len(c.hits) - 1; i >= 0 && recent(c.hits[i].second); i-- {
		part := min(amount-taken, c.hits[i].amount)
		c.hits[i].amount -= part
		taken += part
	}
	return taken
}

// apply carries out a request that cannot be denied, and returns what it adds to history.
func (c *twin) apply(r Request, now int64) int64 {
	switch r.Kind {
	case ChargeLate:
		c.hits = append(c.hits, hit{now, r.Cost})
		return r.Cost
	case Refund:
		return -c.giveBack(r.Cost, func(second int64) bool {
			if len(c.windows) == 1 {
				return c.sameWindow(c.windows[0], second, now)
			}
			return c.sameWindow(quota.Day, second, now) || c.sameWindow(quota.Minute, second, now)
		})
	case Reset:
		c.hits = nil
	}
	return 0
}

// twinWorld holds a table and its twins to the same calls.
type twinWorld struct {
	config   Config
	table    *Table
	twins    map[string]*twin
	limits   map[string]quota.Limits
	keys     []string
	admitted map[string]int64
}

func newTwinWorld(t *rapid.T) *twinWorld {
	w := &twinWorld{twins: map[string]*twin{}, limits: map[string]quota.Limits{}, admitted: map[string]int64{}}
	zone, err := quota.LoadZone(rapid.SampledFrom([]string{"UTC", "Asia/Tokyo", "America/Havana", "Pacific/Kiritimati"}).Draw(t, "zone"))
	require.NoError(t, err)
	calendars := map[string]*quota.Calendar{"acme": quota.NewCalendar(quota.Era{Zone: zone, Day: rapid.SampledFrom([]int{1, 2, 17, 31}).Draw(t, "billing day")})}
	w.config.Account = func(key string) Account { return Account{Calendar: calendars[key]} }
	w.table = NewTable(w.config)

	amount := rapid.SampledFrom([]int64{0, 3, 8, 8, 20, 20, 40, 40, quota.Unlimited, quota.Unlimited})
	for _, key := range []string{"acme", MeterKey("acme", "", "tokens"), AccountKey("\xff")} {
		w.keys, w.twins[key] = append(w.keys, key), &twin{windows: slices.Collect(quota.AccountWindows()), calendar: calendars[AccountOf(key)]}
		for window := range quota.AccountWindows() {
			amount := amount.Filter(func(n int64) bool { return n > 0 || window == quota.Second }).Draw(t, "limit")
			w.limits[key] = append(w.limits[key], quota.Limit{Meter: MeterOf(key), Window: window, Amount: amount})
		}
	}
	for _, address := range []string{"a", "b", "c"} {
		window := quota.Window(rapid.IntRange(1, 7).Draw(t, "unit")).Times(rapid.SampledFrom([]uint32{0, 1, 1, 2, 7}).Draw(t, "multiplier"))
		key := ruleKey("login", window, address)
		w.keys, w.twins[key], w.limits[key] = append(w.keys, key), &twin{windows: []quota.Window{window}}, per(window, amount.Draw(t, "limit"))
	}
	return w
}

// expect decides a call with the twins, and returns the verdict, and for each request whether it fits and is charged.
func (w *twinWorld) expect(requests []Request, now int64) (admitted bool, fits, charged []bool) {
	admitted = true
	var anyOf []bool
	for _, r := range requests {
		c := w.twins[r.Key]
		remaining := c.remaining(r.Limits, now)
		fit := r.Cost <= remaining || !r.Kind.Charges() && r.Kind != Look
		fits = append(fits, fit)
		if r.Mode == AnyOf {
			anyOf = append(anyOf, fit)
		}
		admitted = admitted && (fit || r.Mode != Enforce)
		if r.Kind == ChargeOrFill && !fit {
			r.Kind, r.Cost = ChargeLate, remaining
		}
		w.admitted[r.Key] += c.apply(r, now)
	}
	admitted = admitted && (len(anyOf) == 0 || slices.Contains(anyOf, true))
	for i, r := range requests {
		charged = append(charged, admitted && fits[i] && r.Kind.Charges())
		if charged[i] {
			w.admitted[r.Key] += w.twins[r.Key].apply(Request{Kind: ChargeLate, Cost: r.Cost}, now)
		}
	}
	return admitted, fits, charged
}

func (w *twinWorld) call(t *rapid.T, now int64) {
	kind := rapid.SampledFrom([]Kind{Charge, Charge, Charge, Charge, Charge, Look, Refund, ChargeLate, ChargeOrFill, Reset})
	var requests []Request
	for _, key := range rapid.SliceOfNDistinct(rapid.SampledFrom(w.keys), 1, 4, rapid.ID).Draw(t, "keys") {
		requests = append(requests, Request{
			Key: key, Limits: w.limits[key], Periods: w.twins[key].calendar.Periods(now),
			Kind: kind.Draw(t, "kind"), Cost: rapid.Int64Range(1, 5).Draw(t, "cost"),
			Mode: rapid.SampledFrom([]Mode{Enforce, Enforce, Shadow, AnyOf}).Draw(t, "mode"),
		})
	}
	decisions := make([]Decision, len(requests))
	admitted, fits, charged := w.expect(requests, now)
	if len(requests) == 1 {
		decisions[0] = w.table.Decide(&requests[0], now)
	} else {
		require.Equal(t, admitted, w.table.DecideGroup(requests, decisions, now, true))
	}
	require.Equal(t, admitted, Admitted(requests, decisions))
	for i, r := range requests {
		d, c := decisions[i], w.twins[r.Key]
		require.Equal(t, []any{fits[i], charged[i] || r.Kind == ChargeLate, c.used(now)}, []any{d.Allowed, d.Charged, w.table.Used(r.Key, now)}, "request %d", i)
		least := int64(quota.Unlimited)
		for place, limit := range r.Limits {
			least = min(least, limit.Amount)
			require.True(t, r.Kind == Reset || d.Usage[place].Used == c.used(now)[place], "the usage that request %d reports", i)
		}
		if !d.Allowed && r.Cost <= least {
			require.GreaterOrEqual(t, c.remaining(r.Limits, now+d.Wait), r.Cost, "the wait is long enough")
			require.Less(t, c.remaining(r.Limits, now+d.Wait-1), r.Cost, "and no longer")
		}
		_, spent := w.table.DenySpent(&Request{Key: r.Key, Limits: r.Limits, Periods: r.Periods, Cost: r.Cost}, now)
		require.Equal(t, c.remaining(r.Limits, now) == 0, spent)
	}
}

// run makes calls around the end of a year, and returns the last one's second.
func (w *twinWorld) run(t *rapid.T) (now int64) {
	now = newYear - rapid.SampledFrom([]int64{5, 100, 4000, 3 * day}).Draw(t, "start")
	for range rapid.IntRange(1, 80).Draw(t, "calls") {
		now += rapid.SampledFrom([]int64{0, 0, 0, 0, 1, 1, 1, 7, 59, 60, 1800, day, 12 * day}).Draw(t, "step")
		w.call(t, now)
		if rapid.IntRange(0, 9).Draw(t, "sweep") == 0 {
			w.table.Sweep(now, nil)
		}
	}
	return now
}

func (w *twinWorld) requireCopy(t *rapid.T, table *Table, now int64) {
	for step := int64(1); step < 800*day; now, step = now+step, 3*step {
		for key, c := range w.twins {
			require.Equal(t, c.used(now), table.Used(key, now), "%q at %d", key, now)
		}
	}
}

func TestTheTableAgreesWithItsNaiveTwin(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newTwinWorld(t)
		w.requireCopy(t, w.table, w.run(t))
	})
}

func TestDrainedDeltasAddUpInAnyOrderAndResetsLeaveHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, admitted := newTwinWorld(t), map[string]int64{}
		replica, now := NewTable(w.config), w.run(t)
		for _, delta := range rapid.Permutation(w.table.Drain(nil)).Draw(t, "order") {
			replica.Add(now, delta)
			if delta.Effect == Used {
				admitted[delta.Key] += delta.Amount
			}
		}
		require.Empty(t, replica.Drain(nil))
		require.Equal(t, w.admitted["acme"], admitted["acme"])
		require.Equal(t, w.table.LastMinute("acme", now), replica.LastMinute("acme", now))
		w.requireCopy(t, replica, now)
	})
}

func TestExportAndTheNextDrainRebuildTheTable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newTwinWorld(t)
		rebuilt, now := NewTable(w.config), w.run(t)
		w.table.Drain(nil)
		w.call(t, now)
		add := func(deltas []Delta) { rebuilt.Add(now, deltas...) }
		w.table.Export(now, add)
		add(w.table.Drain(nil))
		w.requireCopy(t, rebuilt, now)
	})
}
