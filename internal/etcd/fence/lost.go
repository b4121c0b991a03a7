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

// slowestHolder is how late a replica may find its data gone, and still stop those that began anew.
// One that wakes after longer must not stop a service that has since been put to use.
const slowestHolder = time.Hour

// errGaveWay stops a replica that took an emptied etcd for a new one,
// because those that hold the data were slow to reach it. Started again, it waits.
var errGaveWay = fmt.Errorf("stopping, so as not to answer without the accounts: %w", ErrLost)

// postNotice keeps a key in etcd which says that this replica holds data that etcd does not.
func (d *Dataset) postNotice(ctx context.Context, found reading) error {
	if slices.ContainsFunc(found.notices, func(kv *mvccpb.KeyValue) bool { return string(kv.Key) == d.notice.Key }) {
		return nil
	}
	d.withdrawNotice()
	if d.lostSince.IsZero() {
		d.lostSince = time.Now()
	}
	notice, err := record.Encode(&storagev1.Notice{Dataset: d.ID(), Since: timestamppb.New(d.lostSince)})
	if err != nil {
		return err
	}
	d.notice, err = etcdclient.PutLeased(ctx, d.config.Etcd, layout.Holders, string(notice))
	return err
}

func (d *Dataset) withdrawNotice() {
	if d.notice.Release != nil {
		d.notice.Release()
		d.notice = etcdclient.LeasedKey{}
	}
}

// mustGiveWay reports whether a replica holds other data, and etcd's is only what has
// come since the loss. Otherwise one sign-up would make the empty beginning permanent.
// Data that is older and in use, or that somebody restored, is never given up for a notice.
func (d *Dataset) mustGiveWay(ctx context.Context, found reading) (bool, error) {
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
	if !otherIsHeld || d.sawAccountsOrRules {
		return false, nil
	}
	var err error
	d.sawAccountsOrRules, err = d.HasAccountsOrRules(ctx)
	return !d.sawAccountsOrRules, err
}
