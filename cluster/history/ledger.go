package history

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
)

const (
	// closingStep is the time between the moments at which days are closed. With two a
	// day, the accounts on UTC do not wait for the zones in the west, and yet a date
	// has two parts in etcd and not one for each zone.
	closingStep = quota.DaySeconds / 2
	// Never is when a ledger with no open day has its next to close.
	Never = math.MaxInt64

	exportBatch = 4096
)

// bookID names the days of one date that are closed together.
type bookID struct {
	day Day
	// closes is a second by which all of those days have ended.
	closes int64
}

func (id bookID) compare(other bookID) int {
	return cmp.Or(cmp.Compare(id.closes, other.closes), cmp.Compare(id.day, other.day))
}

func bookFor(delta *counters.Delta) bookID {
	if delta.Periods == nil {
		day := DayOf(delta.Second)
		return bookID{day, (day + 1).second()}
	}
	day, end := Day(delta.Periods.Date), delta.Periods.Day.End
	return bookID{day, max((day + 1).second(), (end+closingStep-1)/closingStep*closingStep)}
}

// FirstClosing is the earliest second at which a day that these deltas add to can be closed, or Never.
func FirstClosing(deltas []counters.Delta) int64 {
	first := int64(Never)
	for i := range deltas {
		if _, _, billed := deltas[i].Billed(); billed {
			first = min(first, bookFor(&deltas[i]).closes)
		}
	}
	return first
}

// Ledger holds the tallies of the open days. It is safe for concurrent use.
type Ledger struct {
	registered func(account string) bool
	// dayBytes is the memory that the unregistered ids of one book may take.
	dayBytes int
	changing sync.Mutex // held to change open or lastStart
	open     atomic.Pointer[openDays]
	// lastStart is when the latest of the days that were added begins.
	lastStart atomic.Int64
}

// openDays never changes, so a reader that holds it sees each day as either open or closed.
type openDays struct {
	closedUntil int64
	books       map[bookID]*book
}

// NewLedger returns an empty ledger. The accounts that registered accepts always keep rows of their own.
func NewLedger(registered func(account string) bool) *Ledger {
	l := &Ledger{registered: registered, dayBytes: openDayBytes}
	l.open.Store(&openDays{books: map[bookID]*book{}})
	return l
}

// LimitUnregistered lowers the memory that a day's unregistered ids may take. Call it before Add.
func (l *Ledger) LimitUnregistered(bytes int64) { l.dayBytes = int(min(bytes, openDayBytes)) }

// Add counts deltas, but not those that are no part of history or whose day is closed.
func (l *Ledger) Add(deltas ...counters.Delta) {
	var id bookID
	var b *book
	var lastStart int64
	for i := range deltas {
		delta := &deltas[i]
		if _, _, billed := delta.Billed(); !billed || delta.Amount == 0 {
			continue
		}
		if next := bookFor(delta); next != id {
			id, b = next, l.book(next)
		}
		if b != nil {
			b.add(delta.Key, delta.Periods, figureFor(delta), delta.Amount)
			lastStart = max(lastStart, dayStart(id.day, delta.Periods))
		}
	}
	if lastStart > l.lastStart.Load() {
		l.changing.Lock()
		defer l.changing.Unlock()
		l.lastStart.Store(max(lastStart, l.lastStart.Load()))
	}
}

// dayStart is when a date begins for an account with these periods.
func dayStart(day Day, periods *quota.Periods) int64 {
	if periods == nil {
		return day.second()
	}
	return periods.Day.Start
}

// LastStart is the second at which the latest day that has had a tally begins.
func (l *Ledger) LastStart() int64 { return l.lastStart.Load() }

func figureFor(delta *counters.Delta) figure {
	switch delta.Effect {
	case counters.Denied:
		return denied
	case counters.ShadowDenied:
		return shadowDenied
	case counters.Overage, counters.OverageHistoryOnly:
		if delta.Windows.Has(quota.Month) {
			return overage
		}
		return annualOverage
	}
	return admitted
}

