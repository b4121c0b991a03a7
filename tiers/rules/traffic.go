package rules

import (
	"bytes"
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"unicode/utf8"
)

// HitResult is what became of a descriptor that matched a rule.
type HitResult uint8

const (
	// Allowed is a descriptor that fitted, in a call that passed.
	Allowed HitResult = iota
	// NearLimit is allowed too, and left the counter past 80% of a limit.
	NearLimit
	// Denied is a descriptor that did not fit.
	Denied
	// ShadowDenied did not fit, and passed because of shadow mode.
	ShadowDenied
	hitResults
)

// Traffic is the hits that one replica has seen, by HitResult.
type Traffic [hitResults]uint64

// Callers choose the values that detailed_metric and value_to_metric put into
// labels, so their number is capped. The rest are summed in the rule's plain series.
const (
	maxSeriesPerRule   = 1_000
	maxSeriesPerDomain = 10_000
	maxLabelBytes      = 200
)

type hitCounts [hitResults]atomic.Uint64

func (h *hitCounts) load() (t Traffic) {
	for result := range hitResults {
		t[result] = h[result].Load()
	}
	return t
}

// seriesBudget counts the detailed series of one domain.
type seriesBudget struct{ used atomic.Int64 }

// tally is a rule's traffic. It outlives reloads for as long as the rule's ID does.
type tally struct {
	plain hitCounts

	mu       sync.RWMutex
	detailed map[string]*hitCounts
	budget   *seriesBudget
}

// Count records hits on the rule for the metrics. The entries are those of its Match.
func (r *Rule) Count(entries []Entry, result HitResult, hits uint64) {
	counts := &r.tally.plain
	if r.detailed != 0 {
		var buffer [maxLabelBytes]byte
		counts = r.tally.series(r.appendValues(buffer[:0], entries))
	}
	counts[result].Add(hits)
}

// appendValues writes the label "values", as far as it fits in label's capacity.
func (r *Rule) appendValues(label []byte, entries []Entry) []byte {
	for i, entry := range entries {
		if r.detailed>>i&1 == 0 {
			continue
		}
		for _, part := range [...][]byte{[]byte(",")[:min(len(label), 1)], entry.Key, []byte("="), entry.Value} {
			label = append(label, part[:min(len(part), cap(label)-len(label))]...)
		}
	}
	if !utf8.Valid(label) {
		return bytes.ToValidUTF8(label, []byte("?"))
	}
	return label
}

func (t *tally) series(label []byte) *hitCounts {
	t.mu.RLock()
	counts, full := t.detailed[string(label)], t.full()
	t.mu.RUnlock()
	if counts == nil && !full {
		t.mu.Lock()
		defer t.mu.Unlock()
		counts = t.detailed[string(label)]
		if counts == nil && !t.full() {
			if t.detailed == nil {
				t.detailed = map[string]*hitCounts{}
			}
			counts = &hitCounts{}
			t.detailed[string(label)] = counts
			t.budget.used.Add(1)
		}
	}
	return cmp.Or(counts, &t.plain)
}

func (t *tally) full() bool {
	return len(t.detailed) >= maxSeriesPerRule || t.budget.used.Load() >= maxSeriesPerDomain
}

// bySeries yields the traffic for each label "values". The plain series has the empty one.
func (t *tally) bySeries() iter.Seq2[string, Traffic] {
	return func(yield func(string, Traffic) bool) {
		// The copy keeps a slow scrape from holding up decisions.
		t.mu.RLock()
		detailed := maps.Clone(t.detailed)
		t.mu.RUnlock()
		for label, counts := range detailed {
			if !yield(label, counts.load()) {
				return
			}
		}
		yield("", t.plain.load())
	}
}

// Traffic returns the hits that this replica has seen since it loaded the rule.
func (r *Rule) Traffic() (total Traffic) {
	for _, traffic := range r.tally.bySeries() {
		for result, hits := range traffic {
			total[result] += hits
		}
	}
	return total
}

// counted returns every rule that can have traffic.
func (d *Domain) counted() []*Rule { return append(slices.Clip(d.Rules), d.ownLimit, d.unreadablePath) }

// inheritTraffic keeps the metrics of rules that a reload left in place from starting again at zero.
func (d *Domain) inheritTraffic(previous *Domain) {
	budget := d.ownLimit.tally.budget
	for _, rule := range d.counted() {
		if old := previous.byID[rule.ID]; old != nil && old.detailed == rule.detailed {
			rule.tally = old.tally
			rule.tally.mu.Lock()
			rule.tally.budget = budget
			budget.used.Add(int64(len(rule.tally.detailed)))
			rule.tally.mu.Unlock()
		}
	}
}
