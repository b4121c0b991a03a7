package migrate

import (
	"context"
	"crypto/rand"
	"errors"

	clientv3 "go.etcd.io/etcd/client/v3"

	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
)

// UnmarkedFormat is the format of data that has plans but no marker.
const UnmarkedFormat = 1

// ErrOldReplica says that the data cannot be converted yet.
var ErrOldReplica = errors.New("a replica of an earlier release still runs; stop all of those, and this one will start")

// BarOldReplicas prepares the transaction that writes the present format's first marker. It returns
// a condition that no replica has registered meanwhile, and a write that keeps older ones from starting.
// It fails with ErrOldReplica while one still runs, unless exclusive says that no other process can reach this etcd.
func BarOldReplicas(ctx context.Context, etcd clientv3.KV, exclusive bool) (clientv3.Cmp, clientv3.Op, error) {
	members, err := etcd.Get(ctx, layout.Members, clientv3.WithPrefix())
	if err != nil {
		return clientv3.Cmp{}, clientv3.Op{}, err
	}
	for _, kv := range members.Kvs {
		var member journalv1.Member
		running := !exclusive && kv.Lease != 0 && record.Decode(kv.Value, &member) == nil && !member.GetLeft()
		if running && record.FormatOf(kv.Value) < record.Version {
			return clientv3.Cmp{}, clientv3.Op{}, ErrOldReplica
		}
	}
	noneSince := clientv3.Compare(clientv3.ModRevision(layout.Members), "<", members.Header.Revision+1).WithPrefix()
	// Format 1 knows no marker, but it neither starts nor joins once the replicas' secret is in a newer format.
	secret, err := record.Encode(&journalv1.Secret{Value: rand.Text()})
	return noneSince, clientv3.OpPut(layout.Secret, string(secret)), err
}
