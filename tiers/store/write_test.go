package store_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/etcd/embedded"
	"example.com/rlsd/internal/etcd/record"
	. "example.com/rlsd/test/admintest"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/audit"
	"example.com/rlsd/tiers/store"
)

func TestRefusalsAndDryRunsWriteNothing(t *testing.T) {
	f := Start(t)
	Must(f.SetPlan(f.Ctx, &adminv1.SetPlanRequest{Name: "scale", Limits: Limits(200)}))
	stale := f.PutOn("acme", "listings", "scale").After.Account.Version
	id := f.Sign("acme", 500, nil, nil)
	before := f.EtcdRevision()

	add := func(request *adminv1.AddContractRequest) error {
		request.Account = "acme"
		return ErrOf(f.AddContract(f.Ctx, request))
	}
	RequireFails(t, add(&adminv1.AddContractRequest{Limits: Limits(-1)}), tiers.ErrInvalid, "per_minute: the limit -1 is negative")
	RequireFails(t, add(&adminv1.AddContractRequest{Limits: Limits(1 << 53)}), tiers.ErrInvalid, "too large")
	RequireFails(t, add(&adminv1.AddContractRequest{}), tiers.ErrInvalid, "per_day: the limit is missing")
	RequireFails(t, add(&adminv1.AddContractRequest{Limits: Limits(1), From: f.In(Day), Until: f.In(Day)}), tiers.ErrInvalid, "not after the start")
	RequireFails(t, add(&adminv1.AddContractRequest{Limits: Limits(1), Until: f.In(-Day)}), tiers.ErrInvalid, "not after the start")
	RequireFails(t, add(&adminv1.AddContractRequest{Limits: Limits(1), Until: &timestamppb.Timestamp{}}), tiers.ErrInvalid, "out of range")
	RequireFails(t, add(&adminv1.AddContractRequest{Limits: Limits(1), Reason: strings.Repeat("x", 2001)}), tiers.ErrInvalid, "reason")
	RequireFails(t, add(&adminv1.AddContractRequest{Limits: Limits(1), ExpectedVersion: &stale}), tiers.ErrStale, "read it again")
	RequireFails(t, add(&adminv1.AddContractRequest{Limits: Limits(1), ExpectedVersion: new(int64(0))}), tiers.ErrStale, "not 0")
	RequireFails(t, ErrOf(f.Subscribe(f.Ctx, &adminv1.SubscribeRequest{Account: "new", Product: "social", Plan: "gold"})), tiers.ErrInvalid, `unknown plan "gold"`)
	RequireFails(t, ErrOf(f.EditContract(f.Ctx, &adminv1.EditContractRequest{Account: "acme", Id: id, Until: f.In(-Day)})), tiers.ErrInvalid, "not after the start")
	RequireFails(t, ErrOf(f.EndContract(f.Ctx, &adminv1.EndContractRequest{Account: "acme", Id: "c-0"})), tiers.ErrNotFound, "no contract")
	RequireFails(t, ErrOf(f.DeleteAccount(f.Ctx, &adminv1.DeleteAccountRequest{Account: "acme", ExpectedVersion: &stale})), tiers.ErrStale, "version")
	RequireFails(t, ErrOf(f.DeleteAccount(f.Ctx, &adminv1.DeleteAccountRequest{Account: "Acme"})), tiers.ErrNotFound, "not registered")
	RequireFails(t, ErrOf(f.SetPlan(f.Ctx, &adminv1.SetPlanRequest{Name: "scale", Limits: Limits(1), ExpectedVersion: &stale})), tiers.ErrStale, "version")
	RequireFails(t, ErrOf(f.DeletePlan(f.Ctx, &adminv1.DeletePlanRequest{Name: "scale"})), tiers.ErrRefused, `such as "acme"`)
	RequireFails(t, ErrOf(f.DeletePlan(f.Ctx, &adminv1.DeletePlanRequest{Name: "launch"})), tiers.ErrRefused, "default plan")
	RequireFails(t, ErrOf(f.RevokeKey(f.Ctx, &adminv1.RevokeKeyRequest{})), tiers.ErrNotFound, "no key")
	RequireFails(t, ErrOf(f.CreateToken(f.Ctx, &adminv1.CreateTokenRequest{Name: "Root", Role: adminv1.Role_ROLE_ADMIN})), tiers.ErrInvalid, "reserved")
	RequireFails(t, ErrOf(f.CreateToken(f.Ctx, &adminv1.CreateTokenRequest{Name: "bo"})), tiers.ErrInvalid, "role")

	preview := Must(f.EndContract(f.Ctx, &adminv1.EndContractRequest{Account: "acme", Id: id, DryRun: true})).Change
	require.Equal(t, "SOURCE_CONTRACT SOURCE_SUBSCRIPTION", fmt.Sprint(preview.Before.InForce.Source, preview.After.InForce.Source))
	require.Empty(t, Must(f.CreateKey(f.Ctx, &adminv1.CreateKeyRequest{Account: "new", DryRun: true})).Secret)
	require.Equal(t, before, f.EtcdRevision())
}

