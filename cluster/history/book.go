package history

import (
	"cmp"
	"hash/maphash"
	"iter"
	"slices"
	"strings"
	"sync"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/flatmap"
	"example.com/rlsd/internal/quota"
)

const (
	bookShards = 64
	// openDayBytes is the memory that a book's unregistered ids may take: enough for about half a million.
	openDayBytes = 32 << 20
)

// book is the tallies of the open days that have one bookID, by counter key.
type book struct {
	day        Day
	utcMonth   quota.Period
	registered func(account string) bool
	shardBytes int // for unregistered ids
	seed       maphash.Seed
	shards     [bookShards]bookShard
}

type bookShard struct {
	mu sync.Mutex
	// entries has a key's first entry under the key's hash, and each further one under the next number.
	entries flatmap.Map[entry]
	order   keyOrder
	trimAt  int
	// periods lists those that entries are in, and places finds them. The first is nil, for UTC.
	periods []*quota.Periods
	places  map[quota.Periods]uint32
}

// entry is one figure of a tally. Most accounts have only what was admitted, so a
// whole Tally for each would more than double the ledger's memory.
type entry struct {
	amount  int64
	periods uint32
	figure  figure
	first   bool
}

// line is the entries of one key that have the same periods.
type line struct {
	key     string
	periods *quota.Periods
	Tally
}

func newBook(day Day, registered func(account string) bool, dayBytes int) *book {
	b := &book{day: day, utcMonth: quota.Month.Period(day.second()), registered: registered, shardBytes: dayBytes / bookShards, seed: maphash.MakeSeed()}
	for i := range b.shards {
		b.shards[i].periods = []*quota.Periods{nil}
	}
	return b
}

// place returns a key's shard, and its hash there.
func (b *book) place(key string) (*bookShard, uint32) {
	hash := maphash.String(b.seed, key)
	return &b.shards[hash>>32%bookShards], uint32(hash)
}

func (b *book) add(key string, periods *quota.Periods, f figure, amount int64) {
	s, hash := b.place(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries.Bytes() > max(s.trimAt, b.shardBytes) {
		b.trim(s)
	}
	s.add(key, hash, entry{amount: amount, periods: s.placeOf(periods), figure: f})
}

func (s *bookShard) add(key string, hash uint32, added entry) {
	var earlier uint32
	for e := range s.entriesOf(key, hash) {
		if e.periods == added.periods && e.figure == added.figure {
			e.amount = sum(e.amount, added.amount)
			return
		}
		earlier++
	}
	added.first = earlier == 0
	inserted := s.entries.Insert(key, hash+earlier, added)
	if added.first && s.order != nil {
		s.order = s.order.with(s.entries.Key(inserted))
	}
}

func (s *bookShard) entriesOf(key string, hash uint32) iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for ; ; hash++ {
			if found := s.entries.Find(key, hash); found == nil || !yield(&found.Value) {
				return
			}
		}
	}
}

func (s *bookShard) placeOf(periods *quota.Periods) uint32 {
	if periods == nil {
		return 0
	}
	place, known := s.places[*periods]
	if !known {
		if s.places == nil {
			s.places = map[quota.Periods]uint32{}
		}
		place = uint32(len(s.periods))
		s.periods, s.places[*periods] = append(s.periods, new(*periods)), place
	}
	return place
}

// appendLinesOf appends those of one key. Its shard must be locked.
func (s *bookShard) appendLinesOf(lines []line, key string, hash uint32) []line {
	from := len(lines)
	for e := range s.entriesOf(key, hash) {
		at := from
		for at < len(lines) && lines[at].periods != s.periods[e.periods] {
			at++
		}
		if at == len(lines) {
			lines = append(lines, line{key: key, periods: s.periods[e.periods]})
		}
		*lines[at].figure(e.figure) = e.amount
	}
	return lines
}

// appendLines appends those of a shard, which must be locked.
func (b *book) appendLines(lines []line, s *bookShard) []line {
	for _, e := range s.entries.All() {
		if e.Value.first {
			key := s.entries.Key(e)
			_, hash := b.place(key)
			lines = s.appendLinesOf(lines, key, hash)
		}
	}
	return lines
}

