package meter

import (
	"math/bits"
	"slices"
)

// Decide answers a request, and keeps any change for Drain.
func (t *Table) Decide(r *Request, now int64) (d Decision) {
	s, hash := t.lock(r.Key)
	defer s.mu.Unlock()
	s.decide(r, r.Kind, hash, now, &d)
	return d
}

// DecideGroup decides several requests of one call at one instant, and reports
// whether they admit it. If not, no Charge takes anything; the kinds that need no
// room apply either way. whole says that the call has no other counters.
func (t *Table) DecideGroup(requests []Request, decisions []Decision, now int64, whole bool) bool {
	var held shardSet
	for i := range requests {
		index, _ := t.place(requests[i].Key)
		held[index/64] |= 1 << (index % 64)
	}
	// Every group locks its shards in the same order, so no two can deadlock.
	held.each(func(index int) { t.shards[index].mu.Lock() })
	defer held.each(func(index int) { t.shards[index].mu.Unlock() })
	decide := func(i int, r *Request, kind Kind) {
		index, hash := t.place(r.Key)
		t.shards[index].decide(r, kind, hash, now, &decisions[i])
	}

	for i := range requests {
		r := &requests[i]
		if !r.Kind.Charges() {
			decide(i, r, r.Kind)
		} else if decide(i, r, Look); !decisions[i].Allowed && r.Kind == ChargeOrFill {
			decide(i, r, ChargeOrFill)
		}
	}
	if !admitted(requests, decisions, whole) {
		return false
	}
	for i := range requests {
		if r := &requests[i]; r.Kind.Charges() && decisions[i].Allowed {
			decide(i, r, r.Kind)
		}
	}
	if admitted(requests, decisions, whole) {
		return true
	}
	// The call names a counter twice, and the costs fit only one at a time.
	for i, r := range requests {
		if decisions[i].Charged {
			r.Second = decisions[i].Second
			decide(i, &r, Undo)
		}
	}
	return false
}

type shardSet [2 * shardsOfAKind / 64]uint64

func (set *shardSet) each(visit func(index int)) {
	for i, word := range set {
		for ; word != 0; word &= word - 1 {
			visit(64*i + bits.TrailingZeros64(word))
		}
	}
}

// DenySpent denies a charge if some window has nothing left, and otherwise does
// nothing. A stale copy of a counter may answer this way: the original cannot
// have admitted anything since it too was that full.
func (t *Table) DenySpent(r *Request, now int64) (d Decision, denied bool) {
	s, hash := t.lock(r.Key)
	defer s.mu.Unlock()
	c := s.counters.Find(r.Key, hash)
	if c == nil {
		return d, false
	}
	u := s.usage(c, now)
	if u.room(&r.Limits) > 0 {
		return d, false
	}
	u.describe(&r.Limits, min(r.Cost, MaxCost), now, &d)
	return d, !d.Allowed
}

// NoteDenial counts a denied call in an account's history, or one that only shadow
// mode let through. The replica that answers the call notes it, since only that
// one knows the verdict over all of the call's counters.
func (t *Table) NoteDenial(account string, shadow bool, now int64) {
	s, hash := t.lock(account)
	defer s.mu.Unlock()
	effect := Denied
	if shadow {
		effect = ShadowDenied
	}
	s.record(s.findOrInsert(account, hash, now), now, 1, effect)
}

// decide answers r as if it were of the given kind.
func (s *shard) decide(r *Request, kind Kind, hash uint32, now int64, d *Decision) {
	cost := min(r.Cost, MaxCost)
	c := s.counters.Find(r.Key, hash)
	if c == nil {
		if !kind.Charges() && kind != ChargeLate {
			s.describeUnused(r, kind, now, d)
			return
		}
		c = s.insert(r.Key, hash, now)
	}
	u := s.usage(c, now)

	var refused int64 // the cost that did not fit
	switch kind {
	case Charge, ChargeOrFill:
		room := u.room(&r.Limits)
		if cost <= room {
			s.change(c, &u, u.second, cost, Usage)
			break
		}
		if refused = cost; kind == ChargeOrFill {
			s.change(c, &u, u.second, room, Usage)
		}
	case Look:
		u.describe(&r.Limits, cost, now, d)
		return
	case ChargeLate:
		s.change(c, &u, u.second, cost, Usage)
	case Refund:
		s.refund(c, &u, r.Cost)
	case Undo:
		// A reset since the charge may have left less than its cost.
		s.change(c, &u, min(r.Second, u.second), -min(cost, max(slices.Max(u.total), 0)), Usage)
		s.withdrawThresholds(r.Key, &u)
	case Reset:
		for _, part := range u.parts(nil, "") {
			s.change(c, &u, part.Second, -part.Amount, QuotaOnly)
		}
	}
	u.describe(&r.Limits, refused, now, d)
	d.Charged = kind.Charges() && d.Allowed
	if s.forRules {
		c.Value.limit = uint32(min(r.Limits[RuleWindow], MaxLimit))
	} else {
		s.noteThresholds(c, &u, &r.Limits)
	}
}

// describeUnused answers for a counter that does not exist, without making it.
func (s *shard) describeUnused(r *Request, kind Kind, now int64, d *Decision) {
	var cost int64
	if kind == Look {
		cost = min(r.Cost, MaxCost)
	}
	var total [Windows]int64
	u := usage{frame: s.frameAt(r.Key, now)}
	u.total = total[:u.count]
	u.describe(&r.Limits, cost, now, d)
}

// refund takes back the latest hits. An account's earlier days are settled, and stay.
func (s *shard) refund(c *counter, u *usage, amount int64) {
	earliest := u.start[RuleWindow]
	if !s.forRules {
		earliest = min(u.start[Minute], u.start[Day])
	}
	for _, part := range slices.Backward(u.parts(nil, "")) {
		if taken := min(amount, part.Amount); taken > 0 && part.Second >= earliest {
			s.change(c, u, part.Second, -taken, Usage)
			amount -= taken
		}
	}
}

// describe reports the usage as it stands, and whether a further cost would fit.
// On a tie the longer window binds, since the shorter one's reset would not help.
func (u *usage) describe(limits *Limits, cost, now int64, d *Decision) {
	*d = Decision{Second: u.second}
	least := int64(Unlimited)
	for w := range u.count {
		used := u.used(w)
		left := remaining(limits[w], used)
		d.Used[w] = used
		if cost <= left {
			d.Reset[w] = u.frees(w, 1) - now
			if d.Wait == 0 && left <= least {
				d.Binding, least = w, left
			}
			continue
		}
		switch {
		case cost <= limits[w]:
			d.Reset[w] = u.frees(w, used+cost-limits[w]) - now
		case u.span != Span{} && w != u.rolling:
			// No wait can help. A rule gives its window's end all the same, as envoyproxy/ratelimit does.
			d.Reset[w] = u.end[w] - now
		default:
			d.Reset[w] = u.end[w] - u.start[w]
		}
		if d.Reset[w] >= d.Wait {
			d.Binding, d.Wait = w, d.Reset[w]
		}
	}
	d.Allowed = d.Wait == 0
}
