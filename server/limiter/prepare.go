package limiter

import (
	"slices"
	"time"

	"example.com/rlsd/internal/meter"
	"example.com/rlsd/tiers/rules"
)

const (
	// noAccount is the account of a target that names none.
	noAccount = -1
	// maxSearched is the number of counters up to which a search beats a map.
	maxSearched = 8
	// maxCost is above every limit, and leaves room to add up a call's costs.
	maxCost = 1 << 52
)

// counter says what a meter.Request counts: an account's quota, or one window of a rule.
type counter struct {
	isAccount bool
	// plan is an account's. The span and its name are a rule's.
	plan string
	span meter.Span
	name string
	// shadow counters never deny.
	shadow bool
}

// target is the counters of one descriptor, by their places.
type target struct {
	hasKey  bool
	account int
	// The rule's windows are workspace.places[from:to].
	from, to int
}

// prepare works out what the call charges. It reports whether that is anything.
func (l *Limiter) prepare(call *Call, now time.Time) bool {
	if call.Err = call.validate(l.config.AccountKey); call.Err != nil {
		return false
	}
	verdict := &call.Verdict
	verdict.Settings, verdict.Now = l.Settings(), now.Unix()
	for range call.Descriptors {
		call.targets = append(call.targets, target{account: noAccount})
	}
	if call.Stage == AfterDenial {
		return false
	}

	l.identify(call, now)
	domain := l.config.Rules.Domain(call.Domain)
	if verdict.Outcome == Allowed {
		l.addAccounts(call, domain, now)
	}
	if verdict.Outcome == Suspended || verdict.Outcome == Unauthorized && call.Stage == After {
		call.charge.Requests, call.counters = call.charge.Requests[:0], call.counters[:0]
		for i := range call.targets {
			call.targets[i].account = noAccount
		}
		return false
	}
	if call.isInquiry() {
		return len(call.counters) > 0
	}
	if domain != nil {
		call.match(domain)
	}
	if verdict.Outcome == Allowed {
		l.noteUnmatched(call)
	}
	if domain != nil {
		l.addRules(call)
	}
	if call.IdempotencyKey != "" {
		call.charge.Once = meter.OnceKey(call.IdempotencyKey, call.charge.Requests)
	}
	return len(call.counters) > 0
}

// isInquiry reports whether the call only reads its accounts' usage, so that no rule applies and no limit denies.
func (c *Call) isInquiry() bool { return c.Stage == Inquiry && c.Verdict.Outcome == Allowed }

// addAccounts holds each account that the call names to its plan, or finds one suspended.
func (l *Limiter) addAccounts(call *Call, domain *rules.Domain, now time.Time) {
	verdict := &call.Verdict
	if domain != nil && !domain.AccountQuota {
		// No plan applies, but the gateway still needs the account for its log and as the approval.
		if verdict.KeyOwner != "" {
			verdict.Account = verdict.KeyOwner
			l.checkKeyOwner(verdict, now)
		} else if id := call.Value(l.config.AccountKey); id != nil {
			verdict.Account = meter.AccountKey(string(id))
		}
		return
	}
	for i := range call.Descriptors {
		d, account := &call.Descriptors[i], verdict.KeyOwner
		if !call.targets[i].hasKey {
			at := indexOf(d.Entries, l.config.AccountKey)
			if at < 0 {
				continue
			}
			account = meter.AccountKey(string(d.Entries[at].Value))
		}
		kind, cost := call.demand(d)
		place := call.find(account)
		if place < 0 {
			grant := l.config.Accounts.Limits(account, now)
			if grant.Suspended {
				l.suspend(verdict, account, grant.Plan)
				return
			}
			place = call.add(meter.Request{Key: account, Limits: meter.FromQuota(grant.Limits), Kind: kind, Cost: cost},
				counter{isAccount: true, plan: grant.Plan, shadow: grant.Shadow})
		} else if r := &call.charge.Requests[place]; precedence(kind) > precedence(r.Kind) || kind == r.Kind && cost > r.Cost {
			// Every request costs an account once, however many descriptors name it.
			r.Kind, r.Cost = kind, cost
		}
		call.targets[i].account = place
	}
}

// precedence puts a charge before a refund, and a refund before a look.
func precedence(kind meter.Kind) int {
	switch kind {
	case meter.Look:
		return 0
	case meter.Refund:
		return 1
	default:
		return 2
	}
}

// demand is what a descriptor asks of each of its counters.
func (c *Call) demand(d *Descriptor) (meter.Kind, int64) {
	cost := int64(max(c.Cost, 1))
	if d.HasCost {
		cost = int64(min(d.Cost, maxCost))
	}
	switch {
	case c.Verdict.Outcome == Unauthorized:
		// A bad key is never free, even on a route that only looks before it serves.
		return meter.Charge, max(cost, 1)
	case cost == 0, c.Stage == Inquiry:
		return meter.Look, 1
	case d.Refund:
		return meter.Refund, cost
	case c.Stage == After:
		return meter.ChargeLate, cost
	default:
		return meter.Charge, cost
	}
}

// find returns the place of the counter with this key, or -1.
func (w *workspace) find(key string) int {
	if w.byKey == nil {
		return slices.IndexFunc(w.charge.Requests, func(r meter.Request) bool { return r.Key == key })
	}
	if place, ok := w.byKey[key]; ok {
		return place
	}
	return -1
}

// add appends a counter that the call does not have yet, and returns its place.
func (w *workspace) add(request meter.Request, c counter) int {
	if c.shadow {
		request.Mode = meter.Shadow
	}
	place := len(w.counters)
	w.charge.Requests, w.counters = append(w.charge.Requests, request), append(w.counters, c)
	if w.byKey != nil {
		w.byKey[request.Key] = place
	} else if place == maxSearched {
		w.byKey = make(map[string]int, len(w.targets))
		for i := range w.charge.Requests {
			w.byKey[w.charge.Requests[i].Key] = i
		}
	}
	return place
}

// windows returns the places of the counters of descriptor i's rule.
func (w *workspace) windows(i int) []int { return w.places[w.targets[i].from:w.targets[i].to] }
