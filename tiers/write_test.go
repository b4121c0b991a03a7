package tiers

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/embedded"
	"example.com/rlsd/internal/mirror"
	"example.com/rlsd/internal/record"
)

func TestRefusalsAndDryRunsWriteNothing(t *testing.T) {
	f := newFixture(t)
	must(f.SetPlan(f.ctx, &adminv1.SetPlanRequest{Name: "scale", Limits: limits(200)}))
	stale := f.subscribe("acme", "listings", "scale").After.Account.Version
	id := f.addContract("acme", 500, nil, nil)
	before := f.etcdRevision()

	add := func(request *adminv1.AddContractRequest) error {
		request.Account = "acme"
		return errOf(f.AddContract(f.ctx, request))
	}
	requireFails(t, add(&adminv1.AddContractRequest{Limits: limits(-1)}), ErrInvalid, "per_minute: the limit -1 is negative")
	requireFails(t, add(&adminv1.AddContractRequest{Limits: limits(1 << 32)}), ErrInvalid, "too large")
	requireFails(t, add(&adminv1.AddContractRequest{}), ErrInvalid, "per_day: the limit is missing")
	requireFails(t, add(&adminv1.AddContractRequest{Limits: limits(1), From: f.in(day), Until: f.in(day)}), ErrInvalid, "not after the start")
	requireFails(t, add(&adminv1.AddContractRequest{Limits: limits(1), Until: f.in(-day)}), ErrInvalid, "not after the start")
	requireFails(t, add(&adminv1.AddContractRequest{Limits: limits(1), Until: &timestamppb.Timestamp{}}), ErrInvalid, "out of range")
	requireFails(t, add(&adminv1.AddContractRequest{Limits: limits(1), Reason: strings.Repeat("x", 2001)}), ErrInvalid, "reason")
	requireFails(t, add(&adminv1.AddContractRequest{Limits: limits(1), ExpectedVersion: &stale}), ErrStale, "read it again")
	requireFails(t, add(&adminv1.AddContractRequest{Limits: limits(1), ExpectedVersion: new(int64(0))}), ErrStale, "not 0")
	requireFails(t, errOf(f.Subscribe(f.ctx, &adminv1.SubscribeRequest{Account: "new", Product: "social", Plan: "gold"})), ErrInvalid, `unknown plan "gold"`)
	requireFails(t, errOf(f.EditContract(f.ctx, &adminv1.EditContractRequest{Account: "acme", Id: id, Until: f.in(-day)})), ErrInvalid, "not after the start")
	requireFails(t, errOf(f.EndContract(f.ctx, &adminv1.EndContractRequest{Account: "acme", Id: "c-0"})), ErrNotFound, "no contract")
	requireFails(t, errOf(f.DeleteAccount(f.ctx, &adminv1.DeleteAccountRequest{Account: "acme", ExpectedVersion: &stale})), ErrStale, "version")
	requireFails(t, errOf(f.DeleteAccount(f.ctx, &adminv1.DeleteAccountRequest{Account: "Acme"})), ErrNotFound, "not registered")
	requireFails(t, errOf(f.SetPlan(f.ctx, &adminv1.SetPlanRequest{Name: "scale", Limits: limits(1), ExpectedVersion: &stale})), ErrStale, "version")
	requireFails(t, errOf(f.DeletePlan(f.ctx, &adminv1.DeletePlanRequest{Name: "scale"})), ErrRefused, `such as "acme"`)
	requireFails(t, errOf(f.DeletePlan(f.ctx, &adminv1.DeletePlanRequest{Name: "launch"})), ErrRefused, "built in")
	requireFails(t, errOf(f.RevokeKey(f.ctx, &adminv1.RevokeKeyRequest{})), ErrNotFound, "no key")
	requireFails(t, errOf(f.CreateToken(f.ctx, &adminv1.CreateTokenRequest{Name: "Root", Role: adminv1.Role_ROLE_ADMIN})), ErrInvalid, "reserved")
	requireFails(t, errOf(f.CreateToken(f.ctx, &adminv1.CreateTokenRequest{Name: "bo"})), ErrInvalid, "role")

	preview := must(f.EndContract(f.ctx, &adminv1.EndContractRequest{Account: "acme", Id: id, DryRun: true})).Change
	require.Equal(t, []string{"enterprise", "scale"}, []string{preview.Before.InForce.Plan, preview.After.InForce.Plan})
	require.Empty(t, must(f.CreateKey(f.ctx, &adminv1.CreateKeyRequest{Account: "new", DryRun: true})).Secret)
	require.Equal(t, before, f.etcdRevision())
}

