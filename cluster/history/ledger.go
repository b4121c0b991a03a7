package history

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"example.com/rlsd/internal/flatmap"
	"example.com/rlsd/internal/meter"
)

const (
	bookShards  = 64
	exportBatch = 4096
	// openDayBytes is the memory that a day's unregistered ids may take: enough for about half a million.
	openDayBytes = 32 << 20
	shardBytes   = openDayBytes / bookShards
)

// Ledger holds the tallies of the open days. It is safe for concurrent use.
type Ledger struct {
	registered func(account string) bool
	seed       maphash.Seed
	changing   sync.Mutex // held to replace open
	open       atomic.Pointer[openDays]
}

// openDays never changes, so a reader that holds it sees each day as either open or closed.
type openDays struct {
	closedThrough Day
	books         map[Day]*book
}

// book is one day's tallies.
type book [bookShards]bookShard

type bookShard struct {
	mu      sync.Mutex
	tallies flatmap.Map[Tally]
	others  Tally
	trimAt  int
}

// NewLedger returns an empty ledger. The accounts that registered accepts always keep rows of their own.
func NewLedger(registered func(account string) bool) *Ledger {
	l := &Ledger{registered: registered, seed: maphash.MakeSeed()}
	l.open.Store(&openDays{books: map[Day]*book{}})
	return l
}

// concerns reports whether a delta belongs in history.
func concerns(delta *meter.Delta) bool {
	return delta.Effect != meter.QuotaOnly && !meter.IsRuleKey(delta.Key)
}

// DaysOf lists the days of history that some deltas add to, in no order.
func DaysOf(deltas []meter.Delta) (days []Day) {
	for i := range deltas {
		if day := DayOf(deltas[i].Second); !slices.Contains(days, day) && concerns(&deltas[i]) {
			days = append(days, day)
		}
	}
	return days
}

// Add counts deltas, but not those that are no part of history or whose day is closed.
func (l *Ledger) Add(deltas ...meter.Delta) {
	for _, day := range DaysOf(deltas) {
		b := l.bookOf(day)
		if b == nil {
			continue
		}
		place := func(i int) (int, uint32) {
			if !concerns(&deltas[i]) || DayOf(deltas[i].Second) != day {
				return -1, 0
			}
			return l.place(deltas[i].Key)
		}
		for index, run := range flatmap.ByShard(len(deltas), bookShards, place) {
			s := &b[index]
			s.mu.Lock()
			s.tallies.Prefetch(run, nil)
			for _, lookup := range run {
				delta := &deltas[lookup.Position]
				l.tallyOf(s, delta.Key, lookup.Hash).count(delta)
			}
			s.mu.Unlock()
		}
	}
}

func (t *Tally) count(delta *meter.Delta) {
	switch delta.Effect {
	case meter.Denied:
		t.Denied += delta.Amount
	case meter.ShadowDenied:
		t.ShadowDenied += delta.Amount
	default:
		t.Admitted += delta.Amount
	}
}