func TestConcurrentWritersLoseNothing(t *testing.T) {
	f := Start(t)
	stores := []*Fixture{f, f.Replica()}
	var writers errgroup.Group
	for i := range 12 {
		writers.Go(func() error {
			request := &adminv1.AddContractRequest{Account: "acme", Limits: Limits(int64(i)), RequestId: strconv.Itoa(i)}
			for {
				// A starved machine may time a write out, which a client resends.
				if _, err := stores[i%2].AddContract(f.Ctx, request); !errors.Is(err, tiers.ErrUnavailable) {
					return err
				}
			}
		})
	}
	require.NoError(t, writers.Wait())
	require.Len(t, f.Exported().Accounts[0].Contracts, 12)
	require.Len(t, f.Entries(&adminv1.ListAuditRequest{Account: "acme"}), 12)
}

func TestWriterInBetween(t *testing.T) {
	f := Start(t)
	other := f.Replica()

	f.BeforeNextCommit(func() { other.PutOn("acme", "social", "growth") })
	version := f.PutOn("acme", "listings", "launch").After.Account.Version
	require.Len(t, f.Show("acme").Account.Subscriptions, 2)
	require.Equal(t, version, f.Show("acme").Account.Version)

	f.BeforeNextCommit(func() { other.Sign("acme", 1, nil, nil) })
	require.ErrorIs(t, ErrOf(f.Unsubscribe(f.Ctx, &adminv1.UnsubscribeRequest{Account: "acme", Product: "social", ExpectedVersion: &version})), tiers.ErrStale)

	for _, name := range []string{"gold", "silver"} {
		Must(f.SetPlan(f.Ctx, &adminv1.SetPlanRequest{Name: name, Limits: Limits(1)}))
	}
	f.BeforeNextCommit(func() { other.PutOn("late", "social", "gold") })
	RequireFails(t, ErrOf(f.DeletePlan(f.Ctx, &adminv1.DeletePlanRequest{Name: "gold"})), tiers.ErrRefused, "in use")
	f.BeforeNextCommit(func() { Must(other.DeletePlan(f.Ctx, &adminv1.DeletePlanRequest{Name: "silver"})) })
	RequireFails(t, ErrOf(f.Subscribe(f.Ctx, &adminv1.SubscribeRequest{Account: "acme", Product: "social", Plan: "silver"})), tiers.ErrInvalid, "unknown plan")

	// A write that changes no record must not look like one that came between.
	Must(f.Write(f.Ctx, store.Intent{Action: "usage.reset"}, func(tx *store.Tx) error {
		tx.Audit(audit.Lines("acme"))
		return nil
	}))
	keys := []*adminv1.Key{{Secret: new("one-key-for-two")}}
	f.BeforeNextCommit(func() { other.ImportAccounts(&adminv1.Account{Id: "first", Keys: keys}) })
	_, err := f.Import(f.Ctx, &adminv1.ImportRequest{State: &adminv1.State{Accounts: []*adminv1.Account{{Id: "second", Keys: keys}}}})
	RequireFails(t, err, tiers.ErrInvalid, `belongs to account "first"`)
}

func TestResendAfterLostAnswer(t *testing.T) {
	f := Start(t)
	contract := &adminv1.AddContractRequest{Account: "acme", Limits: Limits(500), RequestId: "r1", ExpectedVersion: new(int64(0))}
	f.LoseAnswer(0)
	RequireFails(t, ErrOf(f.AddContract(f.Ctx, contract)), tiers.ErrUnavailable, "may or may not")
	require.False(t, Must(f.Replica().AddContract(f.Ctx, contract)).Change.Changed)
	contract.Limits = Limits(900)
	RequireFails(t, ErrOf(f.AddContract(f.Ctx, contract)), tiers.ErrExists, "other limits")

	key := &adminv1.CreateKeyRequest{Account: "acme", RequestId: "r2"}
	f.LoseAnswer(0)
	require.ErrorIs(t, ErrOf(f.CreateKey(f.Ctx, key)), tiers.ErrUnavailable)
	err := ErrOf(f.CreateKey(f.Ctx, key))
	RequireFails(t, err, tiers.ErrExists, f.Show("acme").Account.Keys[0].Id)

	pass := &adminv1.StartDayPassRequest{RequestId: "r3"}
	Must(f.StartDayPass(f.Ctx, pass))
	require.ErrorIs(t, ErrOf(f.StartDayPass(f.Ctx, pass)), tiers.ErrExists)

	require.Len(t, f.Show("acme").Account.Contracts, 1)
	require.Len(t, f.Entries(&adminv1.ListAuditRequest{Actor: "ada"}), 3)
}

