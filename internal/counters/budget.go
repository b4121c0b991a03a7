package counters

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"example.com/rlsd/internal/quota"
)

const (
	// OrdinaryCounterBytes is about what an account with a short id and light traffic takes.
	OrdinaryCounterBytes = 160
	// DefaultRuleBytes is enough for a million addresses under one rule.
	DefaultRuleBytes = 128 << 20

	// minShardBytes keeps a small budget useful although it is split among the shards.
	minShardBytes = 16 * OrdinaryCounterBytes
)

// Budget bounds a table's memory. When a part of it is spent, the counters there that
// have used the least of their limits are forgotten, the oldest first. So a newcomer
// always gets a counter of its own, and a flood of one-off keys frees nobody who
// is at a limit. The price is that a light user may get back the little that it had used.
//
// The sizes are in bytes, and 0 means no bound.
type Budget struct {
	// Unregistered is for all the accounts that are not registered. Those that are
	// count against no budget, and are never forgotten.
	Unregistered int64
	// EachRule is for the counters of one rule.
	EachRule int64
	// AllRules is for all rules together. The largest of them give way first.
	AllRules int64
}

// Part divides the budget by n, for a table that holds only one n-th of the keys.
func (b Budget) Part(n int64) Budget {
	part := func(bytes int64) int64 { return (bytes + n - 1) / n }
	return Budget{part(b.Unregistered), part(b.EachRule), part(b.AllRules)}
}

// shardBudget is the bytes that one shard may keep for each rule, and for all together.
// The unregistered accounts count as one rule.
type shardBudget struct{ each, all int }

func (b Budget) forShard(ofRules bool) shardBudget {
	// A shard may grow by an eighth between one tidy and the next. A tidy therefore cuts it
	// down to eight ninths of its share, so that it never goes past the share itself.
	share := func(bytes int64) int {
		if bytes == 0 {
			return math.MaxInt / 2
		}
		return max(int(bytes/shardsOfAKind/9*8), minShardBytes)
	}
	if ofRules {
		return shardBudget{min(share(b.EachRule), share(b.AllRules)), share(b.AllRules)}
	}
	return shardBudget{share(b.Unregistered), share(b.Unregistered)}
}

// contender is a counter that may be forgotten.
type contender struct {
	*counter
	rule     string
	position int
	share    float64 // of its limits, used
	depth    int     // the bytes of its rule's more deserving counters, and its own
}

func moreDeserving(a, b contender) int {
	return cmp.Or(cmp.Compare(b.share, a.share), cmp.Compare(b.position, a.position))
}

// chooseForgotten picks the counters that do not fit the budget, and sets their fate to dropped. First
// each rule keeps its most deserving counters, up to its own budget. If all rules together are still
// too large, they are cut to the same size, so the largest lose the most.
func (s *shard) chooseForgotten() {
	contenders := s.contenders()
	slices.SortFunc(contenders, func(a, b contender) int {
		return cmp.Or(strings.Compare(a.rule, b.rule), moreDeserving(a, b))
	})
	total := 0
	for i := range contenders {
		c := &contenders[i]
		bytes := s.counterBytes(c.counter)
		c.depth = bytes
		if i > 0 && contenders[i-1].rule == c.rule {
			c.depth += contenders[i-1].depth
		}
		if c.depth > s.budget.each {
			c.Value.fate = dropped
		} else {
			total += bytes
		}
	}
	if total > s.budget.all {
		slices.SortFunc(contenders, func(a, b contender) int { return cmp.Or(cmp.Compare(a.depth, b.depth), moreDeserving(a, b)) })
		left := s.budget.all
		for _, c := range contenders {
			left -= s.counterBytes(c.counter)
			if left < 0 {
				c.Value.fate = dropped
			}
		}
	}
	for _, c := range contenders {
		if c.Value.fate == dropped && c.share > 0 {
			s.forgotten++
		}
	}
}

func (s *shard) contenders() []contender {
	// A copy of a rule's counter has not been told its limit. It is taken to have the
	// limit of another counter of the same rule and window.
	knownLimits := map[string]uint32{}
	for _, c := range s.counters.All() {
		if key := s.counters.Key(c); isRule(key) && c.Value.limit > 0 {
			knownLimits[key[:ruleAccountAt]] = c.Value.limit
		}
	}
	var cells peekCells
	contenders := make([]contender, 0, s.counters.Len())
	for position, c := range s.counters.All() {
		if c.Value.fate != kept {
			continue
		}
		key := s.counters.Key(c)
		var share float64
		if isRule(key) {
			t := s.peek(c, nil, &cells)
			share = quota.Limit{Amount: int64(cmp.Or(c.Value.limit, knownLimits[key[:ruleAccountAt]]))}.Share(t.used(0))
		} else {
			account := s.table.config.account(AccountOf(key))
			t := s.peek(c, account.Calendar, &cells)
			_, share = t.totals().Fullest(account.Limits.Of(MeterOf(key)))
		}
		contenders = append(contenders, contender{counter: c, rule: ruleOf(key), position: position, share: share})
	}
	return contenders
}
