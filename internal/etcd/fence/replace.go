package fence

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"

	storagev1 "example.com/rlsd/gen/rlsd/storage/v1"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/migrate"
)

var errOtherRestore = errors.New("another restore has taken over, or etcd has lost its data")

// Replace lets rewrite change the data while no replica writes or reads it. The
// replicas answer from their last copy meanwhile, and then load the new data.
// If rewrite fails they go on doing so, until a later Replace succeeds.
// format is that of the records which rewrite stores.
func (f *Fence) Replace(ctx context.Context, format int, rewrite func(clientv3.KV) error) error {
	found, err := f.read(ctx)
	if err != nil {
		return err
	}
	// Deleting the head keys makes the mirrors stop following their watches, so that
	// no replica applies half of a restore.
	restoring, err := f.writeMarker(ctx, found.marker, f.successor(found.marker, storagev1.Origin_ORIGIN_RESTORING),
		clientv3.OpDelete(layout.TiersHead), clientv3.OpDelete(layout.ClusterHead))
	if err != nil {
		return err
	}
	etcd := f.fencedBy(restoring, errOtherRestore)
	err = rewrite(etcd)
	if err == nil {
		err = migrate.Run(ctx, etcd, format, f.config.Now())
	}
	if err == nil {
		_, err = f.writeMarker(ctx, restoring, f.successor(restoring, storagev1.Origin_ORIGIN_RESTORED),
			clientv3.OpPut(layout.TiersHead, rand.Text()), clientv3.OpPut(layout.ClusterHead, rand.Text()))
	}
	if err != nil {
		return fmt.Errorf("%w; %w", err, ErrRestoring)
	}
	_ = f.check(ctx) // This only hastens what Run would do.
	return nil
}
