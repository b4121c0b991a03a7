package admin

import (
	"cmp"
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

// maxRevokedShown bounds the revoked keys in an account's view. ListKeys has more.
const maxRevokedShown = 100

// GetAccount leaves out the usage if the account's owner does not answer, and still gives the rest.
func (m *methods) GetAccount(ctx context.Context, request *adminv1.GetAccountRequest) (*adminv1.GetAccountResponse, error) {
	var check tiers.Checker
	calendar := m.store.Grant(request.Account, m.now()).Calendar
	second := cmp.Or(adminmsg.ReadStart(&check, calendar, "at", request.At, request.AtDate), m.now().Unix())
	view, err := m.accountView(request.Account, second)
	if err := cmp.Or(err, check.Err()); err != nil {
		return nil, err
	}
	response := &adminv1.GetAccountResponse{View: view}
	if m.cluster != nil {
		response.Usage, _ = m.usage(ctx, request.Account)
	}
	return response, nil
}

func (m *methods) accountView(id string, second int64) (*adminv1.AccountView, error) {
	state := m.store.State()
	if err := state.CheckAccount(id); err != nil {
		return nil, err
	}
	account, version := state.Account(id)
	return m.withStored(state, version, adminmsg.View(state.Catalog, id, account, second)), nil
}

// withStored adds to a view what the account's record does not hold.
func (m *methods) withStored(state *store.State, version int64, view *adminv1.AccountView) *adminv1.AccountView {
	view.Account.Version = version
	if view.Registered {
		view.Account.Keys = m.listedKeys(state, view.Account.Id, view.Account.Keys, maxRevokedShown)
	}
	return view
}

func (m *methods) ListAccounts(_ context.Context, request *adminv1.ListAccountsRequest) (*adminv1.ListAccountsResponse, error) {
	page, err := adminmsg.NewPage(request.PageSize, request.PageToken)
	if err != nil {
		return nil, err
	}
	state, now := m.store.State(), m.now().Unix()
	response := &adminv1.ListAccountsResponse{RegisteredAccounts: int64(state.AccountCount())}
	for account := range state.Accounts(page.Start.Name, request.Search) {
		if page.Full() {
			response.NextPageToken = adminmsg.Cursor{Name: account.Name}.Token()
			break
		}
		adminmsg.AddToPage(page, &response.Accounts, m.withStored(state, account.Version, adminmsg.Summary(state.Catalog, account.Name, account.Value, now)))
	}
	return response, nil
}

func (m *methods) SetAccount(ctx context.Context, request *adminv1.SetAccountRequest) (*adminv1.SetAccountResponse, error) {
	if request.BillingDate == nil && request.TimeZone == nil {
		return nil, tiers.Invalid("billing_date", "there is nothing to set: give a billing date, a time zone or both")
	}
	write := changing("account.set", request)
	write.creates = request.GetBillingDate() != "" || request.GetTimeZone() != ""
	change, err := m.changeAccount(ctx, write, func(edit *tiers.Edit) error { return edit.SetBilling(request.BillingDate, request.TimeZone) })
	return &adminv1.SetAccountResponse{Change: change}, err
}

func (m *methods) SetAccountShadow(ctx context.Context, request *adminv1.SetAccountShadowRequest) (*adminv1.SetAccountShadowResponse, error) {
	if request.Shadow == nil {
		return nil, missingSwitch("shadow")
	}
	write := changing("account.shadow", request)
	write.creates = request.GetShadow()
	change, err := m.changeAccount(ctx, write, func(edit *tiers.Edit) error {
		edit.Account.Shadow = request.GetShadow()
		return nil
	})
	return &adminv1.SetAccountShadowResponse{Change: change}, err
}

// SetAccountSuspended registers an account that it suspends, so that an id which
// only the gateway knows can be shut out too.
func (m *methods) SetAccountSuspended(ctx context.Context, request *adminv1.SetAccountSuspendedRequest) (*adminv1.SetAccountSuspendedResponse, error) {
	write := changing("account.resume", request)
	switch {
	case request.Suspended == nil:
		return nil, missingSwitch("suspended")
	case request.GetSuspended():
		write.Action, write.Urgent, write.creates = "account.suspend", true, true
	case request.From != nil || request.FromDate != "":
		return nil, tiers.Invalid("from", "only a suspension can be scheduled: resume the account when the time comes")
	}
	change, err := m.changeAccount(ctx, write, func(edit *tiers.Edit) error {
		if request.GetSuspended() {
			edit.Suspend(adminmsg.ReadStart(&edit.Check, edit.Calendar(), "from", request.From, request.FromDate), request.Reason)
		} else {
			edit.Resume()
		}
		return nil
	})
	return &adminv1.SetAccountSuspendedResponse{Change: change}, err
}

func (m *methods) DeleteAccount(ctx context.Context, request *adminv1.DeleteAccountRequest) (*adminv1.DeleteAccountResponse, error) {
	id, response := request.Account, &adminv1.DeleteAccountResponse{}
	if err := tiers.CheckAccountID(id); err != nil {
		return nil, err
	}
	_, err := m.store.Write(ctx, intent("account.delete", request), func(tx *store.Tx) error {
		before, version := tx.Account(id)
		if before == nil && tx.CheckAccount(id) == nil {
			return unregistered(id)
		}
		response.Change = m.describeChange(tx, id, version, before, nil)
		response.Change.Changed = true
		tx.PutAccount(id, nil)
		return tiers.CheckVersion("account", id, request.ExpectedVersion, version)
	})
	return response, err
}

// missingSwitch refuses a request that leaves out its switch, which must not be taken for false.
func missingSwitch(field string) error {
	return tiers.Invalid(field, "the field is missing: give true or false")
}

func unregistered(id string) error {
	return tiers.Fail(tiers.ErrNotFound, "account %q is not registered; check its spelling and case", id)
}

// registered finds an account that must exist.
func registered(state *store.State, id string) (*tiersv1.Account, error) {
	if err := state.CheckAccount(id); err != nil {
		return nil, err
	}
	account, _ := state.Account(id)
	if account == nil {
		return nil, unregistered(id)
	}
	return account, nil
}

// accountWrite says how one account is to be changed.
type accountWrite struct {
	store.Intent
	id        string
	requestID string
	expected  *int64
	// creates says that an unregistered account is registered, not refused.
	creates bool
}

// accountRequest is what every request to change an account has.
type accountRequest interface {
	writeRequest
	proto.Message
	GetAccount() string
	GetExpectedVersion() int64
}

// changing is the write for a request about an account that must be registered.
func changing(action string, request accountRequest) accountWrite {
	write := accountWrite{Intent: intent(action, request), id: request.GetAccount()}
	// The getter alone cannot tell no version from version 0, which means that the account must be new.
	if message := request.ProtoReflect(); message.Has(message.Descriptor().Fields().ByName("expected_version")) {
		write.expected = new(request.GetExpectedVersion())
	}
	if resendable, ok := request.(interface{ GetRequestId() string }); ok {
		write.requestID = resendable.GetRequestId()
	}
	return write
}

// creating is changing for a request that registers its account if that is new.
func creating(action string, request accountRequest) accountWrite {
	write := changing(action, request)
	write.creates = true
	return write
}

// changeAccount lets apply change a copy of the account, more than once if
// another writer comes between, and says what that did.
func (m *methods) changeAccount(ctx context.Context, w accountWrite, apply func(*tiers.Edit) error) (*adminv1.AccountChange, error) {
	if err := tiers.CheckAccountID(w.id); err != nil {
		return nil, err
	}
	var change *adminv1.AccountChange
	revision, err := m.store.Write(ctx, w.Intent, func(tx *store.Tx) error {
		if err := tx.CheckAccount(w.id); err != nil {
			return err
		}
		before, version := tx.Account(w.id)
		if before == nil && !w.creates {
			return unregistered(w.id)
		}
		edit := tx.Edit(w.id)
		edit.RequestID = w.requestID
		// The version is checked after the edit, and not for a request that was sent before. Its first
		// sending has changed the version, so the check would fail.
		switch err := apply(edit); {
		case errors.Is(err, tiers.ErrResent):
		case errors.Is(err, tiers.ErrExists):
			return err
		default:
			if err := cmp.Or(tiers.CheckVersion("account", w.id, w.expected, version), err); err != nil {
				return err
			}
		}
		change = m.describeChange(tx, w.id, version, before, edit.Account)
		change.Notices = append(change.Notices, adminmsg.Notices(m.newMeterNotices(tx.State, tiers.MetersOf(edit.Account)))...)
		tx.PutAccount(w.id, edit.Account)
		edit.Check.LivePlans(before, edit.Account, tx.Catalog, tx.Now)
		return edit.Check.Err()
	})
	if err != nil {
		return nil, err
	}
	if revision != 0 {
		change.After.Account.Version = revision
	}
	return change, nil
}

// newMeterNotices warns of the meters that nothing named before, since a misspelt one limits nothing.
func (m *methods) newMeterNotices(state *store.State, meters []string) (notices []tiers.Notice) {
	for _, meter := range meters {
		if !state.KnownMeter(meter) && !m.rules.Registry.NamesMeter(meter) {
			notices = append(notices, tiers.NewNameNotice("meter", meter))
		}
	}
	return notices
}

func (m *methods) describeChange(tx *store.Tx, id string, version int64, before, after *tiersv1.Account) *adminv1.AccountChange {
	change := &adminv1.AccountChange{
		Before:  m.withStored(tx.State, version, adminmsg.View(tx.Catalog, id, before, tx.Now)),
		After:   m.withStored(tx.State, version, adminmsg.View(tx.Catalog, id, after, tx.Now)),
		Created: before == nil && after != nil,
		Changed: !proto.Equal(before, after),
		Notices: adminmsg.Notices(tx.Notices(before, after, tx.Now)),
	}
	if after == nil {
		change.After.Account.Version = 0
	}
	return change
}
