package store_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/gen/rlsd/admin/v1/adminv1connect"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin"
	"example.com/rlsd/server/admin/adminmsg"
	. "example.com/rlsd/test/admintest"
	"example.com/rlsd/test/etcdtest"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

func TestPlansAndSubscriptions(t *testing.T) {
	f := Start(t)
	for _, nobody := range []string{"", "nobody"} {
		require.Equal(t, tiers.Grant{Limits: quota.RequestLimits(10, 600, 7200), Until: tiers.Never, Plan: "launch"}, f.Grant(nobody, f.Now()))
	}
	require.True(t, f.PutOn("acme", "listings", "launch").Created)
	require.False(t, f.PutOn("acme", "Social", "Growth").Created)
	require.False(t, f.PutOn("acme", "social", "growth").Changed)
	require.Equal(t, tiers.Grant{Limits: quota.RequestLimits(50, 3000, 36000), Until: tiers.Never, Plan: "growth", Registered: true}, f.Grant("acme", f.Now()))
	require.EqualValues(t, 10, f.PerMinute("Acme"))

	Must(f.SetPlan(f.Ctx, &adminv1.SetPlanRequest{Name: "growth", Limits: Limits(70)}))
	require.EqualValues(t, 70, f.PerMinute("acme"))
	require.EqualValues(t, 70, f.Replica().PerMinute("acme"), "a start must not overwrite an edited plan")

	Must(f.Subscribe(f.Ctx, &adminv1.SubscribeRequest{Account: "acme", Product: "social", Plan: "enterprise", From: f.In(Day)}))
	require.EqualValues(t, 70, f.PerMinute("acme"), "a scheduled change keeps the present plan")
	require.True(t, f.Show("acme").NextChange.EnterpriseWithoutContract)
	RequireSame(t, f.In(Day), f.Show("acme").NextChange.At)

	Must(f.Unsubscribe(f.Ctx, &adminv1.UnsubscribeRequest{Account: "acme", Product: "social"}))
	Must(f.Subscribe(f.Ctx, &adminv1.SubscribeRequest{Account: "acme", Product: "social", Plan: "growth", Trial: true, Until: f.In(Day)}))
	require.True(t, f.Show("acme").InForce.Subscription.GetTrial())
	f.Advance(Day)
	require.EqualValues(t, 10, f.PerMinute("acme"))

	Must(f.DeleteAccount(f.Ctx, &adminv1.DeleteAccountRequest{Account: "acme"}))
	require.Equal(t, adminv1.Source_SOURCE_DEFAULT, f.Show("acme").InForce.Source)
	require.Zero(t, f.Accounts())
}

func TestContractLife(t *testing.T) {
	f := Start(t)
	f.PutOn("acme", "listings", "growth")
	long := f.Sign("acme", 500, f.In(-Day), f.In(20*Day))
	f.Sign("acme", 5, nil, f.In(time.Hour))
	future := f.Sign("acme", 900, f.In(2*Day), nil)
	require.EqualValues(t, 5, f.PerMinute("acme"), "the last to start wins, even when lower")
	require.Equal(t, []float64{1, 1}, f.Gauges("rlsd_contracts_ending"), "the long one has a successor")

	states := adminmsg.Each(Must(f.ListContracts(f.Ctx, &adminv1.ListContractsRequest{Account: "acme"})).Contracts, (*adminv1.ListedContract).GetState)
	require.Equal(t, "[CONTRACT_STATE_IN_FORCE CONTRACT_STATE_OVERRIDDEN CONTRACT_STATE_SCHEDULED]", fmt.Sprint(states))
	require.Equal(t, future, Must(f.GetAccount(f.Ctx, &adminv1.GetAccountRequest{Account: "acme", At: f.In(3 * Day)})).View.InForce.Contract.Id)

	f.Advance(time.Hour - time.Second)
	require.EqualValues(t, 5, f.PerMinute("acme"))
	f.Advance(time.Second)
	require.EqualValues(t, 500, f.PerMinute("acme"))

	Must(f.EditContract(f.Ctx, &adminv1.EditContractRequest{Account: "acme", Id: long, ClearUntil: true, Limits: &adminv1.Limits{PerHour: Must(adminmsg.ParseAmount("7"))}}))
	require.Equal(t, quota.RequestLimits(500, 7, 0)[:2], f.Grant("acme", f.Now()).Limits)
	require.Equal(t, []float64{0, 0}, f.Gauges("rlsd_contracts_ending"))

	for _, id := range []string{long, future, f.Sign("acme", 1, nil, nil)} {
		Must(f.EndContract(f.Ctx, &adminv1.EndContractRequest{Account: "acme", Id: id}))
	}
	require.EqualValues(t, 50, f.PerMinute("acme"))
	require.Nil(t, f.Show("acme").NextChange)
	require.Empty(t, Must(f.ListContracts(f.Ctx, &adminv1.ListContractsRequest{})).Contracts)
	require.Len(t, Must(f.ListContracts(f.Ctx, &adminv1.ListContractsRequest{IncludeEnded: true})).Contracts, 3)
}

