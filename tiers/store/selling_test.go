package store_test

import (
	"fmt"
	"reflect"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/clock"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	. "example.com/rlsd/test/admintest"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

func listOf(texts ...string) *adminv1.Limits {
	return &adminv1.Limits{List: adminmsg.Each(texts, func(text string) *adminv1.Limit { return adminmsg.Limit(Must(quota.ParseLimit(text))) })}
}

func TestASpanCountsFromTheTermsStartOrFromNow(t *testing.T) {
	f := Start(t)
	id := f.Sign("acme", 500, f.In(-Day), f.In(90*Day))
	renewal := Must(f.RenewContract(f.Ctx, &adminv1.RenewContractRequest{Account: "acme", Id: id, UntilSpan: "1y"})).Contract
	require.Equal(t, renewal.From.AsTime().AddDate(1, 0, 0), renewal.Until.AsTime())
	RequireSame(t, f.In(3*Day), Must(f.EditContract(f.Ctx, &adminv1.EditContractRequest{Account: "acme", Id: id, UntilSpan: "3 days"})).Contract.Until)
	RequireSame(t, f.In(21*Day), Must(f.Subscribe(f.Ctx, &adminv1.SubscribeRequest{Account: "acme", Plan: "growth", From: f.In(7 * Day), UntilSpan: "14d"})).Subscription.Until)
	RequireFails(t, ErrOf(f.EditContract(f.Ctx, &adminv1.EditContractRequest{Account: "acme", Id: id, UntilSpan: "1d", ClearUntil: true})), tiers.ErrInvalid, "only one")
}

func TestASecondRenewalIsNotToldThatItWasSaved(t *testing.T) {
	f := Start(t)
	id := f.Sign("acme", 500, nil, f.In(Day))
	renew := func(note string) (*adminv1.RenewContractResponse, error) {
		return f.RenewContract(f.Ctx, &adminv1.RenewContractRequest{Account: "acme", Id: id, UntilSpan: "1y", Note: note})
	}
	require.True(t, Must(renew("order 1")).Change.Changed)
	require.False(t, Must(renew("")).Change.Changed)
	RequireFails(t, ErrOf(renew("order 2")), tiers.ErrExists, "nothing was saved")
}

func TestADryRunShowsTheIdsThatAreThenSaved(t *testing.T) {
	f := Start(t)
	contract := f.Sign("acme", 500, nil, f.In(Day))
	for _, requestID := range []string{"", "order-7"} {
		for name, write := range map[string]func(dryRun bool) string{
			"subscription": func(dryRun bool) string {
				return Must(f.Subscribe(f.Ctx, &adminv1.SubscribeRequest{Account: "acme", Product: "p" + requestID, Plan: "growth", RequestId: requestID, DryRun: dryRun})).Subscription.Id
			},
			"renewal": func(dryRun bool) string {
				id := Must(f.RenewContract(f.Ctx, &adminv1.RenewContractRequest{Account: "acme", Id: contract, UntilSpan: "1y", RequestId: requestID, DryRun: dryRun})).Contract.Id
				if !dryRun {
					contract = id
				}
				return id
			},
			"top-up": func(dryRun bool) string {
				return Must(f.TopUp(f.Ctx, &adminv1.TopUpRequest{Account: "acme", Limits: listOf("5/day"), RequestId: requestID, DryRun: dryRun})).TopUp.Id
			},
			"key": func(dryRun bool) string {
				return Must(f.CreateKey(f.Ctx, &adminv1.CreateKeyRequest{Account: "acme", RequestId: requestID, DryRun: dryRun})).Key.Id
			},
		} {
			require.Equal(t, write(true), write(false), name)
		}
	}
}

func TestTheNextChangeIsOneThatChangesSomething(t *testing.T) {
	f := Start(t)
	f.Sign("acme", 500, nil, f.In(Day))
	f.Sign("acme", 500, f.In(Day), f.In(9*Day))
	view := f.Show("acme")
	require.Len(t, view.Timeline, 3)
	RequireSame(t, f.In(9*Day), view.NextChange.At)
	RequireSame(t, f.In(9*Day), view.InForce.Until)
}

func TestAResentSubscriptionDoesNotUndoALaterOne(t *testing.T) {
	f := Start(t)
	first := &adminv1.SubscribeRequest{Account: "acme", Product: "social", Plan: "growth", RequestId: "event-1"}
	require.Equal(t, adminv1.NoticeKind_NOTICE_KIND_NEW_NAME, Must(f.Subscribe(f.Ctx, first)).Change.Notices[0].Kind)
	require.Empty(t, f.PutOn("beta", "social", "growth").Notices)
	f.Advance(time.Minute)
	f.PutOn("acme", "social", "launch")
	require.False(t, Must(f.Subscribe(f.Ctx, first)).Change.Changed)
	require.EqualValues(t, 10, f.PerMinute("acme"))
}

func TestAScheduledSuspension(t *testing.T) {
	f := Start(t)
	set := func(suspended bool, from *timestamppb.Timestamp) {
		Must(f.SetAccountSuspended(f.Ctx, &adminv1.SetAccountSuspendedRequest{Account: "acme", Suspended: &suspended, From: from, Reason: "payment failed"}))
	}
	suspendedIn := func(span time.Duration) bool { return f.Grant("acme", f.Now().Add(span)).Suspended }
	set(true, f.In(Day))
	require.True(t, !suspendedIn(Day-time.Second) && suspendedIn(Day))
	require.True(t, f.Show("acme").NextChange.Suspended)
	set(false, nil)
	require.False(t, suspendedIn(Day))

	set(true, f.In(Day))
	f.Advance(Day)
	set(true, f.In(Day))
	require.True(t, suspendedIn(0), "another grace period must not lift a suspension that has begun")
	require.Equal(t, "payment failed", f.Show("acme").Account.GetSuspensionReason())
}

func TestMetersAreKnownWhileSomethingNamesThemAndAreCapped(t *testing.T) {
	f := Start(t)
	var many []string
	for i := range tiers.MaxMeters - 1 {
		many = append(many, fmt.Sprintf("m%d=unlimited/month", i))
	}
	Must(f.SetPlan(f.Ctx, &adminv1.SetPlanRequest{Name: "many", Limits: listOf(many...)}))
	key := Must(f.CreateKey(f.Ctx, &adminv1.CreateKeyRequest{Account: "acme", Limits: listOf("tokens=5/day")}))
	require.Contains(t, key.Change.Notices[0].Message, `The meter "tokens" is not used anywhere else`)
	require.True(t, f.KnownMeter("tokens") && f.KnownMeter("m7") && f.KnownMeter(quota.Requests) && !f.KnownMeter("cents"))

	oneMore := &adminv1.AddContractRequest{Account: "beta", Limits: listOf("cents=5/day")}
	RequireFails(t, ErrOf(f.AddContract(f.Ctx, oneMore)), tiers.ErrInvalid, "one meter too many")
	Must(f.RevokeKey(f.Ctx, &adminv1.RevokeKeyRequest{Id: key.Key.Id}))
	require.False(t, f.KnownMeter("tokens"))
	Must(f.AddContract(f.Ctx, oneMore))
	require.Equal(t, f.State().Meters(), f.Replica().State().Meters())
}

func TestADecisionSeesAKeysLineAndLimits(t *testing.T) {
	f := Start(t)
	old := Must(f.CreateKey(f.Ctx, &adminv1.CreateKeyRequest{Account: "acme", Limits: listOf("100/day")}))
	rotate := &adminv1.RotateKeyRequest{Id: old.Key.Id, GraceSeconds: new(int64(60)), RequestId: "r1"}
	next := Must(f.RotateKey(f.Ctx, rotate))
	RequireFails(t, ErrOf(f.RotateKey(f.Ctx, rotate)), tiers.ErrExists, next.Key.Id)
	Must(f.EditKey(f.Ctx, &adminv1.EditKeyRequest{Id: next.Key.Id, Limits: listOf("tokens=2/concurrent")}))

	want := tiers.KeyGrant{Account: "acme", ID: next.Key.Id, Line: old.Key.Id, Until: tiers.Never, Limits: adminmsg.LimitsOf(listOf("100/day", "tokens=2/concurrent"))}
	var got tiers.KeyGrant
	require.True(t, f.ReadKey(&got, next.Secret, f.Now()))
	require.Equal(t, want, got)
	want.ID, want.Until = old.Key.Id, f.In(time.Minute).Seconds
	require.True(t, f.ReadKeyByID(&got, "acme", old.Key.Id, f.Now()))
	require.Equal(t, want, got)

	f.Advance(time.Minute)
	require.False(t, f.ReadKey(&got, old.Secret, f.Now()))
	Must(f.RevokeKey(f.Ctx, &adminv1.RevokeKeyRequest{Id: next.Key.Id}))
	for secret, want := range map[string]string{old.Secret: "acme/" + old.Key.Id, next.Secret: "acme/" + next.Key.Id, "somebody else's": ""} {
		id, ours := f.KeyName(secret)
		require.Equal(t, want, id)
		require.Equal(t, want != "", ours)
	}
}

func TestAWrongClockRemovesNoPass(t *testing.T) {
	f := Start(t)
	pass := Must(f.StartDayPass(f.Ctx, &adminv1.StartDayPassRequest{}))
	var uptime atomic.Int64
	wrongNow := func() time.Time { return Epoch().Add(40*Day + time.Duration(uptime.Load())) }
	steady := clock.New(wrongNow, func() time.Duration { return time.Duration(uptime.Load()) })
	steady.Resume(Epoch())
	wrong := store.New(store.Config{Etcd: f.Etcd, Now: wrongNow, Horizon: steady.Horizon})
	stopped := make(chan error, 1)
	go func() { stopped <- wrong.Run(t.Context()) }()
	t.Cleanup(func() { require.NoError(t, <-stopped) })
	<-wrong.Ready()

	isKeptAfter := func(span time.Duration) bool {
		uptime.Store(int64(span))
		require.NoError(t, wrong.RemoveEndedPasses(f.Ctx))
		return Must(f.Sync(f.Ctx)).AccountVersion(pass.Account) != 0
	}
	require.True(t, isKeptAfter(0))
	require.True(t, isKeptAfter(23*time.Hour))
	require.False(t, isKeptAfter(25*time.Hour))
}

// TestNoMethodTakesAMissingFieldForAChange sends each write nothing but the name of something that exists.
func TestNoMethodTakesAMissingFieldForAChange(t *testing.T) {
	f := Start(t)
	on := new(true)
	Must(f.SetPlan(f.Ctx, &adminv1.SetPlanRequest{Name: "pro", Limits: listOf("5/second", "tokens=9/month"), Rank: new(int32(7))}))
	Must(f.SetSettings(f.Ctx, &adminv1.SetSettingsRequest{Message: new("Hello"), TimeZone: new("Asia/Tokyo"), SlotLifetimeSeconds: new(int32(9)), Ipv6Prefix: new(int32(56))}))
	Must(f.SetServiceShadow(f.Ctx, &adminv1.SetServiceShadowRequest{Shadow: on}))
	Must(f.SetAccount(f.Ctx, &adminv1.SetAccountRequest{Account: "acme", BillingDate: new("2027-01-17"), TimeZone: new("Europe/Berlin")}))
	Must(f.SetAccountShadow(f.Ctx, &adminv1.SetAccountShadowRequest{Account: "acme", Shadow: on}))
	Must(f.SetAccountSuspended(f.Ctx, &adminv1.SetAccountSuspendedRequest{Account: "acme", Suspended: on}))
	ids := []string{
		Must(f.Subscribe(f.Ctx, &adminv1.SubscribeRequest{Account: "acme", Plan: "pro", Trial: true, Until: f.In(Day), Note: "n"})).Subscription.Id,
		Must(f.AddContract(f.Ctx, &adminv1.AddContractRequest{Account: "acme", Limits: listOf("7/month"), Until: f.In(Day), Note: "n"})).Contract.Id,
		Must(f.CreateKey(f.Ctx, &adminv1.CreateKeyRequest{Account: "acme", Limits: listOf("7/day"), Until: f.In(Day), Note: "n"})).Key.Id,
	}
	before := f.EtcdRevision()

	// The name of such a method says all of its change. Webhooks need a whole replica.
	needsNoMore := regexp.MustCompile(`^(Delete|End|Revoke|Reset|CreateKey|StartDayPass)|Webhook`)
	handler, tried := reflect.ValueOf(f.AdminServiceHandler), 0
	for method, call := range handler.Methods() {
		if call.Type().NumOut() != 2 || needsNoMore.MatchString(method.Name) {
			continue
		}
		for _, id := range ids {
			request := reflect.New(call.Type().In(1).Elem())
			message, isUnary := request.Interface().(proto.Message)
			if !isUnary || message.ProtoReflect().Descriptor().Fields().ByName("dry_run") == nil {
				break
			}
			for name, value := range map[protoreflect.Name]string{"account": "acme", "name": "pro", "id": id} {
				if field := message.ProtoReflect().Descriptor().Fields().ByName(name); field != nil {
					message.ProtoReflect().Set(field, protoreflect.ValueOfString(value))
				}
			}
			call.Call([]reflect.Value{reflect.ValueOf(f.Ctx), request})
			require.Equal(t, before, f.EtcdRevision(), method.Name)
			tried++
		}
	}
	require.Greater(t, tried, 15*len(ids))
}
