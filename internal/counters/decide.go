package counters

import (
	"math"

	"example.com/rlsd/internal/quota"
)

// step says how a request is being decided.
type step struct {
	hash uint32
	// onlyAsks finds out whether the request fits, and changes no usage.
	onlyAsks bool
	// undecided says that the rest of the call may yet deny a charge.
	undecided bool
	// onCopy says that another replica owns the counter, and finds its thresholds.
	onCopy bool
	// others is the amount of other calls' undecided charges on the counter.
	others int64
}

// decide answers a request. If the request has a Once, a repeat of it changes nothing.
func (s *shard) decide(r *Request, step step, d *Decision) {
	step.others = s.undecided[r.Key]
	if r.Once.ID == 0 || r.Kind == Look {
		s.decideWindows(r, step, d)
	} else {
		s.decideOnce(r, step, d)
	}
	if step.undecided && d.Charged && r.Kind.Charges() {
		s.addUndecided(r.Key, d.Receipt.Amount)
	}
}

func (s *shard) decideOnce(r *Request, step step, d *Decision) {
	first, marked := s.table.marks.find(markID(r), s.time.now)
	repeated := marked
	if r.Kind == Undo {
		if r.Receipt == (Receipt{}) {
			withReceipt := *r
			withReceipt.Receipt = Receipt{Second: first.second, Amount: first.amount}
			r = &withReceipt
		}
		// An Undo removes the mark of its charge, so it is a repeat if that mark is gone.
		repeated = !marked || first.amount != r.Receipt.Amount
	}
	if repeated {
		s.decideWindows(&Request{Key: r.Key, Limits: r.Limits, Periods: r.Periods, Kind: Look}, step, d)
		d.Repeated, d.Receipt = true, Receipt{Second: first.second, Amount: first.amount}
		s.noteEpochs(r, &d.Receipt)
		if r.Kind.Charges() && step.others > 0 {
			// The request that this one repeats may be among the undecided charges, and so may yet be
			// undone. This one waits to find out.
			d.Repeated = false
			d.block()
		}
		return
	}
	from := len(s.pending)
	s.unmergedFrom = from
	s.decideWindows(r, step, d)
	delta := mark{second: d.Receipt.Second, amount: d.Receipt.Amount, until: r.Once.Until}.delta(markID(r))
	switch {
	case r.Kind == Undo:
		delta.Effect = Unmarked
		s.mark(delta, from)
	case d.Allowed && !step.onlyAsks:
		s.mark(delta, from)
	}
}

// decideWindows answers a request that may need several counters. A rule has a separate counter for
// each of its windows, all in one shard, and they are charged all or nothing.
func (s *shard) decideWindows(r *Request, step step, d *Decision) {
	if !isRule(r.Key) || len(r.Limits) == 0 || len(r.Limits) == 1 && r.Limits[0].Window == windowOf(r.Key) {
		s.decideCounter(r, step, d)
		return
	}
	var each [MaxLimits]Decision
	decide := func(i int, onlyAsks bool) {
		one, step := *r, step
		one.Key, one.Limits, step.onlyAsks = WithWindow(r.Key, r.Limits[i].Window), r.Limits[i:i+1], onlyAsks
		s.decideCounter(&one, step, &each[i])
	}
	fits, blocked := true, false
	for i := 0; r.Kind.CanBeDenied() && i < len(r.Limits); i++ {
		decide(i, true)
		fits, blocked = fits && each[i].Allowed, blocked || each[i].Blocked
	}
	for i := 0; !step.onlyAsks && r.Kind != Look && i < len(r.Limits); i++ {
		if fits || r.Kind == ChargeOrFill && !blocked && !each[i].Allowed {
			decide(i, false)
		}
	}

	binding := 0
	for i := range r.Limits {
		if each[i].binds(&r.Limits[i], &each[binding], &r.Limits[binding]) {
			binding = i
		}
	}
	*d = each[binding]
	d.Binding = binding
	for i := range r.Limits {
		d.Usage[i] = each[i].Usage[0]
	}
}

// binds reports whether d, rather than other, is the decision to report for a rule with several
// windows. The longer wait wins. With equal waits, a real denial wins over a blocked request. If both
// allowed the request, the one with less remaining wins.
func (d *Decision) binds(limit *quota.Limit, other *Decision, otherLimit *quota.Limit) bool {
	switch {
	case d.Wait != other.Wait:
		return d.Wait > other.Wait
	case !d.Allowed:
		return other.Blocked && !d.Blocked
	}
	return limit.Remaining(d.Usage[0].Used) < otherLimit.Remaining(other.Usage[0].Used)
}