func TestShadow(t *testing.T) {
	f := Start(t)
	shadowed := func() [2]bool { return [2]bool{f.Grant("acme", f.Now()).Shadow, f.Grant("other", f.Now()).Shadow} }
	Must(f.SetAccountShadow(f.Ctx, &adminv1.SetAccountShadowRequest{Account: "acme", Shadow: new(true)}))
	require.Equal(t, [2]bool{true, false}, shadowed())
	Must(f.SetServiceShadow(f.Ctx, &adminv1.SetServiceShadowRequest{Shadow: new(true)}))
	require.Equal(t, [2]bool{true, true}, shadowed())
	Must(f.SetServiceShadow(f.Ctx, &adminv1.SetServiceShadowRequest{Shadow: new(false)}))
	Must(f.SetAccountShadow(f.Ctx, &adminv1.SetAccountShadowRequest{Account: "acme", Shadow: new(false)}))
	require.Equal(t, [2]bool{false, false}, shadowed())
}

func TestKeysAndDayPasses(t *testing.T) {
	f := Start(t)
	owner := func(secret string) string {
		account, ok := f.Authenticate(secret, f.Now())
		require.Equal(t, ok, account != "")
		return account
	}
	kept := Must(f.CreateKey(f.Ctx, &adminv1.CreateKeyRequest{Account: "acme"}))
	revoked := Must(f.CreateKey(f.Ctx, &adminv1.CreateKeyRequest{Account: "acme"}))
	pass := Must(f.StartDayPass(f.Ctx, &adminv1.StartDayPassRequest{}))
	sold := Must(f.StartDayPass(f.Ctx, &adminv1.StartDayPassRequest{}))
	RequireSame(t, adminmsg.Limits(quota.RequestLimits(10, 100, 500)), pass.InForce.Limits)
	require.Equal(t, "acme", owner(revoked.Secret))
	Must(f.RevokeKey(f.Ctx, &adminv1.RevokeKeyRequest{Id: revoked.Key.Id}))
	f.PutOn(sold.Account, "social", "growth")
	for _, bad := range []string{revoked.Secret, "", kept.Key.Id, kept.Secret + "x", strings.Repeat("x", 10_000)} {
		require.Empty(t, owner(bad))
	}

	f.Advance(Day - time.Second)
	require.Equal(t, pass.Account, owner(pass.Secret))
	f.Advance(time.Second)
	require.Empty(t, owner(pass.Secret)+owner(sold.Secret))
	require.NoError(t, f.RemoveEndedPasses(f.Ctx))
	require.Equal(t, 2, f.Accounts())
	require.False(t, f.Show(pass.Account).Registered)
	require.EqualValues(t, 50, f.PerMinute(sold.Account))
	require.Equal(t, "acme", owner(kept.Secret))

	token := Must(f.CreateToken(f.Ctx, &adminv1.CreateTokenRequest{Name: "bo", Role: adminv1.Role_ROLE_VIEWER}))
	for _, kv := range Must(f.Etcd.Get(f.Ctx, "/", clientv3.WithPrefix())).Kvs {
		for _, secret := range []string{kept.Secret, pass.Secret, token.Secret} {
			require.NotContains(t, string(kv.Value)+f.Logged.String(), secret)
		}
	}
	require.NotContains(t, fmt.Sprint(f.Entries(&adminv1.ListAuditRequest{}), f.Show("acme")), "sha256")

	Must(f.DeleteAccount(f.Ctx, &adminv1.DeleteAccountRequest{Account: "acme"}))
	require.Empty(t, owner(kept.Secret))
}

