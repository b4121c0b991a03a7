package throttling

import (
	"cmp"
	"context"
	"slices"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/denials"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/internal/rank"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers/rules"
)

// Caller is one of a rule's counters, in one window.
type Caller struct {
	// Counter has the one limit of that window.
	Counter counters.Request
	// Denials counts the calls that it denied lately.
	Denials int64
	share   float64
}

// TopCallers lists the first count of a rule's callers that match a search: those that were denied most,
// and then those that have used most of their limit by this replica's copy. total counts all that match,
// and silent counts the replicas whose denials are missing because they did not answer.
func (r Reader) TopCallers(ctx context.Context, domain *rules.Domain, rule *rules.Rule, search string, count int) (top []Caller, total int64, silent int32) {
	matches := r.callerSearch(domain, rule, search)
	first := rank.NewFirst(count, func(a, b Caller) int {
		return cmp.Or(cmp.Compare(b.Denials, a.Denials), cmp.Compare(b.share, a.share), cmp.Compare(a.Counter.Key, b.Counter.Key))
	})
	offer := func(caller Caller) {
		if matches(caller.Counter.Key) {
			total++
			first.Add(caller)
		}
	}

	// A caller can be denied without having any usage, and so without a counter. The denied callers are therefore
	// ranked from their records.
	records, silent := r.Records(ctx, denials.Query{Rule: rule.Digest})
	denied := map[string]bool{}
	for _, record := range records {
		key := counters.WithWindow(record.Counter, record.Limit.Window)
		if limit, named := rule.Amounts.Find(quota.Requests, record.Limit.Window); named {
			denied[key] = true
			offer(Caller{Counter: counters.Request{Key: key, Limits: quota.Limits{limit}}, Denials: record.Count})
		}
	}
	r.EachCounter(rule, func(counter counters.Request, used int64) {
		if !denied[counter.Key] {
			offer(Caller{Counter: counter, share: counter.Limits[0].Share(used)})
		}
	})
	return first.Sorted(), total, silent
}

// EachCounter visits the counters that have usage in the windows that a rule has now. Each has the one limit of its window.
func (r Reader) EachCounter(rule *rules.Rule, visit func(counter counters.Request, used int64)) {
	r.Cluster.Table().EachOfRule(rule.Digest, r.Now().Unix(), func(summary counters.Summary) {
		name, _ := counters.ParseKey(summary.Key)
		for i, limit := range rule.Amounts {
			if name.Window == limit.Window {
				visit(counters.Request{Key: summary.Key, Limits: rule.Amounts[i : i+1]}, summary.Used.In(limit.Window))
			}
		}
	})
}

// callerSearch returns a test of a counter's key. An address finds the counters that its requests go to.
func (r Reader) callerSearch(domain *rules.Domain, rule *rules.Rule, search string) func(key string) bool {
	valuesOf := func(key string) []string {
		name, _ := counters.ParseKey(key)
		return name.Values
	}
	holdsAddress := domain.RulesHolding(search)[rule]
	switch {
	case search == "" || holdsAddress && !rule.CountsEachClient():
		return func(string) bool { return true }
	case holdsAddress:
		client := string(rules.AppendClient(nil, []byte(search), r.Store.Settings().IPv6Prefix))
		return func(key string) bool { return slices.Contains(valuesOf(key), client) }
	}
	return func(key string) bool { return adminmsg.Matches(search, valuesOf(key)...) }
}
