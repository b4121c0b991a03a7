package console

import (
	"net/http"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/tiers"
)

const (
	listRows         = 50
	unregisteredRows = 20
)

// pager holds the addresses of a listing's first and next pages, where they are not this one.
type pager struct{ First, Next string }

func (v *visit) pager(nextToken string, filters ...string) (p pager) {
	if v.value("page") != "" {
		p.First = link(v.r.URL.Path, filters...)
	}
	if nextToken != "" {
		p.Next = link(v.r.URL.Path, append(filters, "page", nextToken)...)
	}
	return p
}

type accountsPage struct {
	*adminv1.ListAccountsResponse
	// Exact is the account whose id is the very text searched for, registered or not.
	Exact *adminv1.AccountView
	// Unregistered are the ids that match, and have made requests this month.
	Unregistered *adminv1.TopUsageResponse
	Pager        pager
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
	if len(found.Accounts) == 1 && found.Accounts[0].Account.Id == search && page.Pager == (pager{}) && len(page.Unregistered.GetAccounts()) == 0 {
		return v.redirect(link("/account", "id", search))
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
	Contracts []*adminv1.ListedContract
	Pager     pager
}

func showContracts(v *visit) error {
	found, err := v.api.ListContracts(v.ctx, &adminv1.ListContractsRequest{PageSize: listRows, PageToken: v.value("page")})
	if err != nil {
		return err
	}
	return v.render(http.StatusOK, "contracts", "Contracts", contractsPage{found.Contracts, v.pager(found.NextPageToken)})
}
