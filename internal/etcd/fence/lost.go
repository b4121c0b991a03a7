package fence

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	storagev1 "example.com/rlsd/gen/rlsd/storage/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
)

// When etcd loses its data, the running replicas hold the only copy. Each of those holders
// posts a notice in etcd, and a replica that starts and sees a notice waits for a restore.
//
// A replica may start before any notice is there, for example while the holders are frozen.
// It then takes the empty etcd for a new one, and answers without the accounts. This file
// decides whether that replica must stop once a notice appears.

// slowestHolder is how long after new data began a holder's notice still stops the replicas
// that use the new data. After that the new data may be in real use, and a holder that
// wakes from a very long freeze must not bring the service down.
const slowestHolder = time.Hour

// errGaveWay stops a replica that took an emptied etcd for a new one. When the
// replica is started again, it sees the notice and waits for the restore.
var errGaveWay = fmt.Errorf("stopping, so as not to answer without the accounts: %w", ErrLost)

// postNotice keeps a key in etcd which says that this replica holds data that etcd does not.
func (f *Fence) postNotice(ctx context.Context, found reading) error {
	if slices.ContainsFunc(found.notices, func(kv *mvccpb.KeyValue) bool { return string(kv.Key) == f.notice.Key }) {
		return nil
	}
	f.withdrawNotice()
	if f.lostSince.IsZero() {
		f.lostSince = time.Now()
	}
	notice, err := record.Encode(&storagev1.Notice{Dataset: f.ID(), Since: timestamppb.New(f.lostSince)})
	if err != nil {
		return err
	}
	f.notice, err = etcdclient.PutLeased(ctx, f.config.Etcd, layout.Holders, string(notice))
	return err
}

func (f *Fence) withdrawNotice() {
	if f.notice.Release != nil {
		f.notice.Release()
		f.notice = etcdclient.LeasedKey{}
	}
}

// mustGiveWay reports whether this replica must leave etcd's data alone, because another
// replica holds the data that etcd had before.
//
// New data gives way to the old if it began within slowestHolder of the loss, or later, even if it
// has taken writes since. If it did not, a single new account would be enough to lose all the
// old ones. Data that began earlier gives way only if it has no accounts or rules. Data that
// somebody restored never does, since that person has chosen what the service should hold.
func (f *Fence) mustGiveWay(ctx context.Context, found reading) (bool, error) {
	if found.marker.GetOrigin() == storagev1.Origin_ORIGIN_RESTORED {
		return false, nil
	}
	otherIsHeld := false
	for _, kv := range found.notices {
		var notice storagev1.Notice
		if record.Decode(kv.Value, &notice) != nil || notice.GetDataset() == found.marker.GetId() {
			continue
		}
		if notice.GetSince().AsTime().Sub(found.marker.GetWritten().AsTime()) < slowestHolder {
			return true, nil
		}
		otherIsHeld = true
	}
	if !otherIsHeld || f.sawAccountsOrRules {
		return false, nil
	}
	var err error
	f.sawAccountsOrRules, err = f.HasAccountsOrRules(ctx)
	return !f.sawAccountsOrRules, err
}