// decideCounter answers a request whose limits are all on one counter.
func (s *shard) decideCounter(r *Request, step step, d *Decision) {
	c := s.counters.Find(r.Key, step.hash)
	if c == nil && (step.onlyAsks || r.Kind == Look || r.Kind == Refund || r.Kind == Reset) {
		s.describeUnused(r, step, d)
		return
	}
	if c == nil {
		c = s.findOrInsert(r.Key, step.hash, s.time.now)
	}
	t := s.present(c, r.Periods)
	var before overageState
	billsOverage := r.mayChangeOverage()
	if billsOverage {
		before = s.overageState(&t, r)
	}

	switch r.Kind {
	case Charge, ChargeOrFill, Reserve, Look:
		s.charge(c, &t, r, step, d)
	case ChargeLate:
		cost := min(r.Cost, MaxCost)
		s.change(c, &t, t.second, cost, Used, 0)
		t.describe(r.Limits, 0, 0, s.time.now, d)
		d.Charged, d.Receipt.Amount = cost > 0, cost
	case Undo:
		s.replace(c, &t, r, 0)
		t.describe(r.Limits, 0, 0, s.time.now, d)
	case Settle:
		s.replace(c, &t, r, min(r.Cost, MaxCost))
		t.describe(r.Limits, 0, 0, s.time.now, d)
	case Refund:
		s.refund(c, &t, r.Cost)
		t.describe(r.Limits, 0, 0, s.time.now, d)
	case Reset:
		t.describe(r.Limits, 0, 0, s.time.now, d)
		s.reset(c, &t, r.Windows)
	}

	if t.window != 0 {
		if len(r.Limits) > 0 {
			c.Value.limit = uint32(min(r.Limits[0].Amount, math.MaxUint32))
		}
		return
	}
	s.noteThresholds(&t, r, step, d)
	// This comes last, since it may add a counter and so move c.
	if billsOverage {
		s.billOverage(&t, r, before, d)
	}
}

// describeUnused answers for a counter that does not exist, without making it.
func (s *shard) describeUnused(r *Request, step step, d *Decision) {
	var total [accountLanes]int64
	f := s.frameAt(r.Key, s.time.now, s.periodsAt(r.Key, s.time.now, r.Periods, false))
	t := tally{frame: f, total: total[:f.lanes]}
	var cost int64
	if r.Kind.CanBeDenied() {
		cost = r.Need()
	}
	t.describe(r.Limits, cost, 0, s.time.now, d)
	if t.window == 0 && !d.Allowed {
		s.noteThresholds(&t, r, step, d)
	}
}

// Need is how much must remain for the request to pass. That is its cost, except for an estimate that
// is above a whole limit. Such an estimate could never fit, so it passes if anything remains.
func (r *Request) Need() int64 {
	cost := min(r.Cost, MaxCost)
	for i := 0; r.Kind == Reserve && i < len(r.Limits); i++ {
		if cost > r.Limits[i].Enforced() {
			return 1
		}
	}
	return cost
}

// charge decides the kinds that can be denied.
func (s *shard) charge(c *counter, t *tally, r *Request, step step, d *Decision) {
	cost, need, remaining := min(r.Cost, MaxCost), r.Need(), t.remaining(r.Limits, 0)
	takes := !step.onlyAsks && r.Kind != Look

	if cost > remaining && step.others > 0 {
		// If the undecided charges are undone, the request either fits or takes more of what remains.
		hoped := t.remaining(r.Limits, step.others)
		if need <= hoped || r.Kind == ChargeOrFill && hoped > remaining {
			t.describe(r.Limits, 0, 0, s.time.now, d)
			d.block()
			return
		}
	}
	if need > remaining {
		if takes && r.Kind == ChargeOrFill {
			s.change(c, t, t.second, remaining, Used, 0)
		}
		t.describe(r.Limits, need, step.others, s.time.now, d)
		return
	}
	taken := min(cost, remaining)
	if takes {
		s.change(c, t, t.second, taken, Used, 0)
	}
	t.describe(r.Limits, 0, 0, s.time.now, d)
	if takes {
		d.Charged, d.Receipt.Amount = true, taken
	}
}

func (d *Decision) block() { d.Allowed, d.Blocked, d.Wait = false, true, 1 }

// describe fills in a decision: the usage under each limit, and whether a further cost would fit.
// leftOut is an amount of usage to disregard. If two limits tie, the longer window binds, since
// waiting for the shorter one to reset would not help.
func (t *tally) describe(limits quota.Limits, cost, leftOut, now int64, d *Decision) {
	*d = Decision{Receipt: Receipt{Second: t.second}}
	least := int64(quota.Unlimited)
	for i := range limits {
		limit, usage := &limits[i], &d.Usage[i]
		lane := t.laneFor(limit)
		usage.Used = max(t.total[lane]-leftOut, 0)
		remaining := limit.Remaining(usage.Used)
		if cost <= remaining {
			usage.Reset = t.frees(lane, 1) - now
			if d.Wait == 0 && remaining <= least {
				d.Binding, least = i, remaining
			}
			continue
		}
		usage.Reset = t.waitFor(lane, usage.Used+cost-limit.Enforced(), cost <= limit.Enforced(), now)
		if usage.Reset >= d.Wait {
			d.Binding, d.Wait = i, usage.Reset
		}
	}
	d.Allowed = d.Wait == 0
}

// waitFor is the seconds until an excess has left a window. canFit is false if the cost is above the whole limit.
func (t *tally) waitFor(lane int, excess int64, canFit bool, now int64) int64 {
	switch bounds := t.bounds[lane]; {
	case t.window.Unit() == quota.Concurrent:
		return 1 // any request in flight may end at once
	case canFit:
		return t.frees(lane, excess) - now
	case t.window != 0 && lane != t.rolling:
		// No wait can help. A rule gives its window's end all the same, as envoyproxy/ratelimit does.
		return bounds.End - now
	default:
		return bounds.End - bounds.Start
	}
}
