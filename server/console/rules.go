package console

import (
	"net/http"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/console/forms"
	"example.com/rlsd/tiers/rules"
)

type rulesPage struct {
	*adminv1.ListRuleDomainsResponse
	Done, Domain, Search string
	// ForAddress says that Search is an IP address, whose usage each rule's page can show.
	ForAddress bool
	Rules      []*adminv1.Rule
	Pager      pager
}

func showRules(v *visit) (err error) {
	page := rulesPage{Done: forms.DoneText(v.value("done")), Domain: v.value("domain"), Search: v.value("search")}
	_, page.ForAddress = rules.ParseAddress(page.Search)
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

type rulePage struct {
	*adminv1.TopRuleUsageResponse
	Search string
}

// showRule never puts a search into a URL, even one that finds a caller, because a caller's values may
// be secrets.
func showRule(v *visit) error {
	// A path may end in a space, so the values are taken as they came.
	request := &adminv1.TopRuleUsageRequest{Domain: v.r.Form.Get("domain"), Rule: v.r.Form.Get("id"), Search: v.value("search"), Count: listRows}
	top, err := v.api.TopRuleUsage(v.ctx, request)
	if err != nil {
		return err
	}
	return v.render(http.StatusOK, "rule", "Rule", rulePage{top, request.Search})
}
