package console

import (
	"context"
	"net/http"
	"sync"
	"time"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/console/forms"
	"example.com/rlsd/server/console/view"
)

const (
	recentChanges = 8
	// etcdPatience keeps a page useful while etcd, which holds the audit trail and the history, is away.
	etcdPatience = 2 * time.Second
)

// liveAccount is the part of an account's page that refreshes itself.
type liveAccount struct {
	*adminv1.AccountView
	// Usage is nil if the account's owner did not answer.
	Usage    *view.Usage
	Timeline view.Timeline
	CanEdit  bool
}

type accountPage struct {
	Live liveAccount
	Done string
	// FoundKey is the key that a search led here by.
	FoundKey     *adminv1.Key
	History      *history
	HistoryError string
	Audit        *adminv1.ListAuditResponse
	AuditError   string
}

func (v *visit) liveAccount() (liveAccount, error) {
	found, err := v.api.GetAccount(v.ctx, &adminv1.GetAccountRequest{Account: v.value("id")})
	if err != nil {
		return liveAccount{}, err
	}
	return liveAccount{found.View, view.NewUsage(found.Usage), view.NewTimeline(found.View), v.canEdit()}, nil
}

func showLiveAccount(v *visit) error {
	live, err := v.liveAccount()
	if err != nil {
		return err
	}
	return v.execute(http.StatusOK, "account", "live", live)
}

func showAccount(v *visit) error {
	live, err := v.liveAccount()
	if err != nil {
		return err
	}
	page, id := accountPage{Live: live}, live.Account.Id
	for _, form := range forms.All() {
		if form.Name == v.value("done") {
			page.Done = form.Done
		}
	}
	for _, key := range live.Account.Keys {
		if key.Id == v.value("key") {
			page.FoundKey = key
		}
	}

	ctx, cancel := context.WithTimeout(v.ctx, etcdPatience)
	defer cancel()
	var reading sync.WaitGroup
	reading.Go(func() {
		var err error
		if page.History, err = v.history(ctx, id); err != nil {
			_, page.HistoryError = explain(err)
		}
	})
	if page.Audit, err = v.recentChanges(id); err != nil {
		_, page.AuditError = explain(err)
	}
	reading.Wait()
	return v.render(http.StatusOK, "account", id, page)
}

func (v *visit) recentChanges(account string) (*adminv1.ListAuditResponse, error) {
	ctx, cancel := context.WithTimeout(v.ctx, etcdPatience)
	defer cancel()
	return v.api.ListAudit(ctx, &adminv1.ListAuditRequest{Account: account, PageSize: recentChanges})
}
