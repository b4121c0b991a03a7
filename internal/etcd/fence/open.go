package fence

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	storagev1 "example.com/rlsd/gen/rlsd/storage/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
)

// emptyFor is how long an outside etcd must stay empty before a replica believes
// that it is new. Replicas that hold its lost data reconnect and say so sooner.
const emptyFor = 2 * time.Second

// open is the check of a replica that has no marker yet.
func (d *Dataset) open(ctx context.Context, found reading) error {
	if giveWay, err := d.mustGiveWay(ctx, found); err != nil {
		return err
	} else if giveWay {
		return d.refuse(ErrLost)
	}
	if found.marker.exists() {
		d.adopt(found.marker)
		return nil
	}
	if !found.written && !d.config.Exclusive {
		if d.emptySince.IsZero() {
			d.emptySince = time.Now()
		}
		if time.Since(d.emptySince) < emptyFor {
			return d.refuse(errNotOpen)
		}
		if err := d.config.CheckNew(ctx); err != nil {
			return err
		}
	}
	created, err := d.writeMarker(ctx, found.marker, storagev1.Origin_ORIGIN_UNSPECIFIED)
	switch {
	case errors.Is(err, rpctypes.ErrNoSpace) && found.written:
		// A full etcd takes no writes of any format, so the upgrade can wait while the replica answers.
		d.adopt(found.marker)
	case errors.Is(err, ErrFormat1):
		return d.refuse(err)
	case errors.Is(err, etcdclient.ErrRaced):
		return errNotOpen
	case err == nil:
		d.adopt(created)
	}
	return err
}

// writeMarker replaces the marker, together with the other operations.
//
// Writing the first marker is the whole upgrade from format 1, whose records are
// read as they are. It is one transaction, so a crash cannot leave half of it.
func (d *Dataset) writeMarker(ctx context.Context, previous *marker, origin storagev1.Origin, operations ...clientv3.Op) (*marker, error) {
	ctx, cancel := context.WithTimeout(ctx, etcdclient.PageTimeout)
	defer cancel()
	next, err := newMarker(cmp.Or(previous.GetId(), d.ID()), origin)
	if err != nil {
		return nil, err
	}
	conditions := []clientv3.Cmp{previous.unchanged()}
	operations = append(operations, clientv3.OpPut(layout.Marker, next.encoded))
	if !previous.exists() {
		stillNone, err := d.noFormat1Replicas(ctx)
		if err != nil {
			return nil, err
		}
		// Format 1 knows no marker, but it neither starts nor joins once the replicas' secret is in a newer format.
		secret, err := record.Encode(&journalv1.Secret{Value: rand.Text()})
		if err != nil {
			return nil, err
		}
		conditions, operations = append(conditions, stillNone), append(operations, clientv3.OpPut(layout.Secret, string(secret)))
	}
	response, err := d.config.Etcd.Txn(ctx).If(conditions...).Then(operations...).Commit()
	if err != nil {
		return nil, err
	} else if !response.Succeeded {
		return nil, etcdclient.ErrRaced
	}
	return next, nil
}

// noFormat1Replicas returns ErrFormat1, or a condition that holds while no replica has registered since.
func (d *Dataset) noFormat1Replicas(ctx context.Context) (clientv3.Cmp, error) {
	members, err := d.config.Etcd.Get(ctx, layout.Members, clientv3.WithPrefix())
	if err != nil {
		return clientv3.Cmp{}, err
	}
	for _, kv := range members.Kvs {
		var member journalv1.Member
		running := !d.config.Exclusive && kv.Lease != 0 && record.Decode(kv.Value, &member) == nil && !member.GetLeft()
		if running && record.FormatOf(kv.Value) == 1 {
			return clientv3.Cmp{}, ErrFormat1
		}
	}
	return clientv3.Compare(clientv3.ModRevision(layout.Members), "<", members.Header.Revision+1).WithPrefix(), nil
}