// eachOf visits an account's rows of one meter. The account must not be Others, which any shard may hold.
func (b *book) eachOf(account, meter string, visit func(Row)) {
	key := counters.MeterKey(account, "", meter)
	s, hash := b.place(key)
	s.mu.Lock()
	lines := s.appendLinesOf(nil, key, hash)
	s.mu.Unlock()
	for i := range lines {
		visit(b.row(&lines[i]))
	}
}

// eachLine visits the lines that are not empty, in no order, and with no lock held.
func (b *book) eachLine(visit func(*line)) {
	var lines []line
	for i := range b.shards {
		s := &b.shards[i]
		s.mu.Lock()
		lines = b.appendLines(lines[:0], s)
		s.mu.Unlock()
		for i := range lines {
			if lines[i].Tally != (Tally{}) {
				visit(&lines[i])
			}
		}
	}
}

// eachDenied visits the rows that have a denial, in no order, and with no lock held. Few do, so it puts no others together.
func (b *book) eachDenied(visit func(Row)) {
	var lines []line
	keys := map[string]bool{}
	for i := range b.shards {
		s := &b.shards[i]
		lines = lines[:0]
		clear(keys)
		s.mu.Lock()
		for _, e := range s.entries.All() {
			if e.Value.figure == denied || e.Value.figure == shadowDenied {
				keys[s.entries.Key(e)] = true
			}
		}
		for key := range keys {
			_, hash := b.place(key)
			lines = s.appendLinesOf(lines, key, hash)
		}
		s.mu.Unlock()
		for i := range lines {
			if lines[i].Denied > 0 || lines[i].ShadowDenied > 0 {
				visit(b.row(&lines[i]))
			}
		}
	}
}

func (b *book) row(l *line) Row {
	row := Row{Day: b.day, Account: counters.AccountOf(l.key), Meter: counters.MeterOf(l.key), Tally: l.Tally, month: b.utcMonth}
	if l.periods != nil {
		row.month = l.periods.Month
	}
	return row
}

// months is the time that the rows' billing months may cover.
func (b *book) months() quota.Period {
	months := b.utcMonth
	for i := range b.shards {
		s := &b.shards[i]
		s.mu.Lock()
		for _, periods := range s.periods[1:] {
			months = hull(months, periods.Month)
		}
		s.mu.Unlock()
	}
	return months
}

// keepsOwnRow reports whether an account is never summed into Others.
func (b *book) keepsOwnRow(account string) bool { return account == Others || b.registered(account) }

// trim sums a shard's smallest unregistered ids into Others, until the rest take three
// quarters of their budget. Each shard has its own entries for Others.
func (b *book) trim(s *bookShard) {
	unregistered := slices.DeleteFunc(b.appendLines(nil, s), func(l line) bool { return b.keepsOwnRow(counters.AccountOf(l.key)) })
	fit, free := largestThatFit(unregistered, b.shardBytes/4*3, s.entries.EntryBytes())

	summed := map[string]bool{}
	for _, l := range unregistered[fit:] {
		summed[l.key] = true
	}
	var dropped []line
	for _, l := range unregistered {
		if summed[l.key] {
			dropped = append(dropped, l)
		}
	}
	if len(dropped) > 0 {
		s.entries.Retain(func(e *flatmap.Entry[entry]) bool { return !summed[s.entries.Key(e)] })
		s.order = nil
	}
	for _, l := range dropped {
		key := counters.MeterKey(Others, "", counters.MeterOf(l.key))
		_, hash := b.place(key)
		for f := range figures {
			if amount := *l.figure(f); amount != 0 {
				s.add(key, hash, entry{amount: amount, periods: s.placeOf(l.periods), figure: f})
			}
		}
	}
	s.trimAt = s.entries.Bytes() + max(free+b.shardBytes/4, s.entries.Bytes()/8)
}

// largestThatFit sorts lines, largest first, and returns how many fit in so many bytes, and the bytes left.
func largestThatFit(lines []line, bytes, bytesBesideKey int) (fit, free int) {
	slices.SortFunc(lines, func(a, b line) int { return cmp.Or(cmp.Compare(b.size(), a.size()), strings.Compare(a.key, b.key)) })
	for i := range lines {
		bytes -= len(lines[i].key) + bytesBesideKey
		if bytes < 0 {
			return i, 0
		}
	}
	return len(lines), bytes
}
