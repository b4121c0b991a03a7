// Package denials remembers who was denied lately, and why, so that staff can answer
// "why am I getting 429s?". Each replica keeps a Log of the calls that it answered, in
// memory only, and a report merges the records of all the logs. Times are Unix seconds.
package denials

import (
	"cmp"
	"slices"
	"strings"

	"example.com/rlsd/internal/quota"
)

// Minutes is how far back a log looks, in clock minutes with the present one.
const Minutes = 15

// Denial is one call that was refused.
type Denial struct {
	// Account is empty for a caller that has none.
	Account string
	// Counter is the key of the counter that had too little left. It is empty if the account is suspended.
	Counter string
	// Rule is the id of the counter's rule, or zero for a limit of the account or of one of its keys.
	Rule [8]byte
	// Limit is the one that denied the call, and Cost is what the call needed of it.
	Limit quota.Limit
	Cost  int64
}

// ByRule reports whether a rule denied the call.
func (d *Denial) ByRule() bool { return d.Rule != [8]byte{} }

// Record sums up the recent denials that have one cause. Its Denial is the last of them.
type Record struct {
	Denial
	Count, Last int64
}

// cause is what the denials of one record have in common.
type cause struct {
	account, counter string
	rule             [8]byte
	window           quota.Window
}

// causeForAccount takes all of a rule's counters as one cause, so that an account with
// many users or addresses has one record for the rule, and crowds out no other account.
func (d *Denial) causeForAccount() cause {
	if d.ByRule() {
		return cause{account: d.Account, rule: d.Rule, window: d.Limit.Window}
	}
	return cause{account: d.Account, counter: d.Counter, window: d.Limit.Window}
}

// causeForRule tells a rule's callers apart by their counters.
func (d *Denial) causeForRule() cause {
	return cause{counter: d.Counter, rule: d.Rule, window: d.Limit.Window}
}

// Query chooses records. The zero Query chooses those of every account.
type Query struct {
	// Account chooses one account's records.
	Account string
	// Rule chooses a record for each of the rule's callers, whether or not they have an account.
	Rule [8]byte
}

func (q Query) isForRule() bool { return q.Rule != [8]byte{} }

// Merge adds up what several logs answered to the query. The most frequent cause comes first.
func (q Query) Merge(answers ...[]Record) (merged []Record) {
	places := map[cause]int{}
	for _, record := range slices.Concat(answers...) {
		key := record.causeForAccount()
		if q.isForRule() {
			key = record.causeForRule()
		}
		place, seen := places[key]
		if !seen {
			places[key], merged = len(merged), append(merged, record)
			continue
		}
		sum := &merged[place]
		sum.Count += record.Count
		if record.Last > sum.Last {
			sum.Denial, sum.Last = record.Denial, record.Last
		}
	}
	slices.SortFunc(merged, mostFrequentFirst)
	return merged
}

func mostFrequentFirst(a, b Record) int {
	return cmp.Or(
		cmp.Compare(b.Count, a.Count), cmp.Compare(b.Last, a.Last),
		strings.Compare(a.Account, b.Account), strings.Compare(a.Counter, b.Counter), cmp.Compare(a.Limit.Window, b.Limit.Window),
	)
}
