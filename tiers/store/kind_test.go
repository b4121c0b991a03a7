package store_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
	. "example.com/rlsd/test/admintest"
	"example.com/rlsd/tiers/audit"
	"example.com/rlsd/tiers/store"
)

const greetings store.Kind[*wrapperspb.StringValue] = "greetings"

func TestAKindIsMirroredAndGuarded(t *testing.T) {
	f := Start(t)
	other := f.Replica()
	add := func(f *Fixture, text string) {
		Must(f.Write(f.Ctx, store.Intent{Action: "greeting.add"}, func(tx *store.Tx) error {
			old, _ := greetings.Get(tx.State, "a/b")
			greetings.Put(tx, "a/b", wrapperspb.String(old.Value.GetValue()+text))
			tx.Audit(audit.Lines("", "+ "+text))
			return nil
		}))
	}
	changed, revision := f.Changed(), greetings.Revision(f.State())
	f.BeforeNextCommit(func() { add(other, "hello ") })
	add(f, "world")
	<-changed
	all := slices.Collect(greetings.All(Must(other.Sync(f.Ctx))))
	require.Len(t, all, 1)
	require.Equal(t, "a/b: hello world", all[0].Name+": "+all[0].Value.Value)
	require.Len(t, f.Entries(&adminv1.ListAuditRequest{Action: "greeting"}), 2)
	require.NotEqual(t, revision, greetings.Revision(f.State()))

	revision = greetings.Revision(f.State())
	f.PutOn("acme", "listings", "growth")
	require.Equal(t, revision, greetings.Revision(f.State()), "another kind's change")
	Must(f.Write(f.Ctx, store.Intent{}, func(tx *store.Tx) error {
		greetings.Delete(tx, "a/b")
		return nil
	}))
	require.Empty(t, slices.Collect(greetings.All(f.State())))
	require.NotEqual(t, revision, greetings.Revision(f.State()))
}

func TestWhatALaterReleaseStoredSurvivesWrites(t *testing.T) {
	f := Start(t)
	const mark = "from a later release"
	later := func(message proto.Message) proto.Message {
		message.ProtoReflect().SetUnknown(protowire.AppendString(protowire.AppendTag(nil, 999, protowire.BytesType), mark))
		return message
	}
	contract := &tiersv1.Contract{Id: "c-1", Limits: later(&tiersv1.Limits{}).(*tiersv1.Limits)}
	planted := map[string]proto.Message{
		"accounts/acme": later(&tiersv1.Account{}), "accounts/beta": &tiersv1.Account{Contracts: []*tiersv1.Contract{contract}},
		"plans/growth": later(&tiersv1.Plan{}), "settings": later(&tiersv1.Settings{}), "inventions/x": later(&tiersv1.Plan{}),
	}
	for key, message := range planted {
		plant(f, key, record.Version, message)
	}
	f.PutOn("acme", "listings", "launch")
	Must(f.EditContract(f.Ctx, &adminv1.EditContractRequest{Account: "beta", Id: "c-1", Limits: Limits(5)}))
	Must(f.SetPlan(f.Ctx, &adminv1.SetPlanRequest{Name: "growth", Limits: Limits(5)}))
	Must(f.SetServiceShadow(f.Ctx, &adminv1.SetServiceShadowRequest{Shadow: new(true)}))
	require.Empty(t, f.Damaged())
	records := maps.Collect(f.State().Records())
	for key := range planted {
		require.Contains(t, records[layout.Tiers+key], mark, key)
	}
}
