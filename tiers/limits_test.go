package tiers

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/internal/record"
)

func TestPlansAndSubscriptions(t *testing.T) {
	f := newFixture(t)
	for _, nobody := range []string{"", "nobody"} {
		require.Equal(t, Grant{Limits: meter.Limits{10, 600, 7200}, Plan: "launch"}, f.Limits(nobody, f.now()))
	}
	require.True(t, f.subscribe("acme", "listings", "launch").Created)
	require.False(t, f.subscribe("acme", "Social", "Growth").Created)
	require.False(t, f.subscribe("acme", "social", "growth").Changed)
	require.Equal(t, Grant{Limits: meter.Limits{50, 3000, 36000}, Plan: "growth", Registered: true}, f.Limits("acme", f.now()))
	require.EqualValues(t, 10, f.perMinute("Acme"))

	must(f.SetPlan(f.ctx, &adminv1.SetPlanRequest{Name: "growth", Limits: limits(70)}))
	require.EqualValues(t, 70, f.perMinute("acme"))
	require.EqualValues(t, 70, f.replica().perMinute("acme"), "a start must not overwrite an edited plan")

	must(f.Subscribe(f.ctx, &adminv1.SubscribeRequest{Account: "acme", Product: "social", Plan: "enterprise", From: f.in(day)}))
	require.EqualValues(t, 70, f.perMinute("acme"), "a scheduled change keeps the present plan")
	require.True(t, f.show("acme").NextChange.EnterpriseWithoutContract)
	requireSame(t, f.in(day), f.show("acme").NextChange.At)

	must(f.Unsubscribe(f.ctx, &adminv1.UnsubscribeRequest{Account: "acme", Product: "social"}))
	must(f.Subscribe(f.ctx, &adminv1.SubscribeRequest{Account: "acme", Product: "social", Plan: "growth", Trial: true, Until: f.in(day)}))
	require.True(t, f.show("acme").InForce.Subscription.GetTrial())
	f.advance(day)
	require.EqualValues(t, 10, f.perMinute("acme"))

	must(f.DeleteAccount(f.ctx, &adminv1.DeleteAccountRequest{Account: "acme"}))
	require.Equal(t, adminv1.Source_SOURCE_DEFAULT, f.show("acme").InForce.Source)
	require.Zero(t, f.Accounts())
}

func TestContractLife(t *testing.T) {
	f := newFixture(t)
	f.subscribe("acme", "listings", "growth")
	long := f.addContract("acme", 500, f.in(-day), f.in(20*day))
	f.addContract("acme", 5, nil, f.in(time.Hour))
	future := f.addContract("acme", 900, f.in(2*day), nil)
	require.EqualValues(t, 5, f.perMinute("acme"), "the last to start wins, even when lower")
	require.Equal(t, []float64{2, 1}, f.gauges("rlsd_contracts_ending"))

	states := mapSlice(must(f.ListContracts(f.ctx, &adminv1.ListContractsRequest{Account: "acme"})).Contracts, (*adminv1.ListedContract).GetState)
	require.Equal(t, "[CONTRACT_STATE_IN_FORCE CONTRACT_STATE_OVERRIDDEN CONTRACT_STATE_SCHEDULED]", fmt.Sprint(states))
	require.Equal(t, future, must(f.GetAccount(f.ctx, &adminv1.GetAccountRequest{Account: "acme", At: f.in(3 * day)})).View.InForce.Contract.Id)

	f.advance(time.Hour - time.Second)
	require.EqualValues(t, 5, f.perMinute("acme"))
	f.advance(time.Second)
	require.EqualValues(t, 500, f.perMinute("acme"))

	must(f.EditContract(f.ctx, &adminv1.EditContractRequest{Account: "acme", Id: long, ClearUntil: true, Limits: &adminv1.Limits{PerHour: limitValue(7)}}))
	require.Equal(t, meter.Limits{500, 7, meter.Unlimited}, f.Limits("acme", f.now()).Limits)
	require.Equal(t, []float64{0, 0}, f.gauges("rlsd_contracts_ending"))

	for _, id := range []string{long, future, f.addContract("acme", 1, nil, nil)} {
		must(f.EndContract(f.ctx, &adminv1.EndContractRequest{Account: "acme", Id: id}))
	}
	require.EqualValues(t, 50, f.perMinute("acme"))
	require.Nil(t, f.show("acme").NextChange)
	require.Empty(t, must(f.ListContracts(f.ctx, &adminv1.ListContractsRequest{})).Contracts)
	require.Len(t, must(f.ListContracts(f.ctx, &adminv1.ListContractsRequest{IncludeEnded: true})).Contracts, 3)
}

