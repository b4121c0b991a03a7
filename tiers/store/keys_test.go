package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
	. "example.com/rlsd/test/admintest"
	"example.com/rlsd/tiers"
)

// plant writes a record as a release with that format would.
func plant(f *Fixture, key string, format byte, message proto.Message) {
	putByHand(f, layout.Tiers+key, string(record.Seal(append([]byte{format}, Must(proto.Marshal(message))...))))
}

// putByHand writes past the store, and returns once the store has seen it.
func putByHand(f *Fixture, key, value string) {
	Must(f.Etcd.Txn(f.Ctx).Then(clientv3.OpPut(key, value), f.Mirror().Touch()).Commit())
	Must(f.Sync(f.Ctx))
}

func works(f *Fixture, secret string) bool {
	_, ok := f.Authenticate(secret, f.Now())
	return ok
}

func TestDeletingAnAccountRevivesNoRevokedKey(t *testing.T) {
	f := Start(t)
	leaked, kept := Must(f.CreateKey(f.Ctx, &adminv1.CreateKeyRequest{Account: "acme"})), Must(f.CreateKey(f.Ctx, &adminv1.CreateKeyRequest{Account: "acme"}))
	old := f.Exported()
	for _, wantChange := range []bool{true, false} {
		revoked := Must(f.RevokeKey(f.Ctx, &adminv1.RevokeKeyRequest{Id: leaked.Key.Id}))
		require.Equal(t, wantChange, revoked.Change.Changed)
		require.Len(t, revoked.Change.After.Account.Keys, 2)
	}
	Must(f.DeleteAccount(f.Ctx, &adminv1.DeleteAccountRequest{Account: "acme"}))
	require.Empty(t, Must(f.Import(f.Ctx, &adminv1.ImportRequest{State: old})).Problems)
	f.ImportAccounts(&adminv1.Account{Id: "other", Keys: []*adminv1.Key{{Secret: &leaked.Secret}}})
	require.False(t, works(f, leaked.Secret))
	require.True(t, works(f, kept.Secret))

	for pasted, key := range map[string]*adminv1.Key{"Authorization: Bearer " + leaked.Secret + "\n": leaked.Key, `"` + kept.Secret + `",`: kept.Key} {
		found := Must(f.FindKey(f.Ctx, &adminv1.FindKeyRequest{Secret: pasted}))
		require.Equal(t, "acme "+key.Id, found.Account+" "+found.Key.Id)
	}
	require.Equal(t, kept.Secret[len(kept.Secret)-4:], kept.Key.GetSuffix())
	require.ErrorIs(t, ErrOf(f.FindKey(f.Ctx, &adminv1.FindKeyRequest{Secret: kept.Secret[1:]})), tiers.ErrNotFound)
}