func TestDecisionsDoNotAllocate(t *testing.T) {
	f := StartOn(t, etcdtest.Start(t))
	f.PutOn("acme", "listings", "growth")
	f.Sign("acme", 7, nil, f.In(Day))
	Must(f.AddContract(f.Ctx, &adminv1.AddContractRequest{Account: "acme", Limits: Limits(9), Boost: true, Until: f.In(time.Hour)}))
	secret := Must(f.CreateKey(f.Ctx, &adminv1.CreateKeyRequest{Account: "acme"})).Secret
	var sum int64
	var key tiers.KeyGrant
	var grant tiers.Grant
	perMinute := func(account string, now time.Time) int64 {
		f.ReadGrant(&grant, account, now)
		return grant.Limits.Amount(quota.Requests, quota.Minute)
	}
	// The average is rounded down, which hides what etcd allocates meanwhile.
	require.Zero(t, testing.AllocsPerRun(100_000, func() {
		f.ReadKey(&key, secret, Epoch())
		f.KeyName("not one of our keys")
		sum = perMinute(key.Account, Epoch()) + perMinute(key.Account, Epoch().Add(Day)) + perMinute("nobody", Epoch())
	}))
	require.EqualValues(t, 9+50+10, sum)
}

func TestListings(t *testing.T) {
	f := Start(t)
	var rows []*adminv1.Account
	for i := range 25 {
		contract := &adminv1.Contract{Limits: Limits(1), Until: f.In(time.Duration(1+i%5) * Day)}
		earlier := &adminv1.Contract{Limits: Limits(2), From: f.In(-Day), Until: contract.Until}
		rows = append(rows, &adminv1.Account{Id: fmt.Sprintf("Shop-%02d", i), Contracts: []*adminv1.Contract{earlier, contract}})
	}
	require.Empty(t, f.ImportAccounts(rows...).Problems)

	var ids []string
	for request := (&adminv1.ListAccountsRequest{Search: "sHOP-1", PageSize: 3}); ; {
		page := Must(f.ListAccounts(f.Ctx, request))
		ids = append(ids, adminmsg.Each(page.Accounts, func(v *adminv1.AccountView) string { return v.Account.Id })...)
		request.PageToken = page.NextPageToken
		if request.PageToken == "" {
			break
		}
	}
	require.Equal(t, adminmsg.Each(rows[10:20], (*adminv1.Account).GetId), ids)

	seen, lastEnd := map[string]int{}, int64(0)
	for request := (&adminv1.ListContractsRequest{EndingWithinSeconds: 2 * 86400, PageSize: 3}); ; {
		page := Must(f.ListContracts(f.Ctx, request))
		for _, listed := range page.Contracts {
			seen[listed.Contract.Id]++
			require.Equal(t, 1, seen[listed.Contract.Id])
			require.GreaterOrEqual(t, listed.Contract.Until.Seconds, lastEnd)
			lastEnd = listed.Contract.Until.Seconds
		}
		request.PageToken = page.NextPageToken
		if request.PageToken == "" {
			break
		}
	}
	require.Len(t, seen, 20)
	RequireFails(t, ErrOf(f.ListAccounts(f.Ctx, &adminv1.ListAccountsRequest{PageToken: "?"})), tiers.ErrInvalid, "page_token")
	RequireFails(t, ErrOf(f.ListAccounts(f.Ctx, &adminv1.ListAccountsRequest{PageSize: 1001})), tiers.ErrInvalid, "page_size")
}

