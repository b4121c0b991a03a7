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
func (f *Fence) convert(ctx context.Context, found reading) (*marker, error) {
	_ = f.refuse(ErrConverting)
	current, err := f.beginConversion(ctx, found)
	for err == nil && current.GetConversion() != nil {
		current, err = f.runStep(ctx, current)
	}
	switch {
	case errors.Is(err, ErrOldReplica):
		return nil, f.refuse(ErrOldReplica)
	case errors.Is(err, etcdclient.ErrRaced):
		return nil, errNotOpen
	case errors.Is(err, rpctypes.ErrNoSpace):
		return nil, f.refuse(fmt.Errorf("%w, but etcd is full; it goes on by itself once etcd has space and no alarm", ErrConverting))
	case err != nil:
		return nil, err
	}
	f.config.Log.Info("converted the stored data", "format", record.Version)
	return current, nil
}

func (f *Fence) beginConversion(ctx context.Context, found reading) (*marker, error) {
	if found.marker.GetConversion() != nil {
		return found.marker, nil
	}
	next := f.successor(found.marker, found.marker.GetOrigin())
	if found.marker.exists() {
		// The marker keeps its date, which mustGiveWay takes for the time when the data began.
		next.Written = found.marker.GetWritten()
	}
	next.Conversion = &storagev1.Conversion{NextStep: int32(migrate.FirstStep(found.format)), Began: timestamppb.New(f.config.Now())}
	return f.writeMarker(ctx, found.marker, next)
}

// runStep runs the step that the marker names, if one is left, and then moves the marker on.
func (f *Fence) runStep(ctx context.Context, current *marker) (*marker, error) {
	next := proto.CloneOf(current.Marker)
	step := int(next.Conversion.NextStep)
	if step >= migrate.End() {
		next.Conversion = nil
		return f.writeMarker(ctx, current, next)
	}
	f.config.Log.Info("converting the stored data", "format", record.Version, "step", step+1, "of", migrate.End())
	if err := migrate.RunStep(ctx, f.fencedBy(current, etcdclient.ErrRaced), step, next.Conversion.Began.AsTime()); err != nil {
		return nil, err
	}
	next.Conversion.NextStep++
	return f.writeMarker(ctx, current, next)
}
