// Package migrate converts what earlier releases stored into the present format,
// so that no other package needs to know an older one. Old exports and audit entries
// cannot be rewritten, and server/admin/oldformat reads those.
//
// The conversion is a chain of steps. It runs when a replica first opens older data,
// and when an older backup is restored, while no replica reads or writes. The fence
// records each finished step in etcd, so after a crash only the unfinished step runs again.
package migrate

import (
	"context"
	"fmt"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// A step is one conversion.
//
// It may be interrupted and run again, and several replicas may run it at once. So
// it must come to the same result when some of its writes have already been made.
type step struct {
	// format is the first stored format that does not need the step.
	format int
	// name completes the sentence "cannot ...".
	name string
	run  func(context.Context, *data) error
}

// chain lists the steps in order. etcd stores positions in it, so add new steps at the end.
func chain() []step {
	return []step{
		{3, "give each subscription an id", identifySubscriptions},
		{3, "move revoked keys out of their accounts", moveOutRevokedKeys},
		{3, "note when the closed days ended", timeClosedDays},
		{3, "count the year from history", countTheYear},
		{3, "begin the record of what billing months included", beginTerms},
	}
}

// FirstStep returns the position in the chain at which data of this format begins.
func FirstStep(format int) int {
	if first := slices.IndexFunc(chain(), func(s step) bool { return s.format > format }); first >= 0 {
		return first
	}
	return End()
}

// End is the position after the last step.
func End() int { return len(chain()) }

// RunStep runs the step at a position. began is when the whole conversion began,
// and must be the same each time that a step is repeated.
func RunStep(ctx context.Context, etcd *clientv3.Client, position int, began time.Time) error {
	s, d := chain()[position], &data{etcd: etcd, now: began}
	err := s.run(ctx, d)
	if err == nil {
		err = d.flush(ctx)
	}
	if err != nil {
		return fmt.Errorf("cannot %s: %w", s.name, err)
	}
	return nil
}

// Run runs every step that data of this format needs, and keeps no record of its progress.
func Run(ctx context.Context, etcd *clientv3.Client, format int, now time.Time) error {
	for position := FirstStep(format); position < End(); position++ {
		if err := RunStep(ctx, etcd, position, now); err != nil {
			return err
		}
	}
	return nil
}
