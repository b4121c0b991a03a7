package dataset

import (
	"context"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"

	storagev1 "example.com/rlsd/gen/rlsd/storage/v1"
	"example.com/rlsd/internal/etcdclient"
)

// errEmptyBesideHolder stops a replica that took an emptied etcd for a new one,
// because those that hold the data were slow to reach it. Started again, it waits.
var errEmptyBesideHolder = fmt.Errorf("stopping, so as not to answer without the accounts: %w", ErrLost)

// postNotice keeps a key in etcd which says that this replica holds data that etcd does not.
func (d *Dataset) postNotice(ctx context.Context, found reading) (err error) {
	if slices.ContainsFunc(found.notices, func(kv *mvccpb.KeyValue) bool { return string(kv.Key) == d.notice.Key }) {
		return nil
	}
	d.withdrawNotice()
	d.notice, err = etcdclient.PutLeased(ctx, d.config.Etcd, noticesPrefix, d.ID())
	return err
}

func (d *Dataset) withdrawNotice() {
	if d.notice.Release != nil {
		d.notice.Release()
		d.notice = etcdclient.LeasedKey{}
	}
}

// emptyBesideHolder reports whether etcd has no accounts and no rules while a replica holds other data.
// Data that has either, or that somebody restored, is never given up for a notice.
func (d *Dataset) emptyBesideHolder(ctx context.Context, found reading) (empty bool, err error) {
	holdsOther := func(kv *mvccpb.KeyValue) bool { return string(kv.Value) != found.marker.GetId() }
	if d.sawAccountsOrRules || found.marker.GetOrigin() == storagev1.Origin_ORIGIN_RESTORED || !slices.ContainsFunc(found.notices, holdsOther) {
		return false, nil
	}
	d.sawAccountsOrRules, err = d.HasAccountsOrRules(ctx)
	return !d.sawAccountsOrRules, err
}