func TestContractsThatNeverEndAreListedLast(t *testing.T) {
	f := Start(t)
	open := func(limit int64, from time.Duration) *adminv1.Contract {
		return &adminv1.Contract{Limits: Limits(limit), From: f.In(from)}
	}
	require.Empty(t, f.ImportAccounts(
		&adminv1.Account{Id: "a", Contracts: []*adminv1.Contract{open(3, Day), open(4, 2*Day), {Limits: Limits(2), Until: f.In(2 * Day)}}},
		&adminv1.Account{Id: "b", Contracts: []*adminv1.Contract{{Limits: Limits(1), Until: f.In(Day)}}},
		&adminv1.Account{Id: "c", Contracts: []*adminv1.Contract{open(5, Day)}},
	).Problems)
	for account, want := range map[string][]int64{"": {1, 2, 3, 4, 5}, "a": {2, 3, 4}, "b": {1}} {
		for size := range int32(5) {
			var listed []int64
			for request := (&adminv1.ListContractsRequest{Account: account, PageSize: size + 1}); ; {
				page := Must(f.ListContracts(f.Ctx, request))
				for _, c := range page.Contracts {
					listed = append(listed, int64(c.Contract.Limits.PerMinute.GetNumberValue()))
				}
				request.PageToken = page.NextPageToken
				if request.PageToken == "" {
					break
				}
			}
			require.Equal(t, want, listed, "account %q in pages of %d", account, size+1)
		}
	}
}

func TestReplicaShadowIsShownAndNotExported(t *testing.T) {
	f := Start(t)
	shadowed, api := runAnother(t, store.Config{Etcd: f.Etcd, Shadow: true})
	require.True(t, shadowed.Grant("acme", f.Now()).Shadow)
	require.True(t, Must(api.GetAccount(f.Ctx, &adminv1.GetAccountRequest{Account: "acme"})).View.InForce.Shadow)
	require.False(t, Must(api.Export(f.Ctx, &adminv1.ExportRequest{})).State.Settings.GetShadow())
}

func TestEndingContractsAndTrials(t *testing.T) {
	f := Start(t)
	f.PutOn("ending", "listings", "growth")
	ending := f.Sign("ending", 500, nil, f.In(7*Day))
	Must(f.AddContract(f.Ctx, &adminv1.AddContractRequest{Account: "ending", Limits: Limits(900), Boost: true, Until: f.In(Day)}))
	Must(f.RenewContract(f.Ctx, &adminv1.RenewContractRequest{Account: "renewed", Id: f.Sign("renewed", 500, nil, f.In(Day)), Until: f.In(99 * Day)}))
	trial := Must(f.Subscribe(f.Ctx, &adminv1.SubscribeRequest{Account: "trying", Plan: "growth", Trial: true, Until: f.In(3 * Day)})).Subscription

	now := f.Now().Unix()
	contracts := slices.Collect(f.State().EndingContracts(now, f.In(7*Day).Seconds))
	require.Len(t, contracts, 1)
	require.Equal(t, ending, contracts[0].Contract.Id)
	require.EqualValues(t, 50, contracts[0].Then.Limits.Amount(quota.Requests, quota.Minute))
	trials := slices.Collect(f.State().EndingTrials(now, f.In(3*Day).Seconds))
	require.Len(t, trials, 1)
	require.Equal(t, "trying "+trial.Id, trials[0].Account+" "+trials[0].Subscription.Id)
	require.Empty(t, slices.Collect(f.State().EndingTrials(f.In(3*Day).Seconds, tiers.Never)))

	view := f.Show("ending")
	require.Equal(t, quota.RequestLimits(900, 100_000, 0)[:2], f.Grant("ending", f.Now()).Limits)
	require.Equal(t, []string{"900", "500", "50"}, adminmsg.Each(view.Timeline, func(step *adminv1.InForce) string { return adminmsg.FormatAmount(step.Limits.PerMinute) }))
	RequireSame(t, view.Timeline[1].At, view.Timeline[0].Until)
}

