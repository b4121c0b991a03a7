package console

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/console/forms"
	"example.com/rlsd/server/console/view"
)

const (
	livePath      = "/account/live"
	recentChanges = 8
	// etcdPatience keeps a page useful while etcd, which holds the audit trail and the history, is away.
	etcdPatience = 2 * time.Second
)

// liveAccount is the part of an account's page that refreshes itself.
type liveAccount struct {
	*adminv1.AccountView
	Zone *time.Location
	// Usage is nil if the account's owner did not answer.
	Usage    *view.Usage
	Timeline view.Timeline
	CanEdit  bool
	// Done confirms the change that led here, until the account is changed again.
	Done string
	// FoundKey is the key that a search led here by.
	FoundKey *adminv1.Key
}

// fromEtcd is a card's content, or why it cannot be read now.
type fromEtcd[T any] struct {
	Content T
	Error   string
}

// read fills in the card, and gives up after etcdPatience.
func (card *fromEtcd[T]) read(ctx context.Context, read func(context.Context) (T, error)) {
	ctx, cancel := context.WithTimeout(ctx, etcdPatience)
	defer cancel()
	var err error
	if card.Content, err = read(ctx); err != nil {
		_, card.Error = explain(err)
	}
}

type accountPage struct {
	Live        liveAccount
	LiveAddress string
	Choice      historyChoice
	History     fromEtcd[*view.History]
	Invoice     fromEtcd[[]*adminv1.InvoiceRow]
	Audit       fromEtcd[*adminv1.ListAuditResponse]
}

func (v *visit) liveAccount() (liveAccount, error) {
	found, err := v.api.GetAccount(v.ctx, &adminv1.GetAccountRequest{Account: v.value("id")})
	if err != nil {
		return liveAccount{}, err
	}
	live := liveAccount{
		AccountView: found.View, Zone: view.Zone(found.View.TimeZone), Usage: view.NewUsage(found.Usage, v.now()),
		Timeline: view.NewTimeline(found.View), CanEdit: v.canEdit(),
	}
	if v.value("version") == strconv.FormatInt(live.Account.Version, 10) {
		live.Done = forms.DoneText(v.value("done"))
	}
	for _, key := range live.Account.Keys {
		if key.Id == v.value("key") {
			live.FoundKey = key
		}
	}
	return live, nil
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
	id := live.Account.Id
	page := accountPage{
		Live: live, Choice: v.historyChoice(live),
		LiveAddress: link(livePath, "id", id, "done", v.value("done"), "version", v.value("version"), "key", v.value("key")),
	}
	var reading sync.WaitGroup
	reading.Go(func() {
		page.History.read(v.ctx, func(ctx context.Context) (*view.History, error) { return v.history(ctx, page.Choice) })
	})
	reading.Go(func() {
		page.Invoice.read(v.ctx, func(ctx context.Context) ([]*adminv1.InvoiceRow, error) { return v.invoice(ctx, page.Choice) })
	})
	page.Audit.read(v.ctx, func(ctx context.Context) (*adminv1.ListAuditResponse, error) {
		return v.api.ListAudit(ctx, &adminv1.ListAuditRequest{Account: id, PageSize: recentChanges})
	})
	reading.Wait()
	return v.render(http.StatusOK, "account", id, page)
}
