package console

import (
	"net/http"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

type rulesPage struct {
	*adminv1.ListRuleDomainsResponse
	Domain, Search string
	Rules          []*adminv1.Rule
	Pager          pager
}

func showRules(v *visit) (err error) {
	page := rulesPage{Domain: v.value("domain"), Search: v.value("search")}
	if page.ListRuleDomainsResponse, err = v.api.ListRuleDomains(v.ctx, &adminv1.ListRuleDomainsRequest{}); err != nil {
		return err
	}
	found, err := v.api.ListRules(v.ctx, &adminv1.ListRulesRequest{Domain: page.Domain, Search: page.Search, PageSize: listRows, PageToken: v.value("page")})
	if err != nil {
		return err
	}
	filters := []string{"domain", page.Domain, "search", page.Search}
	if v.posted() && (len(found.Rules) > 0 || page.Search == "") {
		return v.redirect(link("/rules", filters...))
	}
	page.Rules, page.Pager = found.Rules, v.pager(found.NextPageToken, filters...)
	return v.render(http.StatusOK, "rules", "Rules", page)
}

func showRule(v *visit) error {
	// A path may end in a space, so the values are taken as they came.
	top, err := v.api.TopRuleUsage(v.ctx, &adminv1.TopRuleUsageRequest{Domain: v.r.Form.Get("domain"), Rule: v.r.Form.Get("id"), Count: listRows})
	if err != nil {
		return err
	}
	return v.render(http.StatusOK, "rule", "Rule", top)
}