func TestSearchFindsNotes(t *testing.T) {
	f := Start(t)
	Must(f.Subscribe(f.Ctx, &adminv1.SubscribeRequest{Account: "a", Plan: "growth", Note: "Bestellung MÜLLER"}))
	Must(f.CreateKey(f.Ctx, &adminv1.CreateKeyRequest{Account: "b", Note: "for müller's staging"}))
	f.PutOn("Müller GmbH", "listings", "growth")
	found := func(text string) []string {
		return adminmsg.Each(Must(f.ListAccounts(f.Ctx, &adminv1.ListAccountsRequest{Search: text})).Accounts, func(v *adminv1.AccountView) string { return v.Account.Id })
	}
	require.Equal(t, []string{"Müller GmbH", "a", "b"}, found("müller"))
	require.Empty(t, found("growth"), "a plan's name is in the record, but is no note")
}

func TestADeletedBuiltInPlanStaysDeleted(t *testing.T) {
	f := Start(t)
	f.PutOn("acme", "listings", "growth")
	f.Advance(Day)
	launch := Must(f.Subscribe(f.Ctx, &adminv1.SubscribeRequest{Account: "acme", Plan: "launch"})).Subscription
	Must(f.DeletePlan(f.Ctx, &adminv1.DeletePlanRequest{Name: "growth"}))
	require.Nil(t, f.Replica().State().Plans["growth"])
	_, err := f.EditSubscription(f.Ctx, &adminv1.EditSubscriptionRequest{Account: "acme", Id: launch.Id, From: f.In(Day)})
	RequireFails(t, err, tiers.ErrInvalid, `unknown plan "growth"`)
	require.Empty(t, Must(f.Import(f.Ctx, &adminv1.ImportRequest{State: f.Exported()})).Problems, "history may name a deleted plan")
}

func TestLoweringAPlanSaysWhomItAffects(t *testing.T) {
	f := Start(t)
	f.PutOn("acme", "listings", "growth")
	f.PutOn("signed", "listings", "growth")
	f.Sign("signed", 500, nil, nil)
	notices := Must(f.SetPlan(f.Ctx, &adminv1.SetPlanRequest{Name: "growth", Limits: Limits(40), DryRun: true})).Notices
	require.Len(t, notices, 1)
	require.Equal(t, `This lowers the limits of 1 registered account(s) now or later, such as "acme": 50 to 40 a minute.`, notices[0].Message)
	require.Empty(t, Must(f.SetPlan(f.Ctx, &adminv1.SetPlanRequest{Name: "growth", Limits: Limits(60)})).Notices)
}

func TestOnlyUrgentWritesPassAFullEtcd(t *testing.T) {
	f := Start(t)
	key := Must(f.CreateKey(f.Ctx, &adminv1.CreateKeyRequest{Account: "acme"}))
	Must(f.CreateToken(f.Ctx, &adminv1.CreateTokenRequest{Name: "bo", Role: adminv1.Role_ROLE_EDITOR}))
	_, api := runAnother(t, store.Config{Etcd: f.Etcd, Now: f.Now, CheckWrite: func(_ context.Context, urgent bool) error {
		if urgent {
			return nil
		}
		return tiers.ErrNoSpace
	}})
	require.ErrorIs(t, ErrOf(api.CreateKey(f.Ctx, &adminv1.CreateKeyRequest{Account: "acme"})), tiers.ErrNoSpace)
	Must(api.RevokeKey(f.Ctx, &adminv1.RevokeKeyRequest{Id: key.Key.Id}))
	Must(api.RevokeToken(f.Ctx, &adminv1.RevokeTokenRequest{Name: "bo"}))
	Must(api.SetAccountSuspended(f.Ctx, &adminv1.SetAccountSuspendedRequest{Account: "acme", Suspended: new(true)}))
	Must(api.PruneAudit(f.Ctx, &adminv1.PruneAuditRequest{Before: f.In(0)}))
	Must(f.Sync(f.Ctx))
	require.True(t, f.Grant("acme", f.Now()).Suspended)
	require.False(t, works(f, key.Secret))
}

func runAnother(t *testing.T, config store.Config) (*store.Store, adminv1connect.AdminServiceHandler) {
	another := store.New(config)
	stopped := make(chan error, 1)
	go func() { stopped <- another.Run(t.Context()) }()
	t.Cleanup(func() { require.NoError(t, <-stopped) })
	<-another.Ready()
	return another, admin.New(admin.Config{Tiers: another}).Methods()
}