// delta is the reverse of figureFor. The delta that it starts changes no counter.
func (f figure) delta() counters.Delta {
	return [figures]counters.Delta{
		admitted:      {Effect: counters.HistoryOnly},
		denied:        {Effect: counters.Denied},
		shadowDenied:  {Effect: counters.ShadowDenied},
		overage:       {Effect: counters.OverageHistoryOnly, Windows: counters.WindowsOf(quota.Month)},
		annualOverage: {Effect: counters.OverageHistoryOnly, Windows: counters.WindowsOf(quota.Year)},
	}[f]
}

// book returns nil for days that are closed.
func (l *Ledger) book(id bookID) *book {
	if open := l.open.Load(); open.books[id] != nil || id.closes <= open.closedUntil {
		return open.books[id]
	}
	return l.change(func(open *openDays) {
		if open.books[id] == nil && id.closes > open.closedUntil {
			open.books[id] = newBook(id.day, l.registered, l.dayBytes)
		}
	}).books[id]
}

func (l *Ledger) change(edit func(*openDays)) *openDays {
	l.changing.Lock()
	defer l.changing.Unlock()
	next := *l.open.Load()
	next.books = maps.Clone(next.books)
	edit(&next)
	l.open.Store(&next)
	return &next
}

// Close forgets the days that could be closed by a second, which the Archive now has.
func (l *Ledger) Close(until int64) {
	l.change(func(open *openDays) {
		open.closedUntil = until
		maps.DeleteFunc(open.books, func(id bookID, _ *book) bool { return id.closes <= until })
	})
}

func (l *Ledger) forget(id bookID) {
	l.change(func(open *openDays) { delete(open.books, id) })
}

// ClosedUntil is the last second that was given to Close.
func (l *Ledger) ClosedUntil() int64 { return l.open.Load().closedUntil }

// FirstClosing is the earliest second at which one of the open days can be closed, or Never.
func (l *Ledger) FirstClosing() int64 {
	if ids := l.open.Load().inOrder(); len(ids) > 0 {
		return ids[0].closes
	}
	return Never
}

func (open *openDays) inOrder() []bookID {
	return slices.SortedFunc(maps.Keys(open.books), bookID.compare)
}

// Days lists the dates that have tallies, oldest first.
func (l *Ledger) Days() (days []Day) {
	for id := range l.open.Load().books {
		days = append(days, id.day)
	}
	slices.Sort(days)
	return slices.Compact(days)
}

// Tally is an account's tally of a meter on an open day.
func (l *Ledger) Tally(day Day, account, meter string) (tally Tally) {
	for id, b := range l.open.Load().books {
		if id.day == day {
			b.eachOf(account, meter, func(row Row) { tally.add(&row.Tally) })
		}
	}
	return tally
}

// EachDenied visits the open days' rows that have a denial, in shadow mode or not. It does so in no order,
// and with no lock held. An account has several for one day and meter if its calendar changed on that day.
func (l *Ledger) EachDenied(visit func(Row)) {
	for _, b := range l.open.Load().books {
		b.eachDenied(visit)
	}
}

// Export passes on deltas that add up to the ledger, a few at a time. The slice is reused.
func (l *Ledger) Export(visit func([]counters.Delta)) {
	var deltas []counters.Delta
	open := l.open.Load()
	for _, id := range open.inOrder() {
		open.books[id].eachLine(func(line *line) {
			for f := range figures {
				delta := f.delta()
				delta.Key, delta.Second, delta.Periods, delta.Amount = line.key, dayStart(id.day, line.periods), line.periods, *line.figure(f)
				if delta.Amount != 0 {
					deltas = append(deltas, delta)
				}
			}
			if len(deltas) >= exportBatch {
				visit(deltas)
				deltas = deltas[:0]
			}
		})
	}
	visit(deltas)
}
