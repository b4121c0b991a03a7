package migrate

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/test/etcdtest"
)

// plant writes a record as a release with that format would.
func plant(t *testing.T, etcd *clientv3.Client, key string, format byte, message proto.Message) {
	t.Helper()
	encoded, err := proto.Marshal(message)
	require.NoError(t, err)
	_, err = etcd.Put(t.Context(), key, string(record.Seal(append([]byte{format}, encoded...))))
	require.NoError(t, err)
}

// contents returns all of rlsd's keys and their values.
func contents(t *testing.T, etcd *clientv3.Client) map[string]string {
	t.Helper()
	all, err := etcd.Get(t.Context(), layout.Root, clientv3.WithPrefix())
	require.NoError(t, err)
	values := map[string]string{}
	for _, kv := range all.Kvs {
		values[string(kv.Key)] = string(kv.Value)
	}
	return values
}

// revokedPerAccount makes the revocations of two accounts span several batches.
const revokedPerAccount = 1500

func plantFormat1Accounts(t *testing.T, etcd *clientv3.Client) {
	for _, id := range []string{"acme", "beta"} {
		account := &tiersv1.Account{
			Subscriptions: []*tiersv1.Subscription{{Product: "listings", Plan: "growth", Until: 900}, {Product: "listings", Plan: "launch", From: 900}},
			Keys:          []*tiersv1.Key{{Id: "working", Sha256: []byte(id)}},
		}
		for i := range revokedPerAccount {
			account.Keys = append(account.Keys, &tiersv1.Key{Id: fmt.Sprint(i), Sha256: fmt.Append(nil, id, i), Revoked: 1})
		}
		plant(t, etcd, layout.Accounts+id, 1, account)
	}
	_, err := etcd.Put(t.Context(), layout.Accounts+"broken", "damaged")
	require.NoError(t, err)
}

func TestAccountsOfFormat1AreConvertedAlsoWhereFormat2LeftThem(t *testing.T) {
	etcd := etcdtest.Start(t)
	plantFormat1Accounts(t, etcd)
	require.NoError(t, Run(t.Context(), etcd, 2, time.Now()))

	values := contents(t, etcd)
	require.Len(t, values, 4+2*revokedPerAccount)
	require.Equal(t, "damaged", values[layout.Accounts+"broken"])

	var account tiersv1.Account
	require.NoError(t, record.Decode([]byte(values[layout.Accounts+"acme"]), &account))
	require.Len(t, account.Keys, 1)
	require.Equal(t, "working", account.Keys[0].Id)
	require.Equal(t, "s-e0e7682aef80", account.Subscriptions[0].Id, "the id that format 2 showed")
	require.Zero(t, account.Subscriptions[0].Until)

	var revoked tiersv1.RevokedKey
	require.NoError(t, record.Decode([]byte(values[layout.Record(layout.KindRevokedKeys, hex.EncodeToString([]byte("beta7")))]), &revoked))
	require.Equal(t, "beta 7", revoked.Account+" "+revoked.Key.Id)
}

func TestAStepThatIsInterruptedAfterAnyWriteComesToTheSameResult(t *testing.T) {
	etcd, began := etcdtest.Start(t), time.Now()
	plantFormat1Accounts(t, etcd)
	require.NoError(t, Run(t.Context(), etcd, 1, began))
	want := contents(t, etcd)

	_, err := etcd.Delete(t.Context(), layout.Root, clientv3.WithPrefix())
	require.NoError(t, err)
	plantFormat1Accounts(t, etcd)
	interruptions := 0
	for position := FirstStep(1); position < End(); position++ {
		for writes := 0; runStepFor(t.Context(), etcd, position, began, writes) != nil; writes++ {
			interruptions++
			require.Less(t, writes, 100)
		}
		// A crash may also come after a step's last write, before the fence has recorded it.
		require.NoError(t, RunStep(t.Context(), etcd, position, began))
	}
	require.GreaterOrEqual(t, interruptions, 3)
	require.Equal(t, want, contents(t, etcd))
}

// runStepFor lets a step make only so many writes.
func runStepFor(ctx context.Context, etcd *clientv3.Client, position int, began time.Time, writes int) error {
	return RunStep(ctx, etcdclient.WithKV(etcd, etcdclient.ConditionalKV{KV: etcd.KV, Condition: func() (clientv3.Cmp, error) {
		writes--
		if writes < 0 {
			return clientv3.Cmp{}, errors.New("interrupted")
		}
		return etcdclient.Unchanged("absent", 0), nil
	}}), position, began)
}

func TestThePresentFormatNeedsNoStep(t *testing.T) {
	require.Equal(t, End(), FirstStep(record.Version))
}