func TestShadow(t *testing.T) {
	f := newFixture(t)
	shadowed := func() [2]bool { return [2]bool{f.Limits("acme", f.now()).Shadow, f.Limits("other", f.now()).Shadow} }
	must(f.SetAccountShadow(f.ctx, &adminv1.SetAccountShadowRequest{Account: "acme", Shadow: true}))
	require.Equal(t, [2]bool{true, false}, shadowed())
	must(f.SetServiceShadow(f.ctx, &adminv1.SetServiceShadowRequest{Shadow: true}))
	require.Equal(t, [2]bool{true, true}, shadowed())
	must(f.SetServiceShadow(f.ctx, &adminv1.SetServiceShadowRequest{}))
	must(f.SetAccountShadow(f.ctx, &adminv1.SetAccountShadowRequest{Account: "acme"}))
	require.Equal(t, [2]bool{false, false}, shadowed())
}

func TestKeysAndDayPasses(t *testing.T) {
	f := newFixture(t)
	owner := func(secret string) string {
		account, ok := f.Authenticate(secret, f.now())
		require.Equal(t, ok, account != "")
		return account
	}
	kept := must(f.CreateKey(f.ctx, &adminv1.CreateKeyRequest{Account: "acme"}))
	revoked := must(f.CreateKey(f.ctx, &adminv1.CreateKeyRequest{Account: "acme"}))
	pass := must(f.StartDayPass(f.ctx, &adminv1.StartDayPassRequest{}))
	sold := must(f.StartDayPass(f.ctx, &adminv1.StartDayPassRequest{}))
	requireSame(t, LimitsMessage(meter.Limits{10, 100, 500}), pass.InForce.Limits)
	require.Equal(t, "acme", owner(revoked.Secret))
	must(f.RevokeKey(f.ctx, &adminv1.RevokeKeyRequest{Id: revoked.Key.Id}))
	f.subscribe(sold.Account, "social", "growth")
	for _, bad := range []string{revoked.Secret, "", kept.Key.Id, kept.Secret + "x", strings.Repeat("x", 10_000)} {
		require.Empty(t, owner(bad))
	}

	f.advance(day - time.Second)
	require.Equal(t, pass.Account, owner(pass.Secret))
	f.advance(time.Second)
	require.Empty(t, owner(pass.Secret)+owner(sold.Secret))
	require.Eventually(t, func() bool { return f.Accounts() == 2 }, patience, poll)
	require.False(t, f.show(pass.Account).Registered)
	require.EqualValues(t, 50, f.perMinute(sold.Account))
	require.Equal(t, "acme", owner(kept.Secret))

	token := must(f.CreateToken(f.ctx, &adminv1.CreateTokenRequest{Name: "bo", Role: adminv1.Role_ROLE_VIEWER}))
	for _, kv := range must(f.etcd.Get(f.ctx, "/", clientv3.WithPrefix())).Kvs {
		for _, secret := range []string{kept.Secret, pass.Secret, token.Secret} {
			require.NotContains(t, string(kv.Value)+f.logged.String(), secret)
		}
	}
	require.NotContains(t, fmt.Sprint(f.audit(&adminv1.ListAuditRequest{}), f.show("acme")), "sha256")

	must(f.DeleteAccount(f.ctx, &adminv1.DeleteAccountRequest{Account: "acme"}))
	require.Empty(t, owner(kept.Secret))
}

