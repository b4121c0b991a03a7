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
func (f *Fence) open(ctx context.Context, found reading) error {
	if giveWay, err := f.mustGiveWay(ctx, found); err != nil {
		return err
	} else if giveWay {
		return f.refuse(ErrLost)
	}
	if found.marker.exists() || found.needsConversion() {
		return f.use(ctx, found)
	}
	if !found.written && !f.config.Exclusive {
		if f.emptySince.IsZero() {
			f.emptySince = time.Now()
		}
		if time.Since(f.emptySince) < emptyFor {
			return f.refuse(errNotOpen)
		}
		if err := f.config.CheckNew(ctx); err != nil {
			return err
		}
	}
	created, err := f.writeMarker(ctx, found.marker, f.successor(found.marker, storagev1.Origin_ORIGIN_UNSPECIFIED))
	switch {
	case errors.Is(err, ErrOldReplica):
		return f.refuse(err)
	case errors.Is(err, etcdclient.ErrRaced):
		return errNotOpen
	case err == nil:
		f.adopt(created)
	}
	return err
}

// use adopts etcd's marker, after converting the data if it is in an older format.
func (f *Fence) use(ctx context.Context, found reading) error {
	if !found.needsConversion() {
		f.adopt(found.marker)
		return nil
	}
	converted, err := f.convert(ctx, found)
	if err == nil {
		f.adopt(converted)
	}
	return err
}
