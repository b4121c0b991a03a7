package fence

import (
	"context"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	storagev1 "example.com/rlsd/gen/rlsd/storage/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/migrate"
	"example.com/rlsd/internal/etcd/record"
)

// needsConversion reports whether the data is in an older format, wholly or in part.
func (r reading) needsConversion() bool {
	return r.marker.GetConversion() != nil || r.format < record.Version
}

// convert brings older data to the present format, and returns the marker that says so.
//
// Several replicas may do this at once. Each step's writes are conditional on the marker
// that names the step. So when one replica finishes a step, the writes of the slower
// ones fail, and those go on from the new marker at their next check.
func (d *Dataset) convert(ctx context.Context, found reading) (*marker, error) {
	_ = d.refuse(ErrConverting)
	current, err := d.beginConversion(ctx, found)
	for err == nil && current.GetConversion() != nil {
		current, err = d.runStep(ctx, current)
	}
	switch {
	case errors.Is(err, ErrOldReplica):
		return nil, d.refuse(ErrOldReplica)
	case errors.Is(err, etcdclient.ErrRaced):
		return nil, errNotOpen
	case errors.Is(err, rpctypes.ErrNoSpace):
		return nil, d.refuse(fmt.Errorf("%w, but etcd is full; it goes on by itself once etcd has space and no alarm", ErrConverting))
	case err != nil:
		return nil, err
	}
	d.config.Log.Info("converted the stored data", "format", record.Version)
	return current, nil
}

func (d *Dataset) beginConversion(ctx context.Context, found reading) (*marker, error) {
	if found.marker.GetConversion() != nil {
		return found.marker, nil
	}
	next := d.successor(found.marker, found.marker.GetOrigin())
	if found.marker.exists() {
		// The marker keeps its date, which mustGiveWay takes for the time when the data began.
		next.Written = found.marker.GetWritten()
	}
	next.Conversion = &storagev1.Conversion{NextStep: int32(migrate.FirstStep(found.format)), Began: timestamppb.New(d.config.Now())}
	return d.writeMarker(ctx, found.marker, next)
}

// runStep runs the step that the marker names, if one is left, and then moves the marker on.
func (d *Dataset) runStep(ctx context.Context, current *marker) (*marker, error) {
	next := proto.CloneOf(current.Marker)
	step := int(next.Conversion.NextStep)
	if step >= migrate.End() {
		next.Conversion = nil
		return d.writeMarker(ctx, current, next)
	}
	d.config.Log.Info("converting the stored data", "format", record.Version, "step", step+1, "of", migrate.End())
	if err := migrate.RunStep(ctx, d.fencedBy(current, etcdclient.ErrRaced), step, next.Conversion.Began.AsTime()); err != nil {
		return nil, err
	}
	next.Conversion.NextStep++
	return d.writeMarker(ctx, current, next)
}
