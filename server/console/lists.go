package console

import (
	"net/http"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/console/forms"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/rules"
)

const (
	listRows         = 50
	unregisteredRows = 20
)

type accountsPage struct {
	*adminv1.ListAccountsResponse
	// Exact is the account whose id is the very text searched for, registered or not.
	Exact *adminv1.AccountView
	// Unregistered are the ids that match, and have made requests this month.
	Unregistered *adminv1.TopUsageResponse
	Pager        pager
	// UnknownSecret is set if the text looks like a key or a token, and found nothing.
	UnknownSecret bool
}

func showAccounts(v *visit) error {
	search := v.value("q")
	found, err := v.api.ListAccounts(v.ctx, &adminv1.ListAccountsRequest{Search: search, PageSize: listRows, PageToken: v.value("page")})
	if err != nil {
		return err
	}
	page := accountsPage{ListAccountsResponse: found, Pager: v.pager(found.NextPageToken, "q", search)}
	if search != "" && page.Pager.First == "" {
		request := &adminv1.TopUsageRequest{By: adminv1.Ranking_RANKING_MONTH, Count: unregisteredRows, Search: search, UnregisteredOnly: true}
		if page.Unregistered, err = v.api.TopUsage(v.ctx, request); err != nil {
			return err
		}
	}
	unregistered := len(page.Unregistered.GetAccounts())
	address, isAddress := rules.ParseAddress(search)
	switch {
	case len(found.Accounts) == 1 && found.Accounts[0].Account.Id == search && found.NextPageToken == "" && page.Pager.First == "" && unregistered == 0:
		return v.redirect(link("/account", "id", search))
	case len(found.Accounts)+unregistered > 0 && v.posted():
		return v.redirect(link("/accounts", "q", search))
	case len(found.Accounts)+unregistered == 0 && isAddress:
		return v.redirect(link("/rules", "search", address.String()))
	case len(found.Accounts)+unregistered == 0 && v.holdsSecret(search):
		v.r.Form.Del("q")
		page.UnknownSecret = true
		return v.render(http.StatusNotFound, "accounts", "Accounts", page)
	}
	if tiers.CheckAccountID(search) == nil {
		exact, err := v.api.GetAccount(v.ctx, &adminv1.GetAccountRequest{Account: search})
		if err != nil {
			return err
		}
		page.Exact = exact.View
	}
	return v.render(http.StatusOK, "accounts", "Accounts", page)
}

type contractsPage struct {
	Filters   []forms.Field
	Filtered  bool
	Contracts []*adminv1.ListedContract
	Pager     pager
}

func showContracts(v *visit) error {
	const daySeconds = 24 * 60 * 60
	search, show := v.value("search"), v.value("show")
	page := contractsPage{Filtered: search != "" || show != "", Filters: []forms.Field{
		{Name: "search", Label: "Account or note", Kind: "text", Value: search},
		{Name: "show", Label: "Show", Kind: "select", Value: show, Options: []forms.Option{
			{Value: "", Label: "All that have not ended"},
			{Value: "30", Label: "To renew within 30 days"},
			{Value: "90", Label: "To renew within 90 days"},
			{Value: "ended", Label: "Ended ones too"},
		}},
	}}
	found, err := v.api.ListContracts(v.ctx, &adminv1.ListContractsRequest{
		Search: search, EndingWithinSeconds: map[string]int64{"30": 30, "90": 90}[show] * daySeconds, IncludeEnded: show == "ended",
		PageSize: listRows, PageToken: v.value("page"),
	})
	if err != nil {
		return err
	}
	filters := []string{"search", search, "show", show}
	if v.posted() && (len(found.Contracts) > 0 || search == "") {
		return v.redirect(link("/contracts", filters...))
	}
	page.Contracts, page.Pager = found.Contracts, v.pager(found.NextPageToken, filters...)
	return v.render(http.StatusOK, "contracts", "Contracts", page)
}
