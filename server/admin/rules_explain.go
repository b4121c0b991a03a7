package admin

import (
	"context"
	"slices"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/credential"
	"example.com/rlsd/tiers/rules"
)

func (m *methods) ExplainRules(ctx context.Context, request *adminv1.ExplainRulesRequest) (*adminv1.ExplainRulesResponse, error) {
	domain, err := m.ruleDomain(request.GetDomain())
	if err != nil {
		return nil, err
	}
	descriptors, err := m.descriptorsToExplain(request)
	if err != nil {
		return nil, tiers.Invalid("entries", "%v", err)
	}

	response, matcher := &adminv1.ExplainRulesResponse{}, m.matcher()
	var matches []rules.Match
	for _, entries := range descriptors {
		if i := slices.IndexFunc(entries, func(e rules.Entry) bool { return string(e.Key) == m.rules.AccountKey }); i >= 0 && domain.AccountQuota {
			response.Account = credential.Conceal(m.store, string(entries[i].Value))
		}
		earlier := len(matches)
		matches = matcher.Append(matches, domain, entries)
		if len(matches) > earlier {
			response.Steps = append(response.Steps, matcher.Explain(domain, entries)...)
		}
	}
	if len(matches) == 0 {
		// Of a request's descriptors, the last has its endpoint and says the most.
		response.Steps = matcher.Explain(domain, descriptors[len(descriptors)-1])
	}

	response.Steps = m.conceal(response.Steps)

	rules.DropReplaced(matches)
	for _, match := range matches {
		if match.Rule == nil {
			continue
		}
		usage, err := m.lookAt(ctx, match.Rule, m.countersOf(match))
		if err != nil {
			return nil, err
		}
		response.Rules = append(response.Rules, adminmsg.Rule(domain, match.Rule))
		response.Rule, response.Usage = response.Rules[0], append(response.Usage, usage...)
	}
	m.throttling.AddTraffic(ctx, response.Rules...)
	return response, nil
}

func (m *methods) descriptorsToExplain(request *adminv1.ExplainRulesRequest) (descriptors [][]rules.Entry, err error) {
	if request.GetEndpoint() == "" {
		entries, err := rules.ParseEntries(request.GetEntries())
		return [][]rules.Entry{entries}, err
	}
	facts, err := rules.ParseRequest(request.GetEndpoint(), request.GetEntries(), m.rules.AccountKey)
	for _, shape := range rules.Shapes() {
		if entries := facts.Append(nil, shape); entries != nil {
			descriptors = append(descriptors, entries)
		}
	}
	return descriptors, err
}

// matcher matches as the limiter does.
func (m *methods) matcher() *rules.Matcher {
	matcher := &rules.Matcher{TakesStandIns: true}
	matcher.Reset(m.store.Settings().IPv6Prefix, m.store)
	return matcher
}
