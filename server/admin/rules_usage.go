package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"connectrpc.com/connect"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/internal/rank"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/reports"
	"example.com/rlsd/server/limiter"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/audit"
	"example.com/rlsd/tiers/rules"
	"example.com/rlsd/tiers/store"
)

// countersPerCall keeps each call to the cluster as small as a gateway's may be.
const countersPerCall = 500

// TopRuleUsage ranks this replica's copy of the counters, and asks their owners for the figures.
func (m *methods) TopRuleUsage(ctx context.Context, request *adminv1.TopRuleUsageRequest) (*adminv1.TopRuleUsageResponse, error) {
	count, err := reports.TopCount(request.GetCount())
	if err != nil {
		return nil, err
	}
	domain, rule, err := m.findRule(request.GetDomain(), request.GetRule())
	if err != nil {
		return nil, err
	}

	type ranked struct {
		meter.Request
		share float64
	}
	busiest := rank.NewFirst(count, func(a, b ranked) int { return cmp.Or(cmp.Compare(b.share, a.share), cmp.Compare(a.Key, b.Key)) })
	response := &adminv1.TopRuleUsageResponse{Rule: adminmsg.Rule(domain, rule)}
	m.eachCounter(rule, func(counter meter.Request, used int64) {
		response.Total++
		busiest.Add(ranked{counter, counter.Limits.Share(meter.RuleWindow, used)})
	})
	top := busiest.Sorted()
	counters := make([]meter.Request, len(top))
	for i := range top {
		counters[i] = top[i].Request
	}
	response.Counters, err = m.lookAt(ctx, rule, counters)
	return response, err
}

// ResetRuleUsage writes the audit entry first, so that no reset goes unrecorded.
func (m *methods) ResetRuleUsage(ctx context.Context, request *adminv1.ResetRuleUsageRequest) (*adminv1.ResetRuleUsageResponse, error) {
	domain, rule, counters, err := m.countersToReset(request)
	if err != nil {
		return nil, err
	}
	_, err = m.store.Write(ctx, intent("usage.reset", request), func(tx *store.Tx) error {
		whose := cmp.Or(strings.Join(request.GetEntries(), " "), "every caller")
		tx.Audit(audit.Lines("", fmt.Sprintf("- usage of rule %.200s in domain %.200s, for %.500q", rule.ID, domain.Name, whose)))
		return nil
	})
	if err == nil && !request.GetDryRun() {
		if _, err = m.askOwners(context.WithoutCancel(ctx), counters, meter.Reset); err != nil {
			err = connect.NewError(connect.CodeUnavailable, fmt.Errorf("the reset is in the audit trail but may not have happened; try again: %w", err))
		}
	}
	return &adminv1.ResetRuleUsageResponse{Rule: adminmsg.Rule(domain, rule), Counters: int64(len(counters))}, err
}

func (m *methods) countersToReset(request *adminv1.ResetRuleUsageRequest) (domain *rules.Domain, rule *rules.Rule, counters []meter.Request, err error) {
	if (request.GetRule() == "") == (len(request.GetEntries()) == 0) {
		return nil, nil, nil, tiers.Invalid("entries", "give either a descriptor's entries, or a rule to reset for every caller")
	}
	if request.GetRule() != "" {
		if domain, rule, err = m.findRule(request.GetDomain(), request.GetRule()); err == nil {
			m.eachCounter(rule, func(counter meter.Request, _ int64) { counters = append(counters, counter) })
		}
		return domain, rule, counters, err
	}
	if domain, err = m.ruleDomain(request.GetDomain()); err != nil {
		return nil, nil, nil, err
	}
	entries, err := rules.ParseEntries(request.GetEntries())
	if err != nil {
		return nil, nil, nil, tiers.Invalid("entries", "%v", err)
	}
	matcher := m.matcher()
	matches := matcher.Append(nil, domain, entries)
	if len(matches) == 0 {
		steps := matcher.Explain(domain, entries)
		return nil, nil, nil, tiers.Fail(tiers.ErrNotFound, "no rule matches: %s", steps[len(steps)-1])
	}
	for _, match := range matches {
		counters = append(counters, limiter.RuleCounters(match.Rule, match.Entries, m.rules.AccountKey)...)
	}
	return domain, matches[0].Rule, counters, nil
}

// findRule takes a rule's id, or a name that only one rule has.
func (m *methods) findRule(domainName, label string) (*rules.Domain, *rules.Rule, error) {
	domain, err := m.ruleDomain(domainName)
	if err != nil {
		return nil, nil, err
	}
	found := domain.Rule(label)
	if found != nil {
		return domain, found, nil
	}
	for _, rule := range domain.Rules {
		if label == "" || (rule.Name != label && !slices.ContainsFunc(rule.Limits, func(l rules.Limit) bool { return l.Name == label })) {
			continue
		}
		if found != nil {
			return nil, nil, tiers.Invalid("rule", "several rules have this name; give a path, such as %s or %s", found.ID, rule.ID)
		}
		found = rule
	}
	if found == nil {
		return nil, nil, tiers.Fail(tiers.ErrNotFound, "domain %q has no rule with the name or path %.200q", domain.Name, label)
	}
	return domain, found, nil
}

// eachCounter visits the counters that have usage in the windows that the rule has now.
func (m *methods) eachCounter(rule *rules.Rule, visit func(counter meter.Request, used int64)) {
	m.cluster.Table().EachOfRule(rule.Digest, m.now().Unix(), func(summary meter.Summary) {
		key, _ := meter.ParseRuleKey(summary.Key)
		for _, limit := range rule.Limits {
			if key.Span.String() == limit.Window.String() {
				visit(meter.Request{Key: summary.Key, Limits: meter.RuleLimit(int64(limit.Requests))}, summary.Used[meter.RuleWindow])
			}
		}
	})
}

func (m *methods) lookAt(ctx context.Context, rule *rules.Rule, counters []meter.Request) (usage []*adminv1.RuleCounter, err error) {
	decisions, err := m.askOwners(ctx, counters, meter.Look)
	if err != nil {
		return nil, connect.NewError(connect.CodeUnavailable, fmt.Errorf("cannot read the rule's usage; check the cluster's status: %w", err))
	}
	for i, counter := range counters {
		key, _ := meter.ParseRuleKey(counter.Key)
		used := decisions[i].Used[meter.RuleWindow]
		usage = append(usage, &adminv1.RuleCounter{
			Entries: rule.Entries(key.Values), Window: key.Span.String(), Used: used, Limit: counter.Limits[meter.RuleWindow],
			Remaining: counter.Limits.Remaining(meter.RuleWindow, used), ResetSeconds: decisions[i].Reset[meter.RuleWindow],
		})
	}
	return usage, nil
}

// askOwners sends no limits, so that a spent counter neither refuses the others nor is answered from a stale copy.
func (m *methods) askOwners(ctx context.Context, counters []meter.Request, kind meter.Kind) (decisions []meter.Decision, err error) {
	for some := range slices.Chunk(counters, countersPerCall) {
		var call meter.Call
		for _, counter := range some {
			call.Requests = append(call.Requests, meter.Request{Key: counter.Key, Limits: meter.NoLimits(), Kind: kind})
		}
		ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
		err := m.cluster.Decide(ctx, &call, m.now())
		if cancel(); err != nil {
			return nil, err
		}
		decisions = append(decisions, call.Decisions...)
	}
	return decisions, nil
}
