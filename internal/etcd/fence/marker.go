package fence

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/types/known/timestamppb"

	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	storagev1 "example.com/rlsd/gen/rlsd/storage/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/migrate"
	"example.com/rlsd/internal/etcd/record"
)

// marker is the marker key's value. If etcd has no marker, all its fields are empty.
type marker struct {
	*storagev1.Marker
	encoded string
	// format is the one that it was written in, or 0 if it is damaged.
	format int
}

// successor returns what replaces a marker, for the same data.
func (f *Fence) successor(previous *marker, origin storagev1.Origin) *storagev1.Marker {
	return &storagev1.Marker{Id: cmp.Or(previous.GetId(), f.ID(), rand.Text()), Origin: origin, Nonce: rand.Text(), Written: timestamppb.Now()}
}

// writeMarker replaces the marker, in one transaction with the other operations.
func (f *Fence) writeMarker(ctx context.Context, previous *marker, next *storagev1.Marker, operations ...clientv3.Op) (*marker, error) {
	ctx, cancel := context.WithTimeout(ctx, etcdclient.PageTimeout)
	defer cancel()
	encoded, err := record.Encode(next)
	if err != nil {
		return nil, err
	}
	conditions := []clientv3.Cmp{previous.unchanged()}
	operations = append(operations, clientv3.OpPut(layout.Marker, string(encoded)))
	if previous.format < record.Version {
		condition, bar, err := migrate.BarOldReplicas(ctx, f.config.Etcd, f.config.Exclusive)
		if err != nil {
			return nil, err
		}
		conditions, operations = append(conditions, condition), append(operations, bar)
	}
	response, err := f.config.Etcd.Txn(ctx).If(conditions...).Then(operations...).Commit()
	if err != nil {
		return nil, err
	} else if !response.Succeeded {
		return nil, etcdclient.ErrRaced
	}
	return &marker{next, string(encoded), record.Version}, nil
}

// fencedBy returns a client whose writes fail with the given error once the marker has changed.
func (f *Fence) fencedBy(m *marker, failed error) *clientv3.Client {
	return etcdclient.WithKV(f.config.Etcd, etcdclient.ConditionalKV{
		KV: f.config.Etcd.KV, Failed: failed,
		Condition: func() (clientv3.Cmp, error) { return m.unchanged(), nil },
	})
}

func (m *marker) exists() bool { return m.encoded != "" }

// unchanged is the condition that etcd still has this marker. It compares the value and not
// the revision, because an emptied etcd counts its revisions from 1 again.
func (m *marker) unchanged() clientv3.Cmp {
	if !m.exists() {
		return clientv3.Compare(clientv3.CreateRevision(layout.Marker), "=", 0)
	}
	return clientv3.Compare(clientv3.Value(layout.Marker), "=", m.encoded)
}

// reading is what etcd says about its data at one moment.
type reading struct {
	marker *marker
	// format is that of the data. An empty etcd counts as being in the present format.
	format int
	// written says that rlsd has stored plans here.
	written bool
	// notices are those of the replicas that hold lost data. See lost.go.
	notices []*mvccpb.KeyValue
}

func (f *Fence) read(ctx context.Context) (reading, error) {
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), etcdclient.Timeout)
	defer cancel()
	response, err := f.config.Etcd.Txn(ctx).Then(
		clientv3.OpGet(layout.Marker), clientv3.OpGet(layout.TiersHead), clientv3.OpGet(layout.Secret),
		clientv3.OpGet(layout.Holders, clientv3.WithPrefix()),
	).Commit()
	if err != nil {
		return reading{}, fmt.Errorf("read from etcd: %w", err)
	}
	answer := func(i int) []*mvccpb.KeyValue { return response.Responses[i].GetResponseRange().GetKvs() }
	found := reading{marker: &marker{}, format: record.Version, written: len(answer(1)) > 0, notices: answer(3)}
	if found.written {
		found.format = migrate.UnmarkedFormat // until a marker says otherwise
	}
	for _, kv := range answer(0) {
		found.marker = &marker{Marker: &storagev1.Marker{}, encoded: string(kv.Value)}
		err := record.Decode(kv.Value, found.marker.Marker)
		if errors.Is(err, record.ErrTooNew) {
			return reading{}, fmt.Errorf("%s: %w", layout.Marker, err)
		} else if err == nil {
			found.marker.format = record.FormatOf(kv.Value)
			found.format = found.marker.format
		}
	}
	// A marker that is damaged, or was deleted by hand, names no format. The replicas' secret
	// is written with each format's first marker, so it tells whether the data was converted.
	for _, kv := range answer(2) {
		if found.marker.format == 0 && record.Decode(kv.Value, &journalv1.Secret{}) == nil {
			found.format = record.FormatOf(kv.Value)
		}
	}
	return found, nil
}

// HasAccountsOrRules reports whether etcd holds any account or any domain of rules.
func (f *Fence) HasAccountsOrRules(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, etcdclient.PageTimeout)
	defer cancel()
	for _, prefix := range []string{layout.Accounts, layout.Rules} {
		response, err := f.config.Etcd.Get(ctx, prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
		if err != nil || response.Count > 0 {
			return err == nil, err
		}
	}
	return false, nil
}
