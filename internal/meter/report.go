package meter

// Len is the number of counters.
func (t *Table) Len() (counters int) {
	eachLocked(t.shards[:], func(s *shard) { counters += s.counters.Len() })
	return counters
}

// Forgotten is how many counters have been dropped for want of room while their usage still counted against a limit.
func (t *Table) Forgotten() (accounts, rules int64) {
	eachLocked(t.accountShards(), func(s *shard) { accounts += s.forgotten })
	eachLocked(t.ruleShards(), func(s *shard) { rules += s.forgotten })
	return accounts, rules
}

// Used is what a counter has used of each window.
func (t *Table) Used(key string, now int64) [Windows]int64 {
	return t.Decide(&Request{Key: key, Limits: NoLimits(), Kind: Look}, now).Used
}

// LastMinute is a counter's usage in each of the last 60 seconds, oldest first.
func (t *Table) LastMinute(key string, now int64) (seconds [minuteSeconds]int64) {
	s, hash := t.lock(key)
	defer s.mu.Unlock()
	if c := s.counters.Find(key, hash); c != nil {
		u := s.usage(c, now)
		for _, b := range u.buckets {
			seconds[secondOf(b, u.second)-u.start[u.rolling]] = max(amountOf(b), 0)
		}
	}
	return seconds
}

// Summary is a counter's usage.
type Summary struct {
	Key  string
	Used [Windows]int64
}

// EachAccount visits the accounts that have usage, in no order, and with no lock held.
func (t *Table) EachAccount(now int64, visit func(Summary)) {
	eachInRoom(t.accountShards(), "", now, visit)
}

// EachOfRule visits a rule's counters that have usage, in no order, and with no lock held.
func (t *Table) EachOfRule(rule RuleID, now int64, visit func(Summary)) {
	eachInRoom(t.ruleShards(), string(rule[:]), now, visit)
}

func eachInRoom(shards []shard, room string, now int64, visit func(Summary)) {
	var summaries []Summary
	for i := range shards {
		shards[i].locked(func(s *shard) {
			for _, c := range s.counters.All() {
				if key := s.counters.Key(c); roomOf(key) == room {
					u := s.usage(c, now)
					summaries = append(summaries, Summary{key, u.allUsed()})
				}
			}
		})
		for _, summary := range summaries {
			if summary.Used != [Windows]int64{} {
				visit(summary)
			}
		}
		summaries = summaries[:0]
	}
}