func TestConcurrentWritersLoseNothing(t *testing.T) {
	f := newFixture(t)
	stores := []*fixture{f, f.replica()}
	var writers errgroup.Group
	for i := range 12 {
		writers.Go(func() error {
			request := &adminv1.AddContractRequest{Account: "acme", Limits: limits(int64(i)), RequestId: strconv.Itoa(i)}
			for {
				// A starved machine may time a write out, which a client resends.
				if _, err := stores[i%2].AddContract(f.ctx, request); !errors.Is(err, ErrUnavailable) {
					return err
				}
			}
		})
	}
	require.NoError(t, writers.Wait())
	require.Len(t, f.export().Accounts[0].Contracts, 12)
	require.Len(t, f.audit(&adminv1.ListAuditRequest{Account: "acme"}), 12)
}

func TestWriterInBetween(t *testing.T) {
	f := newFixture(t)
	other := f.replica()

	f.beforeNextCommit(func() { other.subscribe("acme", "social", "growth") })
	version := f.subscribe("acme", "listings", "launch").After.Account.Version
	require.Len(t, f.show("acme").Account.Subscriptions, 2)
	require.Equal(t, version, f.show("acme").Account.Version)

	f.beforeNextCommit(func() { other.addContract("acme", 1, nil, nil) })
	require.ErrorIs(t, errOf(f.Unsubscribe(f.ctx, &adminv1.UnsubscribeRequest{Account: "acme", Product: "social", ExpectedVersion: &version})), ErrStale)

	for _, name := range []string{"gold", "silver"} {
		must(f.SetPlan(f.ctx, &adminv1.SetPlanRequest{Name: name, Limits: limits(1)}))
	}
	f.beforeNextCommit(func() { other.subscribe("late", "social", "gold") })
	requireFails(t, errOf(f.DeletePlan(f.ctx, &adminv1.DeletePlanRequest{Name: "gold"})), ErrRefused, "in use")
	f.beforeNextCommit(func() { must(other.DeletePlan(f.ctx, &adminv1.DeletePlanRequest{Name: "silver"})) })
	requireFails(t, errOf(f.Subscribe(f.ctx, &adminv1.SubscribeRequest{Account: "acme", Product: "social", Plan: "silver"})), ErrInvalid, "unknown plan")

	// A write that changes no record must not look like one that came between.
	require.NoError(t, f.RecordReset(f.ctx, &adminv1.ResetUsageRequest{Account: "acme"}, nil))
	keys := []*adminv1.Key{{Secret: new("one-key-for-two")}}
	f.beforeNextCommit(func() { other.importAccounts(&adminv1.Account{Id: "first", Keys: keys}) })
	_, err := f.Import(f.ctx, &adminv1.ImportRequest{State: &adminv1.State{Accounts: []*adminv1.Account{{Id: "second", Keys: keys}}}})
	requireFails(t, err, ErrInvalid, `belongs to account "first"`)
}

func TestResendAfterLostAnswer(t *testing.T) {
	f := newFixture(t)
	contract := &adminv1.AddContractRequest{Account: "acme", Limits: limits(500), RequestId: "r1", ExpectedVersion: new(int64(0))}
	f.loseAnswer(0)
	requireFails(t, errOf(f.AddContract(f.ctx, contract)), ErrUnavailable, "may or may not")
	require.False(t, must(f.replica().AddContract(f.ctx, contract)).Change.Changed)
	contract.Limits = limits(900)
	requireFails(t, errOf(f.AddContract(f.ctx, contract)), ErrExists, "other limits")

	key := &adminv1.CreateKeyRequest{Account: "acme", RequestId: "r2"}
	f.loseAnswer(0)
	require.ErrorIs(t, errOf(f.CreateKey(f.ctx, key)), ErrUnavailable)
	err := errOf(f.CreateKey(f.ctx, key))
	requireFails(t, err, ErrExists, f.show("acme").Account.Keys[0].Id)

	pass := &adminv1.StartDayPassRequest{RequestId: "r3"}
	must(f.StartDayPass(f.ctx, pass))
	require.ErrorIs(t, errOf(f.StartDayPass(f.ctx, pass)), ErrExists)

	require.Len(t, f.show("acme").Account.Contracts, 1)
	require.Len(t, f.audit(&adminv1.ListAuditRequest{Actor: "ada"}), 3)
}

