package meter

import (
	"cmp"
	"slices"
	"strings"
)

// Summary is one account's standing.
type Summary struct {
	Account string
	Used    [Windows]int64
	// Denied counts the charges refused on this UTC day.
	Denied int64
}

func (s *shard) summary(c *counter, now int64) Summary {
	u := s.usage(c, now)
	return Summary{s.id(c), [Windows]int64{u.used(Minute), u.used(Hour), u.used(Day)}, int64(c.denied)}
}

// Summary reports on one account.
func (t *Table) Summary(account string, now int64) Summary {
	s, c, _ := t.lock(account)
	defer s.mu.Unlock()
	if c == nil {
		return Summary{Account: account}
	}
	return s.summary(c, now)
}

// LastMinute is the usage in each of the last 60 seconds, oldest first.
func (t *Table) LastMinute(account string, now int64) (seconds [minuteSeconds]int64) {
	s, c, _ := t.lock(account)
	defer s.mu.Unlock()
	if c == nil {
		return seconds
	}
	u := s.usage(c, now)
	for _, b := range u.buckets {
		seconds[u.secondOf(b)-u.start(Minute)] = max(b.amount(), 0)
	}
	return seconds
}

// Busiest lists the n accounts with the most usage in a window, most first.
func (t *Table) Busiest(w Window, n int, now int64) []Summary {
	return t.top(n, now, func(c *counter) int64 { return c.total[w] })
}

// MostDenied lists the n accounts that this table denied most often today, most first.
func (t *Table) MostDenied(n int, now int64) []Summary {
	return t.top(n, now, func(c *counter) int64 { return int64(c.denied) })
}

func (t *Table) top(n int, now int64, score func(*counter) int64) []Summary {
	type entry struct {
		score int64
		Summary
	}
	var best []entry
	var toBeat int64
	trim := func() {
		slices.SortFunc(best, func(a, b entry) int {
			return cmp.Or(cmp.Compare(b.score, a.score), strings.Compare(a.Account, b.Account))
		})
		if len(best) > n {
			best, toBeat = best[:n], best[n].score
		}
	}
	t.eachShard(func(s *shard) {
		for i := range s.counters {
			// Time only lowers a score, so most counters are passed over untouched.
			if c := &s.counters[i]; score(c) > toBeat {
				if summary := s.summary(c, now); score(c) > toBeat {
					best = append(best, entry{score(c), summary})
				}
			}
			if len(best) > 2*n {
				trim()
			}
		}
	})
	trim()
	summaries := make([]Summary, len(best))
	for i := range best {
		summaries[i] = best[i].Summary
	}
	return summaries
}
