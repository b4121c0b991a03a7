package fence

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"

	storagev1 "example.com/rlsd/gen/rlsd/storage/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
)

var errOtherRestore = errors.New("another restore has taken over, or etcd has lost its data")

// Replace lets rewrite change the data while no replica writes or reads it. The
// replicas answer from their last copy meanwhile, and then load the new data.
// If rewrite fails they go on doing so, until a later Replace succeeds.
func (d *Dataset) Replace(ctx context.Context, rewrite func(clientv3.KV) error) error {
	found, err := d.read(ctx)
	if err != nil {
		return err
	}
	// A mirror that sees its head key go stops following its watch.
	restoring, err := d.writeMarker(ctx, found.marker, storagev1.Origin_ORIGIN_RESTORING, clientv3.OpDelete(layout.TiersHead), clientv3.OpDelete(layout.ClusterHead))
	if err != nil {
		return err
	}
	err = rewrite(etcdclient.Fence{
		KV: d.config.Etcd.KV, Failed: errOtherRestore,
		Condition: func() (clientv3.Cmp, error) { return restoring.unchanged(), nil },
	})
	if err == nil {
		_, err = d.writeMarker(ctx, restoring, storagev1.Origin_ORIGIN_RESTORED, clientv3.OpPut(layout.TiersHead, rand.Text()), clientv3.OpPut(layout.ClusterHead, rand.Text()))
	}
	if err != nil {
		return fmt.Errorf("%w; %w", err, ErrRestoring)
	}
	_ = d.check(ctx) // This only hastens what Run would do.
	return nil
}
