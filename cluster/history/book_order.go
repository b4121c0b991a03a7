package history

import (
	"slices"
	"strings"

	"example.com/rlsd/internal/counters"
)

// spareKeys is how many new keys a shard's order takes before it is dropped. Each one moves
// the keys after it, which is a waste once the report that needed the order has ended.
const spareKeys = 256

// keyOrder lists a shard's keys by account, so that a report can go on from any account
// without a scan. It is nil until a report needs it. Its strings share the shard's own text.
type keyOrder []string

// from returns the place of the first key whose account is not before this one.
func (o keyOrder) from(account string) int {
	at, _ := slices.BinarySearchFunc(o, account, func(key, account string) int { return strings.Compare(counters.AccountOf(key), account) })
	return at
}

// with adds a key, or returns nil if there is no room for it.
func (o keyOrder) with(key string) keyOrder {
	if len(o) == cap(o) {
		return nil
	}
	return slices.Insert(o, o.from(counters.AccountOf(key)), key)
}

// keysFrom returns the keys of an account and of those after it. They are valid while the shard stays locked.
func (s *bookShard) keysFrom(account string) []string {
	if s.order == nil {
		s.order = make(keyOrder, 0, s.entries.Len()+spareKeys)
		for _, e := range s.entries.All() {
			if e.Value.first {
				s.order = append(s.order, s.entries.Key(e))
			}
		}
		slices.SortFunc(s.order, func(a, b string) int { return strings.Compare(counters.AccountOf(a), counters.AccountOf(b)) })
		s.order = s.order[: len(s.order) : len(s.order)+spareKeys]
	}
	return s.order[s.order.from(account):]
}

// eachFrom visits a shard's rows of a few accounts in order, from an account on. It returns the
// account that comes next, which is empty at the end. The shard is locked while it visits.
func (b *book) eachFrom(s *bookShard, from string, accounts int, visit func(Row)) (next string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var lines []line
	for _, key := range s.keysFrom(from) {
		if account := counters.AccountOf(key); account != next {
			if accounts == 0 {
				return account
			}
			next, accounts = account, accounts-1
		}
		_, hash := b.place(key)
		lines = s.appendLinesOf(lines[:0], key, hash)
		for i := range lines {
			if lines[i].Tally != (Tally{}) {
				visit(b.row(&lines[i]))
			}
		}
	}
	return ""
}
