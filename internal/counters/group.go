package counters

import "math/bits"

// Decide answers a call that has one request, and keeps any change for Drain.
func (t *Table) Decide(r *Request, now int64) (d Decision) {
	s, hash := t.lock(r.Key, now)
	defer s.mu.Unlock()
	s.decide(r, step{hash: hash}, &d)
	return d
}

// DecideGroup decides several requests of one call at one instant, and reports
// whether they admit it. If not, no request of a kind that Charges takes anything; the
// kinds that cannot be denied apply either way. If any decision is Blocked, nothing
// at all was applied.
//
// whole says that the call has no other counters. If it has, the charges are
// undecided: they count, but they deny no other call and reach no threshold, and
// Conclude must follow.
func (t *Table) DecideGroup(requests []Request, decisions []Decision, now int64, whole bool) bool {
	return t.decideGroup(requests, decisions, now, whole, true)
}

// DecideGroupNow is DecideGroup for a call that can wait no longer. A request that
// would be Blocked does not fit, and has a Wait of 1. Its Mode says what that means for the call.
func (t *Table) DecideGroupNow(requests []Request, decisions []Decision, now int64, whole bool) bool {
	admitted := t.decideGroup(requests, decisions, now, whole, false)
	for i := range decisions {
		decisions[i].Blocked = false
	}
	return admitted
}

func (t *Table) decideGroup(requests []Request, decisions []Decision, now int64, whole, canWait bool) bool {
	var few [8]placed
	places, held := t.lockGroup(few[:0], requests, now)
	defer t.unlockGroup(&held)
	decide := func(i int, step step) {
		step.hash = places[i].hash
		places[i].shard.decide(&requests[i], step, &decisions[i])
	}
	if len(requests) == 1 {
		decide(0, step{undecided: !whole})
		return !refused(requests, decisions, whole, false)
	}

	for i := range requests {
		decisions[i] = Decision{Allowed: true}
		if r := requests[i]; r.Kind.CanBeDenied() {
			r.Cost = costWithEarlier(requests[:i+1], places)
			places[i].shard.decide(&r, step{hash: places[i].hash, onlyAsks: true}, &decisions[i])
		}
	}
	if mustWait(requests, decisions, whole) && canWait {
		for i := range requests {
			decisions[i].Blocked = decisions[i].Blocked || !requests[i].Kind.CanBeDenied()
		}
		return false
	}
	admitted := !refused(requests, decisions, whole, false)
	for i := range requests {
		kind, allowed := requests[i].Kind, decisions[i].Allowed
		if !kind.CanBeDenied() || kind.Charges() && admitted && allowed || kind == ChargeOrFill && !allowed {
			decide(i, step{undecided: !whole})
		}
	}
	return admitted
}

// costWithEarlier is the last request's cost, plus what earlier ones would take from
// the same counter. A group that names a counter twice then keeps to its limit.
func costWithEarlier(requests []Request, places []placed) int64 {
	last := len(requests) - 1
	cost := min(requests[last].Cost, MaxCost)
	for i := range requests[:last] {
		if places[i] == places[last] && requests[i].Key == requests[last].Key && requests[i].Kind.Charges() {
			cost = min(cost+min(requests[i].Cost, MaxCost), MaxCost)
		}
	}
	return cost
}

// Conclude gives the verdict on a group that DecideGroup decided as part of a larger
// call. It must be called once for every such group. Unless keep is set, it undoes the
// group's undecided charges.
func (t *Table) Conclude(requests []Request, decisions []Decision, keep bool, now int64) {
	for i := range requests {
		r, d := &requests[i], &decisions[i]
		if !d.Charged || !r.Kind.Charges() {
			continue
		}
		s, hash := t.lock(r.Key, now)
		s.addUndecided(r.Key, -d.Receipt.Amount)
		next := r.Undoing(d)
		if keep {
			// An undecided charge reaches no threshold. Now that it is kept, a late charge of 0 makes
			// the counter look for thresholds again.
			next = Request{Key: r.Key, Limits: r.Limits, Periods: r.Periods, Kind: ChargeLate}
		}
		if !keep || !isRule(r.Key) {
			s.decide(&next, step{hash: hash}, new(Decision))
		}
		s.mu.Unlock()
	}
}

// HasUndecided reports whether any of the chosen counters has an undecided charge.
func (t *Table) HasUndecided(chosen func(key string) bool) (found bool) {
	glance(t.shards[:], func(s *shard) {
		for key := range s.undecided {
			found = found || chosen(key)
		}
	})
	return found
}

// addUndecided never goes below 0, since a reload can replace a table between a charge and its verdict.
func (s *shard) addUndecided(key string, amount int64) {
	if sum := s.undecided[key] + amount; sum > 0 {
		put(&s.undecided, key, sum)
	} else {
		delete(s.undecided, key)
	}
}

// DenySpent denies a charge if some limit has nothing remaining, and otherwise does nothing. It is
// safe to ask a stale copy of a counter, as long as no quota has been given back: the owner's counter
// is then at least as full as the copy.
func (t *Table) DenySpent(r *Request, now int64) (d Decision, denied bool) {
	look := Request{Key: r.Key, Limits: r.Limits, Periods: r.Periods, Kind: Look, Cost: 1}
	s, hash := t.lock(r.Key, now)
	defer s.mu.Unlock()
	s.decide(&look, step{hash: hash}, &d)
	if d.Allowed || d.Blocked {
		return Decision{}, false
	}
	if r.Cost != look.Cost || r.Once.ID != 0 {
		s.decide(r, step{hash: hash, onlyAsks: true, onCopy: true}, &d)
	}
	return d, !d.Allowed
}

// placed is where a request's counter is.
type placed struct {
	shard *shard
	hash  uint32
}

type shardSet [2 * shardsOfAKind / 64]uint64

// lockGroup locks shards in order of their index, as every group does, so no two can deadlock.
func (t *Table) lockGroup(places []placed, requests []Request, now int64) (_ []placed, held shardSet) {
	for i := range requests {
		index, hash := t.place(requests[i].Key)
		places = append(places, placed{&t.shards[index], hash})
		held[index/64] |= 1 << (index % 64)
	}
	held.each(func(index int) { t.shards[index].lock(now) })
	return places, held
}

func (t *Table) unlockGroup(held *shardSet) {
	held.each(func(index int) { t.shards[index].mu.Unlock() })
}

func (set *shardSet) each(visit func(index int)) {
	for i, word := range set {
		for ; word != 0; word &= word - 1 {
			visit(64*i + bits.TrailingZeros64(word))
		}
	}
}
