package counters

// This file is how a table shares its counts: what it has decided goes out through
// Drain, what others have decided comes in through Add, and Export copies the whole.

// Add applies changes that were decided elsewhere, but not those that concern
// history alone. Drain does not return them. It redates them in place (see Config.Redate).
func (t *Table) Add(now int64, deltas ...Delta) {
	t.config.Redate(deltas, now)
	for i := range deltas {
		delta := &deltas[i]
		if delta.isMark() {
			t.marks.apply(delta)
		} else if key := delta.counterKey(); key != "" {
			s, hash := t.lock(key, now)
			s.apply(s.findOrInsert(key, hash, delta.Second), delta)
			s.mu.Unlock()
		}
	}
}

// apply adds a delta to its counter. It advances the counter to the delta's second and not to the
// present, because the delta names only the periods of its own second.
func (s *shard) apply(c *counter, delta *Delta) {
	key, latest := s.counters.Key(c), int64(c.Value.latest)
	if latest > s.time.now+MaxClockLead {
		s.moveTo(c, s.time.now, s.table.config.periods(key, s.time.now))
		latest = s.time.now
	}
	windows, periods := delta.Windows, delta.Periods
	if windowOf(key) != 0 {
		windows, periods = 0, nil
	}
	var t tally
	if delta.Second >= latest {
		t = s.moveTo(c, delta.Second, periods)
	} else {
		t = s.stored(c)
		s.shelveLate(c, &t, delta)
	}
	s.add(c, &t, delta.Second, delta.Amount, windows)
}

// Drain appends the changes that this table has decided since the last Drain.
func (t *Table) Drain(into []Delta) []Delta {
	glance(t.shards[:], func(s *shard) {
		into = append(into, s.pending...)
		clear(s.pending)
		s.pending, s.unmergedFrom = s.pending[:0], 0
	})
	return into
}

// Export passes on deltas that add up to the table, less what has yet to be drained
// and what has surely ended. The slice is reused, and no lock is held during visit.
func (t *Table) Export(now int64, visit func([]Delta)) {
	var deltas []Delta
	scan(t.shards[:], now, func(s *shard) { deltas = s.export(deltas[:0]) }, func() { visit(deltas) })
	t.marks.sweep(t.config.timeAt(now), visit)
}

func (s *shard) export(into []Delta) []Delta {
	s.tidyShelf()
	for _, c := range s.counters.All() {
		t := s.dropEnded(c)
		into = t.appendDeltas(into, s.counters.Key(c))
	}
	for _, all := range s.shelf {
		for _, part := range all {
			into = append(into, part.Delta)
		}
	}
	for _, undrained := range s.pending {
		if key := undrained.counterKey(); key != "" {
			undrained.Key, undrained.Amount, undrained.Effect, undrained.Joined = key, -undrained.Amount, CounterOnly, false
			into = append(into, undrained)
		}
	}
	return into
}

// appendDeltas appends the deltas that add up to a tally. Windows with the same usage share one delta,
// so a new account needs only one.
func (t *tally) appendDeltas(into []Delta, key string) []Delta {
	first := len(into)
parts:
	for part := range t.portions() {
		delta := t.delta(key, part)
		for i := first; i < min(len(into), first+t.lanes); i++ {
			if same := &into[i]; same.Second == delta.Second && same.Amount == delta.Amount {
				same.Windows |= delta.Windows
				continue parts
			}
		}
		into = append(into, delta)
	}
	return into
}

// Note adds to an account's history what no counter holds: Denied calls, or ShadowDenied
// units. The replica that answers a call notes them, since only that one knows the verdict
// over all of the call's counters. A note that corrects an earlier one has that one's Second.
func (t *Table) Note(note Delta, now int64) {
	s, hash := t.lock(note.Key, now)
	defer s.mu.Unlock()
	if note.Second == 0 || note.Second > s.time.now {
		note.Second = s.time.now
	}
	c := s.findOrInsert(note.Key, hash, s.time.now)
	note.Key, note.Amount, note.Periods = s.counters.Key(c), clamp(note.Amount), s.periodsAt(note.Key, note.Second, note.Periods, false)
	s.record(c, &note)
}
