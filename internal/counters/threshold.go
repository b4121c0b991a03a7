package counters

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"example.com/rlsd/internal/quota"
)

// NearPercent is the part of a limit from which an account counts as near it.
const NearPercent = 80

// maxWaitingThresholds bounds what a shard holds for DrainThresholds. A sweep finds the rest later.
const maxWaitingThresholds = 256

// Threshold says that an account, or one of its API keys, has used a share of what its
// day, month or year includes, or has been cut off by that limit.
type Threshold struct {
	// Key is the counter's.
	Key    string
	Limit  quota.Limit
	Period quota.Period
	Used   int64
	// Percent is one of Config.Shares, or 0 if CutOff is set.
	Percent int
	// CutOff says that the limit has denied a call, which a costly one can be well short of 100%.
	CutOff bool
	// Resets is how often the counter has been reset in this period. It is the same on every
	// replica, and tells a threshold that is reached again from one that is only reported again.
	Resets int64
}

// reports is what has been reported for a counter's day, month and year.
type reports [3]report

type report struct {
	// start is that of the period that the report is about.
	start   int64
	percent int
	cutOff  bool
}

// reachedShare is the highest of the shares that some usage has reached, or 0.
func reachedShare(shares []int, used, included int64) (reached int) {
	for _, share := range shares {
		if used == 0 || included == quota.Unlimited || float64(used)*100 < float64(share)*float64(included) {
			break
		}
		reached = share
	}
	return reached
}

// noteThresholds is called after a decision. It queues each threshold that is newly reached, for
// DrainThresholds.
func (s *shard) noteThresholds(t *tally, r *Request, step step, d *Decision) {
	if r.Kind == Reset {
		s.noteReset(t, r)
	}
	if r.Kind == Look || r.Kind == Reset || step.onCopy || d.Blocked {
		return
	}
	undecided := step.others
	if step.undecided && r.Kind.Charges() {
		undecided += d.Receipt.Amount
	}
	shares, mayHaveFallen := s.table.config.Shares(), !r.Kind.Charges()
	for i := range r.Limits {
		limit := &r.Limits[i]
		// A request about an ended period brings that period's limit, which says nothing of the present one.
		if !limit.Window.FollowsCalendar() || !t.covers(laneOf(limit.Window), r.second(t)) {
			continue
		}
		used := max(t.total[laneOf(limit.Window)]-undecided, 0)
		cutOff := !d.Allowed && r.Mode == Enforce && r.Need() > limit.Remaining(used)
		if reached := reachedShare(shares, used, limit.Amount); reached > 0 || cutOff || mayHaveFallen && len(s.reported) > 0 {
			s.report(Threshold{r.Key, *limit, t.bounds[laneOf(limit.Window)], used, reached, cutOff, 0}, shares, mayHaveFallen)
		}
	}
}

// report takes the state of one limit, with the highest share that is reached, and queues what is new in it.
func (s *shard) report(now Threshold, shares []int, mayHaveFallen bool) {
	all := s.reported[now.Key]
	last := &all[now.Limit.Window-quota.Day]
	if last.start != now.Period.Start {
		*last = report{start: now.Period.Start}
	}
	// An account that has fallen below a share, by a refund or a higher limit, can reach it or be cut off anew.
	fell := now.Percent < last.percent
	next := report{last.start, now.Percent, now.CutOff || last.cutOff && !fell}
	if next == *last || len(s.thresholds) >= maxWaitingThresholds {
		return
	}
	now.Key = strings.Clone(now.Key)
	if fell && mayHaveFallen {
		// An undone charge must not leave behind a threshold that only it had reached.
		s.thresholds = slices.DeleteFunc(s.thresholds, func(t Threshold) bool {
			return t.Key == now.Key && t.Limit == now.Limit && t.Period == now.Period && t.Percent > now.Percent
		})
	}
	resets, _ := s.table.marks.find(resetsID(now.Key, now.Limit.Window, now.Period), s.time.now)
	queue := func(percent int, cutOff bool) {
		s.thresholds = append(s.thresholds, Threshold{now.Key, now.Limit, now.Period, now.Used, percent, cutOff, resets.amount})
	}
	for _, share := range shares {
		if share > last.percent && share <= now.Percent {
			queue(share, false)
		}
	}
	if now.CutOff && (!last.cutOff || fell) {
		queue(0, true)
	}
	*last = next
	put(&s.reported, now.Key, all)
}

// noteReset lets the thresholds of the periods that a request resets be reached anew.
func (s *shard) noteReset(t *tally, r *Request) {
	for window := quota.Day; window <= quota.Year; window++ {
		if !r.Windows.Has(window) {
			continue
		}
		if all, found := s.reported[r.Key]; found {
			all[window-quota.Day] = report{}
			s.reported[strings.Clone(r.Key)] = all
		}
		period := t.bounds[laneOf(window)]
		id := resetsID(r.Key, window, period)
		resets, _ := s.table.marks.find(id, s.time.now)
		// The mark outlasts the period, which a change of calendar can make twice as long.
		s.mark(mark{second: t.second, amount: resets.amount + 1, until: period.End + window.Seconds()}.delta(id), len(s.pending))
	}
}

// resetsID names the mark whose amount counts the resets of a counter in one period.
func resetsID(key string, window quota.Window, period quota.Period) uint64 {
	return xxhash.Sum64(fmt.Appendf(nil, "resets %d %d %s", window, period.Start, key))
}

// tidyReports drops the reports of counters that are gone. If one of those is cut off again, that is reported again.
func (s *shard) tidyReports() {
	for key := range s.reported {
		if _, hash := s.table.place(key); s.counters.Find(key, hash) == nil {
			delete(s.reported, key)
		}
	}
}

// DrainThresholds appends the thresholds that decisions and Sweep have found since its
// last call. Another table, as after a restart, reports the same ones again.
func (t *Table) DrainThresholds(into []Threshold) []Threshold {
	glance(t.accountShards(), func(s *shard) {
		into, s.thresholds = append(into, s.thresholds...), nil
	})
	return into
}