// bookOf returns nil for a closed day.
func (l *Ledger) bookOf(day Day) *book {
	if open := l.open.Load(); open.books[day] != nil || day <= open.closedThrough {
		return open.books[day]
	}
	return l.change(func(open *openDays) {
		if open.books[day] == nil && day > open.closedThrough {
			open.books[day] = &book{}
		}
	}).books[day]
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

// place returns the index of an account's shard in any book, and its hash there.
func (l *Ledger) place(account string) (int, uint32) {
	hash := maphash.String(l.seed, account)
	return int(hash >> 32 % bookShards), uint32(hash)
}

func (l *Ledger) tallyOf(s *bookShard, account string, hash uint32) *Tally {
	if account == Others {
		return &s.others
	}
	if entry := s.tallies.Find(account, hash); entry != nil {
		return &entry.Value
	}
	if s.tallies.Bytes() > max(s.trimAt, shardBytes) {
		l.trim(s)
	}
	return &s.tallies.Insert(account, hash, Tally{}).Value
}

// trim sums the smallest unregistered ids into one row, until the rest take three quarters of their room.
func (l *Ledger) trim(s *bookShard) {
	var unregistered []Row
	for _, entry := range s.tallies.All() {
		if account := s.tallies.Key(entry); !l.registered(account) {
			unregistered = append(unregistered, Row{account, entry.Value})
		}
	}
	summed := map[string]bool{}
	fit, free := largestThatFit(unregistered, shardBytes/4*3, s.tallies.EntryBytes())
	for _, row := range unregistered[fit:] {
		s.others.add(row.Tally)
		summed[row.Account] = true
	}
	if len(summed) > 0 {
		s.tallies.Retain(func(entry *flatmap.Entry[Tally]) bool { return !summed[s.tallies.Key(entry)] })
	}
	s.trimAt = s.tallies.Bytes() + max(free+shardBytes/4, s.tallies.Bytes()/8)
}

// largestThatFit sorts rows, largest first, and returns how many fit in so many bytes, and the bytes left.
func largestThatFit(rows []Row, bytes, bytesBesideID int) (fit, free int) {
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Or(cmp.Compare(b.size(), a.size()), byAccount(a, b)) })
	for i, row := range rows {
		if bytes -= len(row.Account) + bytesBesideID; bytes < 0 {
			return i, 0
		}
	}
	return len(rows), bytes
}

// Close forgets the days up to and including last, which the Archive now has.
func (l *Ledger) Close(last Day) {
	l.change(func(open *openDays) {
		open.closedThrough = last
		maps.DeleteFunc(open.books, func(day Day, _ *book) bool { return day <= last })
	})
}

// Forget drops one day's tallies.
func (l *Ledger) Forget(day Day) {
	l.change(func(open *openDays) { delete(open.books, day) })
}

// ClosedThrough is the last day that was given to Close.
func (l *Ledger) ClosedThrough() Day { return l.open.Load().closedThrough }

// Days lists the days that have tallies, oldest first.
func (l *Ledger) Days() []Day { return slices.Sorted(maps.Keys(l.open.Load().books)) }

// Tally is an account's tally on an open day.
func (l *Ledger) Tally(day Day, account string) Tally {
	return l.find(l.open.Load().books[day], account)
}

func (l *Ledger) find(b *book, account string) Tally {
	if b == nil {
		return Tally{}
	}
	index, hash := l.place(account)
	s := &b[index]
	s.mu.Lock()
	defer s.mu.Unlock()
	if entry := s.tallies.Find(account, hash); entry != nil {
		return entry.Value
	}
	return Tally{}
}

// Each visits an open day's rows, in no order, and with no lock held.
func (l *Ledger) Each(day Day, visit func(Row)) { l.open.Load().books[day].each(visit) }

func (b *book) each(visit func(Row)) {
	if b == nil {
		return
	}
	var rows []Row
	others := Row{Account: Others}
	for i := range b {
		s := &b[i]
		s.mu.Lock()
		for _, entry := range s.tallies.All() {
			if entry.Value != (Tally{}) {
				rows = append(rows, Row{s.tallies.Key(entry), entry.Value})
			}
		}
		others.add(s.others)
		s.mu.Unlock()
		for _, row := range rows {
			visit(row)
		}
		rows = rows[:0]
	}
	if others.Tally != (Tally{}) {
		visit(others)
	}
}

// Export passes on deltas that add up to the ledger, a few at a time. The slice is reused.
func (l *Ledger) Export(visit func([]meter.Delta)) {
	var deltas []meter.Delta
	for _, day := range l.Days() {
		second := day.Start().Unix()
		l.Each(day, func(row Row) {
			deltas = append(deltas,
				meter.Delta{Key: row.Account, Second: second, Amount: row.Admitted, Effect: meter.HistoryOnly},
				meter.Delta{Key: row.Account, Second: second, Amount: row.Denied, Effect: meter.Denied},
				meter.Delta{Key: row.Account, Second: second, Amount: row.ShadowDenied, Effect: meter.ShadowDenied})
			if len(deltas) >= exportBatch {
				visit(deltas)
				deltas = deltas[:0]
			}
		})
	}
	visit(deltas)
}
