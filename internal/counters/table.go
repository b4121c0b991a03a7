package counters

import (
	"hash/maphash"

	"example.com/rlsd/internal/clock"
	"example.com/rlsd/internal/quota"
)

const shardsOfAKind = 256

// Config is what a Table needs. The zero Config works.
type Config struct {
	Budget Budget
	// Account looks up an account by its key. It is called under a lock of the table.
	// If it is nil, every account is unregistered, follows UTC, and has the same limits.
	Account func(key string) Account
	// Clock says which windows have surely ended. If it is nil, the time that a caller gives is believed.
	Clock *clock.Steady
	// Shares returns the percentages of a limit at which a Threshold is found, lowest
	// first. It is called for every decision. If it is nil, they are NearPercent and 100.
	Shares func() []int
}

// Account is what a table needs to know about an account when it has no request from it.
type Account struct {
	Limits     quota.Limits
	Calendar   *quota.Calendar
	Registered bool
}

func (c *Config) account(key string) Account {
	if c.Account == nil {
		return Account{Limits: quota.RequestLimits(quota.MaxAmount, quota.MaxAmount, quota.MaxAmount)}
	}
	return c.Account(key)
}

// Registered reports whether an account is registered.
func (c *Config) Registered(account string) bool { return c.account(account).Registered }

// periods are those of a counter at a second.
func (c *Config) periods(key string, second int64) *quota.Periods {
	if key == MarksKey || windowOf(key) != 0 {
		return nil
	}
	return c.account(AccountOf(key)).Calendar.Periods(second)
}

// Redate dates the deltas that come from the far future as of now, and reports whether there
// were any. Otherwise one wrong clock would move the windows on every replica, and its usage in history.
// It writes only to the deltas that it moves, so others may read those that it has seen before.
func (c *Config) Redate(deltas []Delta, now int64) (redated bool) {
	now = c.timeAt(now).now
	for i := range deltas {
		d := &deltas[i]
		if d.Second < 0 {
			d.Second = 0
		}
		if d.Second <= min(now+MaxClockLead, lastSecond) {
			continue
		}
		if d.isMark() {
			d.Once.Until -= d.Second - now
		}
		d.Second, d.Periods, redated = now, c.periods(d.Key, now), true
	}
	return redated
}

// Table holds a counter for every key that has usage, within its Budget. It is safe
// for concurrent use. Accounts and rules have separate shards, so that a flood on
// a rule does not even make an account wait for a lock.
type Table struct {
	config Config
	seed   maphash.Seed
	marks  markSet
	shards [2 * shardsOfAKind]shard
}

// NewTable returns an empty table.
func NewTable(config Config) *Table {
	t := &Table{config: config, seed: maphash.MakeSeed()}
	if config.Shares == nil {
		shares := []int{NearPercent, 100}
		t.config.Shares = func() []int { return shares }
	}
	for i := range t.shards {
		s := &t.shards[i]
		s.table, s.periods, s.time.wall = t, []*quota.Periods{nil}, -1
		s.budget = config.Budget.forShard(i >= shardsOfAKind)
	}
	return t
}

func (t *Table) accountShards() []shard { return t.shards[:shardsOfAKind] }
func (t *Table) ruleShards() []shard    { return t.shards[shardsOfAKind:] }

// place returns the index of a key's shard, and its hash there. All of an account's
// meters share a shard, and so do the windows of one counter of a rule.
func (t *Table) place(key string) (int, uint32) {
	if isRule(key) {
		hash := maphash.String(t.seed, key[afterWindow:])
		return shardsOfAKind + int(hash>>32%shardsOfAKind), uint32(hash)
	}
	hash := maphash.String(t.seed, AccountOf(key))
	index := int(hash >> 32 % shardsOfAKind)
	if isTagged(key) {
		hash = maphash.String(t.seed, key)
	}
	return index, uint32(hash)
}

// lock returns a key's shard, locked, and its hash there.
func (t *Table) lock(key string, now int64) (*shard, uint32) {
	index, hash := t.place(key)
	s := &t.shards[index]
	s.lock(now)
	return s, hash
}

// lock begins a visit at a time. The steady clock is read only once a second.
func (s *shard) lock(now int64) {
	s.mu.Lock()
	if s.time.wall != now {
		s.time = s.table.config.timeAt(now)
	}
}

// scan is for visits that read every counter.
func scan(shards []shard, now int64, visit func(*shard), afterEach func()) {
	for i := range shards {
		s := &shards[i]
		s.lock(now)
		visit(s)
		s.mu.Unlock()
		afterEach()
	}
}

// glance is for short visits. It goes through the shards in the opposite direction
// to scan. In the same direction it would catch up with a scan, and then wait
// behind it at every remaining shard.
func glance(shards []shard, visit func(*shard)) {
	for i := len(shards) - 1; i >= 0; i-- {
		s := &shards[i]
		s.mu.Lock()
		visit(s)
		s.mu.Unlock()
	}
}
