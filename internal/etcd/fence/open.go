package fence

import (
	"context"
	"errors"
	"time"

	storagev1 "example.com/rlsd/gen/rlsd/storage/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
)

// emptyFor is how long an outside etcd must stay empty before a replica believes that it is
// new. If etcd has only lost its data, the running replicas post their notices within this time.
const emptyFor = 2 * time.Second

// open is the check of a replica that has not opened the data yet.
func (d *Dataset) open(ctx context.Context, found reading) error {
	if giveWay, err := d.mustGiveWay(ctx, found); err != nil {
		return err
	} else if giveWay {
		return d.refuse(ErrLost)
	}
	if found.marker.exists() || found.needsConversion() {
		return d.use(ctx, found)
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
	created, err := d.writeMarker(ctx, found.marker, d.successor(found.marker, storagev1.Origin_ORIGIN_UNSPECIFIED))
	switch {
	case errors.Is(err, ErrOldReplica):
		return d.refuse(err)
	case errors.Is(err, etcdclient.ErrRaced):
		return errNotOpen
	case err == nil:
		d.adopt(created)
	}
	return err
}

// use adopts etcd's marker, after converting the data if it is in an older format.
func (d *Dataset) use(ctx context.Context, found reading) error {
	if !found.needsConversion() {
		d.adopt(found.marker)
		return nil
	}
	converted, err := d.convert(ctx, found)
	if err == nil {
		d.adopt(converted)
	}
	return err
}
