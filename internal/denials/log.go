package denials

import (
	"hash/maphash"
	"slices"
	"sync"

	"example.com/rlsd/internal/quota"
)

const (
	shards = 64
	// causesPerShard bounds a log at 16,384 causes of accounts, and as many callers of rules.
	causesPerShard = 256
	// evictionSample is how many entries of a full shard are compared, to find one to forget.
	evictionSample = 8
	// MaxRecords is the most that a log answers a query with.
	MaxRecords = 4000
)

// Log is safe for concurrent use. Its memory is bounded: when it is full, a new cause
// takes the place of a rare or an old one. So a flood of callers that are each denied
// once does not hide one that is denied often, but a rare cause's count may then be too low.
type Log struct {
	seed maphash.Seed
	// Accounts have shards of their own, so that no flood of addresses can push them out.
	accounts, callers [shards]shard
}

type shard struct {
	mu      sync.Mutex
	entries map[cause]*entry
}

type entry struct {
	Denial
	last int64
	// counts is a ring with an element for each of the clock minutes up to that of last.
	counts [Minutes]uint32
}

// NewLog returns an empty log.
func NewLog() *Log { return &Log{seed: maphash.MakeSeed()} }

// Note records a denial. It allocates only for a cause that it has not seen lately.
func (l *Log) Note(d *Denial, now int64) {
	if d.Account != "" {
		l.accounts[l.shardOf(d.Account)].note(d.causeForAccount(), d, now)
	}
	if d.ByRule() {
		l.callers[l.shardOf(d.Counter)].note(d.causeForRule(), d, now)
	}
}

func (l *Log) shardOf(text string) uint64 { return maphash.String(l.seed, text) % shards }

// Records answers a query, with the most frequent cause first.
func (l *Log) Records(q Query, now int64) (records []Record) {
	searched := l.accounts[:]
	if q.isForRule() {
		searched = l.callers[:]
	} else if q.Account != "" {
		searched = searched[l.shardOf(q.Account):][:1]
	}
	for i := range searched {
		records = searched[i].appendRecords(records, q, now)
	}
	slices.SortFunc(records, mostFrequentFirst)
	return records[:min(len(records), MaxRecords)]
}

func (s *shard) appendRecords(records []Record, q Query, now int64) []Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.entries {
		chosen := (q.Account == "" || q.Account == e.Account) && (!q.isForRule() || q.Rule == e.Rule)
		if count := e.count(now); chosen && count > 0 {
			records = append(records, Record{e.Denial, count, e.last})
		}
	}
	return records
}

func (s *shard) note(key cause, d *Denial, now int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[key]
	if e == nil {
		e = s.freeEntry(now)
		s.entries[key] = e
	}
	e.add(d, now)
}

// freeEntry returns an empty entry. If the shard is full, it forgets the rarest of a few others for it.
func (s *shard) freeEntry(now int64) *entry {
	if s.entries == nil {
		s.entries = map[cause]*entry{}
	}
	if len(s.entries) < causesPerShard {
		return &entry{}
	}
	var rarest *entry
	var rarestKey cause
	var least, sampled int64
	// A map's order is random, which makes its first entries a sample.
	for key, e := range s.entries {
		if count := e.count(now); rarest == nil || count < least {
			rarest, rarestKey, least = e, key, count
		}
		sampled++
		if sampled == evictionSample || least == 0 {
			break
		}
	}
	delete(s.entries, rarestKey)
	*rarest = entry{}
	return rarest
}

func minuteOf(second int64) int64 { return second / quota.MinuteSeconds }

func (e *entry) add(d *Denial, now int64) {
	// Calls can be noted a little out of order. A clock that was set back further starts the count again.
	if minuteOf(e.last)-minuteOf(now) >= Minutes {
		*e = entry{}
	}
	for minute := minuteOf(now); minute > max(minuteOf(e.last), minuteOf(now)-Minutes); minute-- {
		e.counts[minute%Minutes] = 0
	}
	e.counts[minuteOf(now)%Minutes]++
	e.Denial, e.last = *d, max(e.last, now)
}

// count is the number of denials in the Minutes that end with the present one.
func (e *entry) count(now int64) (count int64) {
	newest := min(minuteOf(e.last), minuteOf(now))
	for minute := newest; minute > max(minuteOf(e.last), minuteOf(now))-Minutes; minute-- {
		count += int64(e.counts[minute%Minutes])
	}
	return count
}
