package limiter

import (
	"slices"

	"example.com/rlsd/internal/meter"
	"example.com/rlsd/internal/timeunit"
	"example.com/rlsd/tiers/rules"
)

// RuleCounters returns a free look at each counter that a descriptor with these
// entries has under a rule, in the order of the rule's Limits.
func RuleCounters(rule *rules.Rule, entries []rules.Entry, accountKey string) []meter.Request {
	var keys keyBuilder
	keys.describe(rule, entries, accountKey)
	var requests []meter.Request
	for _, limit := range rule.Limits {
		request := keys.request(limit)
		request.Kind, request.Cost = meter.Look, 1
		requests = append(requests, request)
	}
	return requests
}

// keyBuilder makes the keys of one descriptor's counters, in memory that it reuses.
type keyBuilder struct {
	rule    meter.RuleID
	account string
	values  [][]byte
	key     []byte
}

func (b *keyBuilder) describe(rule *rules.Rule, entries []rules.Entry, accountKey string) {
	b.rule, b.account, b.values = rule.Digest, "", b.values[:0]
	for i, entry := range entries {
		if !rule.Varies(i) {
			continue
		}
		if rule.ID == rules.OwnLimitID {
			b.values = append(b.values, entry.Key)
		}
		b.values = append(b.values, entry.Value)
		// A counter that belongs to an account lives on that account's owner, which saves a hop.
		if b.account == "" && string(entry.Key) == accountKey {
			b.account = meter.AccountKey(string(entry.Value))
		}
	}
}

func (b *keyBuilder) request(limit rules.Limit) meter.Request {
	b.key = meter.AppendRuleKey(b.key[:0], b.rule, spanOf(limit), b.account, b.values...)
	return meter.Request{Key: string(b.key), Limits: meter.RuleLimit(int64(limit.Requests))}
}

func spanOf(limit rules.Limit) meter.Span {
	return meter.Span{Unit: timeunit.FromNumber(int32(limit.Window.Unit())), Multiplier: limit.Window.Multiplier()}
}

// match finds each descriptor's rule. A bad key matches only where auth=failed
// stands for it, so that strangers cannot spend a limit that customers share.
func (c *Call) match(domain *rules.Domain) {
	c.matcher.Reset(rules.DefaultIPv6Prefix)
	for i := range c.Descriptors {
		found := len(c.matches)
		switch d := &c.Descriptors[i]; {
		case c.Verdict.Outcome == Unauthorized && !c.targets[i].hasKey:
		case d.Limit.Window.Valid():
			c.matches = append(c.matches, c.matcher.OwnLimit(domain, d.Entries))
		default:
			c.matches = c.matcher.Append(c.matches, domain, d.Entries)
		}
		var rule *rules.Rule
		if len(c.matches) > found {
			c.matches = c.matches[:found+1]
			rule = c.matches[found].Rule
			copy(c.Descriptors[i].Entries, c.matches[found].Entries)
		}
		c.matched = append(c.matched, rule)
	}
}

// addRules adds a counter for each window of each rule that is left once replacements are made.
func (l *Limiter) addRules(call *Call) {
	rules.DropReplaced(call.matches)
	left := call.matches
	for i, rule := range call.matched {
		if rule != nil {
			call.matched[i], left = left[0].Rule, left[1:]
		}
	}
	shadowsAll := l.config.Shadow || call.Verdict.Settings.Shadow
	quotaMode := meter.Quota
	if call.hasShadowQuota() {
		quotaMode = meter.Shadow
	}
	for i, rule := range call.matched {
		if rule == nil {
			continue
		}
		d, limits := &call.Descriptors[i], rule.Limits
		if d.Limit.Window.Valid() {
			limits = []rules.Limit{d.Limit}
		}
		kind, cost := call.demand(d)
		if kind == meter.Charge && d.HasCost && call.Stage == Unmarked {
			// This may be the cost of work that is done, which a denial would make free.
			kind = meter.ChargeOrFill
		}
		call.keys.describe(rule, d.Entries, l.config.AccountKey)
		call.targets[i].from = len(call.places)
		for _, limit := range limits {
			request := call.keys.request(limit)
			request.Kind, request.Cost = kind, cost
			if rule.AnyOf {
				request.Mode = quotaMode
			}
			place := call.find(request.Key)
			if place < 0 {
				place = call.add(request, counter{span: spanOf(limit), name: limit.Name, shadow: shadowsAll || rule.Shadow})
			} else {
				addUp(&call.charge.Requests[place], &request)
			}
			call.places = append(call.places, place)
		}
		call.targets[i].to = len(call.places)
	}
}

// hasShadowQuota reports whether a quota rule of the call is in shadow mode.
// Such a rule always passes, so the call's quota rules cannot all be spent.
func (w *workspace) hasShadowQuota() bool {
	return slices.ContainsFunc(w.matched, func(rule *rules.Rule) bool { return rule != nil && rule.AnyOf && rule.Shadow })
}

// addUp joins what two descriptors ask of one rule's counter. Each counts in
// full, as it does in envoyproxy/ratelimit.
func addUp(sum, other *meter.Request) {
	sum.Limits[meter.RuleWindow] = min(sum.Limits[meter.RuleWindow], other.Limits[meter.RuleWindow])
	net := signedCost(sum) + signedCost(other)
	switch {
	case net == 0:
		sum.Kind, sum.Cost = meter.Look, 1
	case net < 0:
		sum.Kind, sum.Cost = meter.Refund, min(-net, maxCost)
	case signedCost(sum) <= 0 || other.Kind == meter.ChargeOrFill:
		sum.Kind, sum.Cost = other.Kind, min(net, maxCost)
	default:
		sum.Cost = min(net, maxCost)
	}
}

func signedCost(r *meter.Request) int64 {
	switch r.Kind {
	case meter.Look:
		return 0
	case meter.Refund:
		return -r.Cost
	default:
		return r.Cost
	}
}