func TestEtcdDown(t *testing.T) {
	t.Parallel()
	etcd := must(embedded.Start(t.Context(), embedded.Config{DataDir: t.TempDir()}))
	f := startOn(t, etcd.Client)
	f.subscribe("acme", "listings", "growth")
	etcd.Close()
	requireFails(t, errOf(f.CreateKey(f.ctx, &adminv1.CreateKeyRequest{Account: "acme"})), ErrUnavailable, "nothing was changed")
	require.EqualValues(t, 50, f.perMinute("acme"))
	require.Equal(t, "growth", f.show("acme").InForce.Plan)
	require.Eventually(t, func() bool { return f.gauges("rlsd_contracts_staleness_seconds")[0] > 1 }, patience, poll)
}

func TestDamagedRecords(t *testing.T) {
	f := newFixture(t)
	f.subscribe("acme", "listings", "growth")
	f.subscribe("other", "listings", "growth")
	keys := []string{accountPrefix + "acme", planPrefix + "launch", settingsKey, tokenPrefix + "bo"}
	for _, key := range keys {
		must(f.etcd.Put(f.ctx, key, "edited by hand"))
	}
	require.Eventually(t, func() bool { return len(f.Damaged()) == len(keys) }, patience, poll)
	for _, store := range []*fixture{f, f.replica()} {
		require.Equal(t, []float64{4}, store.gauges("rlsd_damaged_tier_records"))
		require.Equal(t, []float64{1}, store.gauges("rlsd_registered_accounts"))
		require.Contains(t, store.logged.String(), "key=/rlsd/tiers/accounts/acme")
		require.EqualValues(t, 50, store.perMinute("other"))
		require.EqualValues(t, 10, store.perMinute("acme"))
	}
	require.Equal(t, keys, must(f.Export(f.ctx, &adminv1.ExportRequest{})).Damaged)

	before := f.etcdRevision()
	requireFails(t, errOf(f.CreateKey(f.ctx, &adminv1.CreateKeyRequest{Account: "acme"})), ErrRefused, "damaged")
	requireFails(t, errOf(f.GetAccount(f.ctx, &adminv1.GetAccountRequest{Account: "acme"})), ErrRefused, "damaged")
	requireFails(t, errOf(f.SetPlan(f.ctx, &adminv1.SetPlanRequest{Name: "launch", Limits: limits(1)})), ErrRefused, "damaged")
	require.Contains(t, f.importAccounts(&adminv1.Account{Id: "acme"}).Problems[0].Message, "damaged")
	require.Equal(t, before, f.etcdRevision())

	must(f.DeleteAccount(f.ctx, &adminv1.DeleteAccountRequest{Account: "acme"}))
	must(f.DeletePlan(f.ctx, &adminv1.DeletePlanRequest{Name: "launch"}))
	must(f.RevokeToken(f.ctx, &adminv1.RevokeTokenRequest{Name: "bo"}))
	must(f.SetServiceShadow(f.ctx, &adminv1.SetServiceShadowRequest{}))
	require.Empty(t, f.Damaged())
	require.Eventually(t, func() bool { return f.state().plans["launch"] != nil }, patience, poll)
}

func TestNewerFormatStopsOnlyAStart(t *testing.T) {
	f := newFixture(t)
	must(f.etcd.Put(f.ctx, accountPrefix+"acme", string(record.Seal([]byte{record.Version + 1}))))
	require.Eventually(t, func() bool { return len(f.Damaged()) == 1 }, patience, poll)
	requireFails(t, New(Config{Etcd: f.etcd}).Run(f.ctx), record.ErrTooNew, "accounts/acme")
}

func TestListingAgainAppliesDeletions(t *testing.T) {
	f := newFixture(t)
	f.subscribe("acme", "listings", "growth")
	mirrored := &mirrored{log: f.log}
	load := func() {
		require.NoError(t, mirrored.Load(f.ctx, mirror.Listing{Client: f.etcd, Revision: f.etcdRevision()}))
	}
	found := func() entry {
		found, _ := mirrored.published.Load().lookup.account("acme")
		return found
	}
	load()
	require.NotEmpty(t, found())
	must(f.DeleteAccount(f.ctx, &adminv1.DeleteAccountRequest{Account: "acme"}))
	load()
	require.Empty(t, found())
}
