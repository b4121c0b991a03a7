package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"connectrpc.com/connect"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/reports"
	"example.com/rlsd/server/admin/throttling"
	"example.com/rlsd/server/limiter"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/audit"
	"example.com/rlsd/tiers/credential"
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

	callers, total, silentOnDenials := m.throttling.TopCallers(ctx, domain, rule, request.GetSearch(), count)
	response := &adminv1.TopRuleUsageResponse{Rule: adminmsg.Rule(domain, rule), Total: total}
	silentOnHits := m.throttling.AddTraffic(ctx, response.Rule)
	response.SilentReplicas = max(silentOnDenials, silentOnHits)
	response.Counters, err = m.lookAt(ctx, rule, adminmsg.Each(callers, func(caller throttling.Caller) counters.Request { return caller.Counter }))
	for i, counter := range response.Counters {
		counter.RecentDenials = callers[i].Denials
	}
	return response, err
}

// ResetRuleUsage writes the audit entry first, so that no reset goes unrecorded.
func (m *methods) ResetRuleUsage(ctx context.Context, request *adminv1.ResetRuleUsageRequest) (*adminv1.ResetRuleUsageResponse, error) {
	domain, rule, chosen, err := m.countersToReset(request)
	if err != nil {
		return nil, err
	}
	_, err = m.store.Write(ctx, intent("usage.reset", request), func(tx *store.Tx) error {
		whose := cmp.Or(strings.Join(m.conceal(request.GetEntries()), " "), "every caller")
		tx.Audit(audit.Lines("", fmt.Sprintf("- usage of rule %.200s in domain %.200s, for %.500q", rule.ID, domain.Name, whose)))
		return nil
	})
	if err == nil && !request.GetDryRun() {
		if _, err = m.askOwners(context.WithoutCancel(ctx), chosen, counters.Reset); err != nil {
			err = connect.NewError(connect.CodeUnavailable, fmt.Errorf("the reset is in the audit trail but may not have happened; try again: %w", err))
		}
	}
	return &adminv1.ResetRuleUsageResponse{Rule: adminmsg.Rule(domain, rule), Counters: int64(len(chosen))}, err
}

func (m *methods) countersToReset(request *adminv1.ResetRuleUsageRequest) (domain *rules.Domain, rule *rules.Rule, chosen []counters.Request, err error) {
	if (request.GetRule() == "") == (len(request.GetEntries()) == 0) {
		return nil, nil, nil, tiers.Invalid("entries", "give either a descriptor's entries, or a rule to reset for every caller")
	}
	if request.GetRule() != "" {
		if domain, rule, err = m.findRule(request.GetDomain(), request.GetRule()); err == nil {
			m.throttling.EachCounter(rule, func(counter counters.Request, _ int64) { chosen = append(chosen, counter) })
		}
		return domain, rule, chosen, err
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
		steps := m.conceal(matcher.Explain(domain, entries))
		return nil, nil, nil, tiers.Fail(tiers.ErrNotFound, "no rule matches: %s", steps[len(steps)-1])
	}
	for _, match := range matches {
		chosen = append(chosen, m.countersOf(match)...)
	}
	return domain, matches[0].Rule, chosen, nil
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

// countersOf returns the counter that a descriptor has in each window of a rule that it matches.
func (m *methods) countersOf(match rules.Match) (each []counters.Request) {
	for i, limit := range match.Rule.Amounts {
		key := limiter.RuleCounterKey(match, limit.Window, m.rules.AccountKey)
		each = append(each, counters.Request{Key: key, Limits: match.Rule.Amounts[i : i+1]})
	}
	return each
}

func (m *methods) lookAt(ctx context.Context, rule *rules.Rule, chosen []counters.Request) (usage []*adminv1.RuleCounter, err error) {
	decisions, err := m.askOwners(ctx, chosen, counters.Look)
	if err != nil {
		return nil, connect.NewError(connect.CodeUnavailable, fmt.Errorf("cannot read the rule's usage; check the cluster's status: %w", err))
	}
	for i, counter := range chosen {
		name, _ := counters.ParseKey(counter.Key)
		limit, state := counter.Limits[0], decisions[i].Usage[0]
		usage = append(usage, &adminv1.RuleCounter{
			Entries: m.conceal(rule.Entries(name.Values)), Window: limit.Window.String(),
			Used: state.Used, Limit: limit.Amount, Remaining: limit.Remaining(state.Used), ResetSeconds: state.Reset,
		})
	}
	return usage, nil
}

// conceal takes our API keys out of texts that are about to be shown or stored.
func (m *methods) conceal(texts []string) (concealed []string) {
	for _, text := range texts {
		// An imported key may have an equals sign of its own, so an entry's value is tried whole.
		if key, value, isEntry := strings.Cut(text, "="); isEntry {
			text = key + "=" + credential.Conceal(m.store, value)
		}
		concealed = append(concealed, credential.Conceal(m.store, text))
	}
	return concealed
}

// askOwners asks in shadow mode, so that a spent counter neither refuses the others nor is answered from a stale copy.
func (m *methods) askOwners(ctx context.Context, chosen []counters.Request, kind counters.Kind) (decisions []counters.Decision, err error) {
	for some := range slices.Chunk(chosen, countersPerCall) {
		var call counters.Call
		for _, counter := range some {
			counter.Kind, counter.Mode = kind, counters.Shadow
			call.Requests = append(call.Requests, counter)
		}
		ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
		err := m.cluster.Decide(ctx, &call, m.now())
		cancel()
		if err != nil {
			return nil, err
		}
		decisions = append(decisions, call.Decisions...)
	}
	return decisions, nil
}
