package meter

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/rlsd/internal/timeunit"
)

// hit is a cost that the twin admitted, or took back.
type hit struct{ second, amount int64 }

// twin is a counter written to be obviously right: it remembers every hit, adds
// them up for every question, and finds each wait by trying.
type twin struct {
	spans []Span
	hits  []hit
}

// sameWindow reports whether a hit at one second still counts at a later one.
func sameWindow(span Span, then, now int64) bool {
	if span.Unit == timeunit.Minute && span.Multiplier <= 1 {
		return now-then < 60
	}
	number := func(second int64) int64 {
		at := time.Unix(second, 0).UTC()
		return [...]int64{
			timeunit.Second: second, timeunit.Minute: second / 60, timeunit.Hour: second / 3600, timeunit.Day: second / 86400,
			timeunit.Week:  (second/86400 - int64((at.Weekday()+6)%7) + 3) / 7,
			timeunit.Month: int64(at.Year()-1970)*12 + int64(at.Month()) - 1, timeunit.Year: int64(at.Year() - 1970),
		}[span.Unit] / int64(max(span.Multiplier, 1))
	}
	return number(then) == number(now)
}

func (c *twin) used(now int64) (used [Windows]int64) {
	for w, span := range c.spans {
		for _, h := range c.hits {
			if sameWindow(span, h.second, now) {
				used[w] += h.amount
			}
		}
	}
	return used
}

func (c *twin) room(limits Limits, now int64) int64 {
	room, used := int64(Unlimited), c.used(now)
	for w := range c.spans {
		room = min(room, max(limits[w]-used[w], 0))
	}
	return room
}

// takeBack removes the latest hits, for as long as they are not too old.
func (c *twin) takeBack(amount int64, recent func(second int64) bool) (taken int64) {
	for i := len(c.hits) - 1; i >= 0 && recent(c.hits[i].second); i-- {
		part := min(amount-taken, c.hits[i].amount)
		c.hits[i].amount -= part
		taken += part
	}
	return taken
}

// apply carries out a request that needs no room, and returns what it adds to history.
func (c *twin) apply(r Request, now int64) int64 {
	switch r.Kind {
	case ChargeLate:
		c.hits = append(c.hits, hit{now, r.Cost})
		return r.Cost
	case Refund:
		return -c.takeBack(r.Cost, func(second int64) bool {
			if len(c.spans) == 1 {
				return sameWindow(c.spans[0], second, now)
			}
			return sameWindow(Day.Span(), second, now) || sameWindow(Minute.Span(), second, now)
		})
	case Reset:
		c.hits = nil
	}
	return 0
}

// twinWorld holds a table and its twins to the same calls.
type twinWorld struct {
	table    *Table
	twins    map[string]*twin
	limits   map[string]Limits
	keys     []string
	admitted map[string]int64
}

func newTwinWorld(t *rapid.T) *twinWorld {
	w := &twinWorld{table: NewTable(Room{}), twins: map[string]*twin{}, limits: map[string]Limits{}, admitted: map[string]int64{}}
	limit := rapid.SampledFrom([]int64{0, 3, 8, 8, 20, 20, 40, 40, Unlimited, Unlimited})
	for _, account := range []string{"acme", AccountKey("\xff")} {
		var limits Limits
		w.twins[account] = &twin{}
		for window := range Windows {
			limits[window] = limit.Filter(func(n int64) bool { return n > 0 || window == Second }).Draw(t, "limit")
			w.twins[account].spans = append(w.twins[account].spans, window.Span())
		}
		w.keys, w.limits[account] = append(w.keys, account), limits
	}
	for _, address := range []string{"a", "b", "c"} {
		span := Span{timeunit.Unit(rapid.IntRange(1, 7).Draw(t, "unit")), rapid.SampledFrom([]uint32{0, 1, 1, 2, 7}).Draw(t, "multiplier")}
		key := ruleKey("login", span, address)
		w.keys, w.twins[key], w.limits[key] = append(w.keys, key), &twin{spans: []Span{span}}, RuleLimit(limit.Draw(t, "limit"))
	}
	return w
}

// expect decides a call with the twins, and returns the verdict, and for each request whether it fits and is charged.
func (w *twinWorld) expect(requests []Request, now int64) (admitted bool, fits, charged []bool) {
	admitted = true
	var quotas []bool
	for _, r := range requests {
		c := w.twins[r.Key]
		room := c.room(r.Limits, now)
		fit := r.Cost <= room || !r.Kind.Charges() && r.Kind != Look
		if fits = append(fits, fit); r.Mode == Quota {
			quotas = append(quotas, fit)
		}
		admitted = admitted && (fit || r.Mode != Enforce)
		if r.Kind == ChargeOrFill && !fit {
			r.Kind, r.Cost = ChargeLate, room
		}
		w.admitted[r.Key] += c.apply(r, now)
	}
	admitted = admitted && (len(quotas) == 0 || slices.Contains(quotas, true))
	for i, r := range requests {
		if charged = append(charged, admitted && fits[i] && r.Kind.Charges()); charged[i] {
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
			Key: key, Limits: w.limits[key], Kind: kind.Draw(t, "kind"), Cost: rapid.Int64Range(1, 5).Draw(t, "cost"),
			Mode: rapid.SampledFrom([]Mode{Enforce, Enforce, Shadow, Quota}).Draw(t, "mode"),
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
		require.Equal(t, []any{fits[i], charged[i], c.used(now)}, []any{d.Allowed, d.Charged, d.Used}, "request %d", i)
		if !d.Allowed && r.Cost <= slices.Min(r.Limits[:]) {
			require.GreaterOrEqual(t, c.room(r.Limits, now+d.Wait), r.Cost, "the wait is long enough")
			require.Less(t, c.room(r.Limits, now+d.Wait-1), r.Cost, "and no longer")
		}
		_, spent := w.table.DenySpent(&r, now)
		require.Equal(t, c.room(r.Limits, now) == 0, spent || c.room(r.Limits, now) == 0 && slices.Min(r.Limits[:]) == 0)
	}
}

// run makes calls around the end of a year, and returns the last one's second.
func (w *twinWorld) run(t *rapid.T) (now int64) {
	now = newYear - rapid.SampledFrom([]int64{5, 100, 4000, 3 * daySeconds}).Draw(t, "start")
	for range rapid.IntRange(1, 80).Draw(t, "calls") {
		now += rapid.SampledFrom([]int64{0, 0, 0, 0, 1, 1, 1, 7, 59, 60, 1800, daySeconds, 12 * daySeconds}).Draw(t, "step")
		w.call(t, now)
		if rapid.IntRange(0, 9).Draw(t, "sweep") == 0 {
			w.table.Sweep(now, nil)
		}
	}
	return now
}

func (w *twinWorld) requireCopy(t *rapid.T, table *Table, now int64) {
	for step := int64(1); step < 800*daySeconds; now, step = now+step, 3*step {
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
		w, replica, admitted := newTwinWorld(t), NewTable(Room{}), map[string]int64{}
		now := w.run(t)
		for _, delta := range rapid.Permutation(w.table.Drain(nil)).Draw(t, "order") {
			if replica.Add(now, delta); delta.Effect == Usage {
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
		w, rebuilt := newTwinWorld(t), NewTable(Room{})
		now := w.run(t)
		w.table.Drain(nil)
		w.call(t, now)
		add := func(deltas []Delta) { rebuilt.Add(now, deltas...) }
		w.table.Export(now, add)
		add(w.table.Drain(nil))
		w.requireCopy(t, rebuilt, now)
	})
}
