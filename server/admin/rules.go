package admin

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/rules"
	"example.com/rlsd/tiers/rules/source"
	"example.com/rlsd/tiers/rules/stored"
	"example.com/rlsd/tiers/store"
)

// maxApplyBytes fits the most that one load may hold, even as base64 in JSON,
// so that it is the loader that refuses a file, with an error that names the limit.
const maxApplyBytes = rules.MaxBytes * 3 / 2

// Rules is what the methods on rules need.
type Rules struct {
	Registry *rules.Registry
	Etcd     *source.Etcd
	// AccountKey names the descriptor entry that holds an account.
	AccountKey string
}

func rulesOf(tiers *store.Store, log *slog.Logger) Rules {
	registry := rules.NewRegistry()
	registry.Keys = tiers
	return Rules{Registry: registry, Etcd: source.OpenEtcd(tiers, source.Config{Registry: registry, Log: log})}
}

func (m *methods) ApplyRules(ctx context.Context, request *adminv1.ApplyRulesRequest) (*adminv1.ApplyRulesResponse, error) {
	if len(request.GetFiles()) == 0 {
		return nil, tiers.Invalid("files", "give at least one file")
	}
	var files []rules.File
	for _, name := range slices.Sorted(maps.Keys(request.GetFiles())) {
		files = append(files, rules.File{Name: name, Text: request.GetFiles()[name]})
	}
	domains, err := rules.Load(files, rules.Options{AccountKey: m.rules.AccountKey, MergeDomains: request.GetMergeDomains(), Keys: m.store})
	if err != nil {
		return nil, tiers.Fail(tiers.ErrInvalid, "%v", err)
	}

	response := &adminv1.ApplyRulesResponse{}
	updates := make([]stored.Update, len(domains))
	for i, domain := range domains {
		if err := m.refuseOtherSource(domain.Name); err != nil {
			return nil, err
		}
		if updates[i], err = stored.Prepare(domain); err != nil {
			return nil, err
		}
		for _, warning := range slices.Concat(domain.Warnings, domain.Unreachable(m.rules.AccountKey)) {
			response.Warnings = append(response.Warnings, warning.String())
		}
	}
	return response, m.writeRules(ctx, intent("rules.apply", request), func(tx *store.Tx) error {
		changes, err := stored.Apply(tx, updates, request.GetPrune())
		response.Domains = adminmsg.Each(changes, rulesChange)
		return err
	})
}

func (m *methods) DeleteRules(ctx context.Context, request *adminv1.DeleteRulesRequest) (*adminv1.DeleteRulesResponse, error) {
	response := &adminv1.DeleteRulesResponse{}
	return response, m.writeRules(ctx, intent("rules.delete", request), func(tx *store.Tx) error {
		deleted, err := stored.Delete(tx, request.GetDomain())
		if err != nil {
			return cmp.Or(m.refuseOtherSource(request.GetDomain()), err)
		}
		response.Change = rulesChange(deleted)
		return nil
	})
}

func rulesChange(c *stored.Change) *adminv1.RulesChange {
	return &adminv1.RulesChange{Domain: c.Domain, Action: c.Action, Rules: int32(c.Rules), Changes: c.Lines}
}

// writeRules returns once this replica enforces the change.
func (m *methods) writeRules(ctx context.Context, intent store.Intent, build func(*store.Tx) error) error {
	_, err := m.store.Write(ctx, intent, build)
	m.rules.Etcd.Refresh()
	return err
}

func (m *methods) refuseOtherSource(name string) error {
	if domain := m.rules.Registry.Domain([]byte(name)); domain != nil && domain.Source != rules.Etcd {
		return tiers.Fail(tiers.ErrRefused, "domain %q comes from %s (%s), and a domain has one source; change it there", name, domain.Source, domain.Config.At)
	}
	return nil
}

func (m *methods) ListRuleDomains(context.Context, *adminv1.ListRuleDomainsRequest) (*adminv1.ListRuleDomainsResponse, error) {
	response := &adminv1.ListRuleDomainsResponse{}
	for _, domain := range m.rules.Registry.Domains() {
		response.Domains = append(response.Domains, adminmsg.RuleDomain(domain))
	}
	for _, status := range m.rules.Registry.Status() {
		response.Sources = append(response.Sources, adminmsg.RuleSource(status))
	}
	return response, nil
}

func (m *methods) ListRules(ctx context.Context, request *adminv1.ListRulesRequest) (*adminv1.ListRulesResponse, error) {
	response, err := m.pageOfRules(request)
	m.throttling.AddTraffic(ctx, response.GetRules()...)
	return response, err
}

func (m *methods) pageOfRules(request *adminv1.ListRulesRequest) (*adminv1.ListRulesResponse, error) {
	page, err := adminmsg.NewPage(request.GetPageSize(), request.GetPageToken())
	if err != nil {
		return nil, err
	}
	domains := m.rules.Registry.Domains()
	if request.GetDomain() != "" {
		domain, err := m.ruleDomain(request.GetDomain())
		if err != nil {
			return nil, err
		}
		domains = []*rules.Domain{domain}
	}

	response, search := &adminv1.ListRulesResponse{}, request.GetSearch()
	for _, domain := range domains {
		holding := domain.RulesHolding(search)
		for i, rule := range domain.Rules {
			listedBefore := cmp.Or(cmp.Compare(domain.Name, page.Start.Name), cmp.Compare(i, page.Start.Index)) < 0
			wanted := holding[rule] || adminmsg.Matches(search, rule.ID, rule.Name)
			if listedBefore || !wanted || (request.GetId() != "" && rule.ID != request.GetId()) {
				continue
			}
			if page.Full() {
				response.NextPageToken = adminmsg.Cursor{Name: domain.Name, Index: i}.Token()
				return response, nil
			}
			adminmsg.AddToPage(page, &response.Rules, adminmsg.Rule(domain, rule))
		}
	}
	return response, nil
}

func (m *methods) GetRules(_ context.Context, request *adminv1.GetRulesRequest) (*adminv1.GetRulesResponse, error) {
	domain, err := m.ruleDomain(request.GetDomain())
	if err != nil {
		return nil, err
	}
	text, err := domain.Config.YAML()
	return &adminv1.GetRulesResponse{Domain: adminmsg.RuleDomain(domain), Yaml: string(text)}, err
}

func (m *methods) ruleDomain(name string) (*rules.Domain, error) {
	if domain := m.rules.Registry.Domain([]byte(name)); domain != nil {
		return domain, nil
	}
	return nil, tiers.Fail(tiers.ErrNotFound, "there are no rules for domain %.80q", name)
}
