package limiter

import (
	"slices"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers/rules"
)

// appliedRule says which descriptor a rule matched, and which counter that gave, if any.
type appliedRule struct{ descriptor, counter int }

// RuleCounterKey is the key of the counter that a match has in one window of its rule.
func RuleCounterKey(match rules.Match, window quota.Window, accountKey string) string {
	return new(ruleKeyBuilder).build(&match, window, accountKey)
}

// ruleKeyBuilder makes the keys of rules' counters, in memory that it reuses.
type ruleKeyBuilder struct {
	values [][]byte
	key    []byte
	// shared is the last key of a rule that has one counter for everybody, which the next call is likely to need again.
	shared string
}

func (b *ruleKeyBuilder) build(match *rules.Match, window quota.Window, accountKey string) string {
	var account string
	b.values = b.values[:0]
	for i, entry := range match.Entries {
		if !match.Rule.Varies(i) {
			continue
		}
		if match.Rule.ID == rules.OwnLimitID {
			b.values = append(b.values, entry.Key)
		}
		b.values = append(b.values, entry.Value)
		// A counter that belongs to an account lives on that account's owner, which saves a hop.
		if account == "" && string(entry.Key) == accountKey {
			account = counters.AccountKey(string(entry.Value))
		}
	}
	b.key = counters.AppendRuleKey(b.key[:0], match.Rule.Digest, window, account, b.values...)
	if len(b.values) > 0 {
		return string(b.key)
	}
	if b.shared != string(b.key) {
		b.shared = string(b.key)
	}
	return b.shared
}

// matchRules finds the rules that apply, once replacements are made. A bad key matches only
// where auth=failed stands for it, so that strangers cannot spend a limit that customers share.
func (l *Limiter) matchRules(call *Call, domain *rules.Domain) {
	call.matcher.Reset(call.Verdict.Settings.IPv6Prefix, l.config.Accounts)
	badKey := call.Verdict.Outcome == Unauthorized
	for i := range call.targets {
		d, t := &call.Descriptors[i], &call.targets[i]
		switch {
		case t.asksNothing, badKey && !t.hasKey:
		case t.isFacts:
			facts := l.readFacts(call, d, t, domain)
			for _, shape := range rules.Shapes() {
				if entries := facts.Append(call.shaped[:0], shape); len(entries) > 0 && (!badKey || shape.Has(rules.Identity)) {
					l.match(call, i, domain, entries)
				}
			}
		default:
			l.match(call, i, domain, d.Entries)
		}
	}
	rules.DropReplaced(call.matches)
}

// match adds the rules for some entries, which are a descriptor's own or were made from its facts.
func (l *Limiter) match(call *Call, descriptor int, domain *rules.Domain, entries []rules.Entry) {
	t, first := &call.targets[descriptor], len(call.matches)
	if call.Descriptors[descriptor].Limit.Window.Valid() && !t.isFacts {
		call.matches = append(call.matches, call.matcher.OwnLimit(domain, entries))
	} else {
		call.matches = call.matcher.Append(call.matches, domain, entries)
	}
	for range call.matches[first:] {
		call.applied = append(call.applied, appliedRule{descriptor, none})
		t.matched = true
	}
}

// addRules adds a counter for each rule that has a limit.
func (l *Limiter) addRules(call *Call) {
	shadowsAll := l.config.Shadow || call.Verdict.Settings.Shadow
	anyOfMode := counters.AnyOf
	if call.hasShadowAnyOfRule() {
		anyOfMode = counters.Shadow
	}
	for i := range call.matches {
		match, applied := &call.matches[i], &call.applied[i]
		rule, d := match.Rule, &call.Descriptors[applied.descriptor]
		if rule == nil {
			continue
		}
		limits := rule.Amounts
		if rule.ID == rules.OwnLimitID {
			limits = quota.Limits{d.Limit.Amount()}
		}
		if len(limits) == 0 {
			call.targets[applied.descriptor].exempt = rule.Unlimited
			continue
		}

		want := call.demandOf(d)
		if want.kind == counters.Charge && d.HasCost && call.Stage == Unstated {
			// This may be the cost of work that is done, which a denial would make free.
			want.kind = counters.ChargeOrFill
		}
		request := counters.Request{Key: call.ruleKey.build(match, limits[0].Window, l.config.AccountKey), Limits: limits, Kind: want.kind, Cost: want.cost}
		c := counter{account: none, rule: rule, shadow: shadowsAll || rule.Shadow, anyOf: match.AnyOf() && !rule.Shadow}
		if c.anyOf {
			request.Mode = anyOfMode
		}
		applied.counter = call.ask(applied.descriptor, &request, c, addUp)
	}
}

// hasShadowAnyOfRule reports whether one of the call's AnyOf rules is in shadow mode. AnyOf rules deny
// only if all of them are spent. One in shadow mode always passes, so they then deny nothing.
func (w *workspace) hasShadowAnyOfRule() bool {
	return slices.ContainsFunc(w.matches, func(m rules.Match) bool { return m.AnyOf() && m.Rule.Shadow })
}

// addUp joins what two descriptors ask of one rule's counter. Each counts in
// full, as it does in envoyproxy/ratelimit.
func addUp(sum *counters.Request, other counters.Request) {
	// The limits can differ only if the descriptors brought their own.
	if other.Limits[0].Amount < sum.Limits[0].Amount {
		sum.Limits = other.Limits
	}
	net := signedCost(sum) + signedCost(&other)
	switch {
	case net == 0:
		sum.Kind, sum.Cost = counters.Look, 1
	case net < 0:
		sum.Kind, sum.Cost = counters.Refund, min(-net, counters.MaxCost)
	case signedCost(sum) <= 0 || other.Kind == counters.ChargeOrFill:
		sum.Kind, sum.Cost = other.Kind, min(net, counters.MaxCost)
	default:
		sum.Cost = min(net, counters.MaxCost)
	}
}

func signedCost(r *counters.Request) int64 {
	switch r.Kind {
	case counters.Look:
		return 0
	case counters.Refund:
		return -r.Cost
	default:
		return r.Cost
	}
}