func TestEtcdDown(t *testing.T) {
	t.Parallel()
	etcd := Must(embedded.Start(t.Context(), embedded.Config{DataDir: t.TempDir()}))
	f := StartOn(t, etcd.Client)
	f.PutOn("acme", "listings", "growth")
	etcd.Close()
	impatient, cancel := context.WithTimeout(f.Ctx, 50*time.Millisecond)
	defer cancel()
	RequireFails(t, ErrOf(f.CreateKey(impatient, &adminv1.CreateKeyRequest{Account: "acme"})), tiers.ErrUnavailable, "nothing was changed")
	require.EqualValues(t, 50, f.PerMinute("acme"))
	require.Equal(t, "growth", f.Show("acme").InForce.Plan)
	stale := f.Gauges("rlsd_contracts_staleness_seconds")[0]
	require.Greater(t, f.Gauges("rlsd_contracts_staleness_seconds")[0], stale)
}

func TestDamagedRecords(t *testing.T) {
	f := Start(t)
	f.PutOn("acme", "listings", "growth")
	f.PutOn("other", "listings", "growth")
	keys := []string{"/rlsd/tiers/accounts/acme", "/rlsd/tiers/plans/launch", "/rlsd/tiers/settings", "/rlsd/tiers/tokens/bo"}
	for _, key := range keys {
		putByHand(f, key, "edited by hand")
	}
	for _, each := range []*Fixture{f, f.Replica()} {
		require.Equal(t, []float64{4}, each.Gauges("rlsd_damaged_tier_records"))
		require.Equal(t, []float64{1}, each.Gauges("rlsd_registered_accounts"))
		require.Contains(t, each.Logged.String(), "key=/rlsd/tiers/accounts/acme")
		require.EqualValues(t, 50, each.PerMinute("other"))
		require.EqualValues(t, 10, each.PerMinute("acme"))
	}
	require.Equal(t, keys, Must(f.Export(f.Ctx, &adminv1.ExportRequest{})).Damaged)

	before := f.EtcdRevision()
	RequireFails(t, ErrOf(f.CreateKey(f.Ctx, &adminv1.CreateKeyRequest{Account: "acme"})), tiers.ErrRefused, "damaged")
	RequireFails(t, ErrOf(f.GetAccount(f.Ctx, &adminv1.GetAccountRequest{Account: "acme"})), tiers.ErrRefused, "damaged")
	RequireFails(t, ErrOf(f.SetPlan(f.Ctx, &adminv1.SetPlanRequest{Name: "launch", Limits: Limits(1)})), tiers.ErrRefused, "damaged")
	require.Contains(t, f.ImportAccounts(&adminv1.Account{Id: "acme"}).Problems[0].Message, "damaged")
	require.Equal(t, before, f.EtcdRevision())

	Must(f.DeleteAccount(f.Ctx, &adminv1.DeleteAccountRequest{Account: "acme"}))
	Must(f.DeletePlan(f.Ctx, &adminv1.DeletePlanRequest{Name: "launch"}))
	Must(f.RevokeToken(f.Ctx, &adminv1.RevokeTokenRequest{Name: "bo"}))
	Must(f.SetServiceShadow(f.Ctx, &adminv1.SetServiceShadowRequest{Shadow: new(false)}))
	require.Empty(t, f.Damaged())
	require.NotNil(t, f.Replica().State().Plans["launch"], "the default plan is written again")
}

func TestNewerFormatStopsOnlyAStart(t *testing.T) {
	f := Start(t)
	putByHand(f, "/rlsd/tiers/accounts/acme", string(record.Seal([]byte{record.Version + 1})))
	require.Len(t, f.Damaged(), 1)
	RequireFails(t, store.New(store.Config{Etcd: f.Etcd}).Run(f.Ctx), record.ErrTooNew, "accounts/acme")
}
