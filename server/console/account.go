package console

import (
	"context"
	"net/http"
	"time"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

const (
	recentChanges = 8
	// auditPatience keeps an account's page useful while etcd, which holds the trail, is away.
	auditPatience = time.Second
)

// standing is the part of an account's page that refreshes itself.
type standing struct {
	*adminv1.AccountView
	// Usage is nil if the account's owner did not answer.
	Usage *usage
}

type accountPage struct {
	standing
	Done       string
	Timeline   timeline
	Audit      *adminv1.ListAuditResponse
	AuditError string
}

func (v *visit) standing() (standing, error) {
	found, err := v.api.GetAccount(v.ctx, &adminv1.GetAccountRequest{Account: v.value("id")})
	if err != nil {
		return standing{}, err
	}
	return standing{found.View, newUsage(found.Usage)}, nil
}

func showLiveAccount(v *visit) error {
	now, err := v.standing()
	if err != nil {
		return err
	}
	return v.execute(http.StatusOK, "account", "standing", now)
}

func showAccount(v *visit) error {
	now, err := v.standing()
	if err != nil {
		return err
	}
	page := accountPage{standing: now, Timeline: newTimeline(now.AccountView)}
	for _, form := range forms() {
		if form.Name == v.value("done") {
			page.Done = form.done
		}
	}
	if page.Audit, err = v.recentChanges(now.Account.Id); err != nil {
		_, page.AuditError = explain(err)
	}
	return v.render(http.StatusOK, "account", now.Account.Id, page)
}

func (v *visit) recentChanges(account string) (*adminv1.ListAuditResponse, error) {
	ctx, cancel := context.WithTimeout(v.ctx, auditPatience)
	defer cancel()
	return v.api.ListAudit(ctx, &adminv1.ListAuditRequest{Account: account, PageSize: recentChanges})
}
