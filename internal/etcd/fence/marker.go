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

	storagev1 "example.com/rlsd/gen/rlsd/storage/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
)

// marker is the marker key's value. Without one, both fields are empty.
type marker struct {
	*storagev1.Marker
	encoded string
}

func newMarker(id string, origin storagev1.Origin) (*marker, error) {
	message := &storagev1.Marker{Id: cmp.Or(id, rand.Text()), Origin: origin, Nonce: rand.Text(), Written: timestamppb.Now()}
	encoded, err := record.Encode(message)
	return &marker{message, string(encoded)}, err
}

func (m *marker) exists() bool { return m.encoded != "" }

// unchanged compares values and not revisions, which repeat once etcd has begun anew.
func (m *marker) unchanged() clientv3.Cmp {
	if !m.exists() {
		return clientv3.Compare(clientv3.CreateRevision(layout.Marker), "=", 0)
	}
	return clientv3.Compare(clientv3.Value(layout.Marker), "=", m.encoded)
}

// reading is what etcd says about its data at one moment.
type reading struct {
	marker *marker
	// written says that rlsd has stored plans here, in any format.
	written bool
	notices []*mvccpb.KeyValue
}

func (d *Dataset) read(ctx context.Context) (reading, error) {
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), etcdclient.Timeout)
	defer cancel()
	response, err := d.config.Etcd.Txn(ctx).Then(
		clientv3.OpGet(layout.Marker), clientv3.OpGet(layout.TiersHead), clientv3.OpGet(layout.Holders, clientv3.WithPrefix()),
	).Commit()
	if err != nil {
		return reading{}, fmt.Errorf("read from etcd: %w", err)
	}
	answer := func(i int) []*mvccpb.KeyValue { return response.Responses[i].GetResponseRange().GetKvs() }
	found := reading{marker: &marker{}, written: len(answer(1)) > 0, notices: answer(2)}
	for _, kv := range answer(0) {
		found.marker = &marker{&storagev1.Marker{}, string(kv.Value)}
		// A damaged marker has no id. It still serves a replica that starts on it.
		if err := record.Decode(kv.Value, found.marker.Marker); errors.Is(err, record.ErrTooNew) {
			return reading{}, fmt.Errorf("%s: %w", layout.Marker, err)
		}
	}
	return found, nil
}

// HasAccountsOrRules reports whether etcd holds any account or any domain of rules.
func (d *Dataset) HasAccountsOrRules(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, etcdclient.PageTimeout)
	defer cancel()
	for _, prefix := range []string{layout.Accounts, layout.Rules} {
		response, err := d.config.Etcd.Get(ctx, prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
		if err != nil || response.Count > 0 {
			return err == nil, err
		}
	}
	return false, nil
}