func TestDecisionsDoNotAllocate(t *testing.T) {
	state := emptySnapshot()
	secret, key := newKey("k")
	for name, message := range map[string]proto.Message{
		planPrefix + "growth": &tiersv1.Plan{Limits: &tiersv1.Limits{Minute: 50}},
		accountPrefix + "acme": &tiersv1.Account{
			Subscriptions: []*tiersv1.Subscription{{Plan: "growth"}}, Keys: []*tiersv1.Key{key},
			Contracts: []*tiersv1.Contract{{Until: 100, Limits: &tiersv1.Limits{Minute: 7}}},
		},
	} {
		require.NoError(t, state.set(name, &mvccpb.KeyValue{Value: must(record.Encode(message)), ModRevision: 1}))
	}
	store := New(Config{})
	store.copy.published.Store(state)
	var sum int64
	require.Zero(t, testing.AllocsPerRun(100, func() {
		account, _ := store.Authenticate(secret, epoch())
		sum = store.Limits(account, time.Unix(1, 0)).Limits[0] + store.Limits(account, epoch()).Limits[0] + store.Limits("nobody", epoch()).Limits[0]
	}))
	require.EqualValues(t, 7+50+10, sum)
}

func TestListings(t *testing.T) {
	f := newFixture(t)
	var rows []*adminv1.Account
	for i := range 25 {
		contract := &adminv1.Contract{Limits: limits(1), Until: f.in(time.Duration(1+i%5) * day)}
		rows = append(rows, &adminv1.Account{Id: fmt.Sprintf("Shop-%02d", i), Contracts: []*adminv1.Contract{contract, contract}})
	}
	require.Empty(t, f.importAccounts(rows...).Problems)

	var ids []string
	for request := (&adminv1.ListAccountsRequest{Search: "sHOP-1", PageSize: 3}); ; {
		page := must(f.ListAccounts(f.ctx, request))
		ids = append(ids, mapSlice(page.Accounts, func(v *adminv1.AccountView) string { return v.Account.Id })...)
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			break
		}
	}
	require.Equal(t, mapSlice(rows[10:20], (*adminv1.Account).GetId), ids)

	seen, lastEnd := map[string]int{}, int64(0)
	for request := (&adminv1.ListContractsRequest{EndingWithinSeconds: 2 * 86400, PageSize: 3}); ; {
		page := must(f.ListContracts(f.ctx, request))
		for _, listed := range page.Contracts {
			seen[listed.Contract.Id]++
			require.Equal(t, 1, seen[listed.Contract.Id])
			require.GreaterOrEqual(t, listed.Contract.Until.Seconds, lastEnd)
			lastEnd = listed.Contract.Until.Seconds
		}
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			break
		}
	}
	require.Len(t, seen, 20)
	requireFails(t, errOf(f.ListAccounts(f.ctx, &adminv1.ListAccountsRequest{PageToken: "?"})), ErrInvalid, "page_token")
	requireFails(t, errOf(f.ListAccounts(f.ctx, &adminv1.ListAccountsRequest{PageSize: 1001})), ErrInvalid, "page_size")
}

func TestReplicaShadowIsShownAndNotExported(t *testing.T) {
	f := newFixture(t)
	store := New(Config{Etcd: f.etcd, Shadow: true})
	stopped := make(chan error, 1)
	go func() { stopped <- store.Run(t.Context()) }()
	t.Cleanup(func() { require.NoError(t, <-stopped) })
	<-store.Ready()
	require.True(t, store.Limits("acme", f.now()).Shadow)
	require.True(t, must(store.GetAccount(f.ctx, &adminv1.GetAccountRequest{Account: "acme"})).View.InForce.Shadow)
	require.False(t, must(store.Export(f.ctx, &adminv1.ExportRequest{})).State.Settings.Shadow)
}
