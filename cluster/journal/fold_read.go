package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"example.com/rlsd/cluster/history"
	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/mirror"
	"example.com/rlsd/internal/etcd/record"
)

const (
	// maxFoldedRuns keeps the switch within etcd's 128 operations a transaction.
	maxFoldedRuns = 100
)

// fold is what one snapshot replaces: the previous one, and a span of each run's
// records. They are too large to be held, so they are read from etcd more than once.
type fold struct {
	now             time.Time
	pointerRevision int64
	previous        journalv1.Snapshot
	// spans are by run. The first reading fixes them.
	spans map[string]keySpan
	// partial says that there are more runs than one snapshot can fold.
	partial bool
	// firstClosing is the earliest second at which a day that the next snapshot holds can be closed.
	firstClosing int64

	// listing reads at no fixed revision, since etcd could compact that away meanwhile. This
	// is safe: records never change, and whoever deletes any also makes this fold fail.
	listing mirror.Listing
	decoder *decoder
}

// keySpan is those of one run's records that were read. Its later ones sort after last.
type keySpan struct{ first, last string }

func (j *Journal) beginFold(ctx context.Context, now time.Time) (*fold, error) {
	response, err := j.config.Etcd.Get(ctx, layout.Snapshot)
	if err != nil {
		return nil, err
	}
	f := &fold{now: now, spans: map[string]keySpan{}, listing: mirror.Listing{Client: j.config.Etcd}, decoder: j.newDecoder()}
	for _, kv := range response.Kvs {
		f.pointerRevision = kv.ModRevision
		if err := record.Decode(kv.Value, &f.previous); errors.Is(err, record.ErrTooNew) {
			return nil, err
		}
	}
	return f, nil
}

// readHistory is the first reading. It adds up the days that the records hold.
func (j *Journal) readHistory(ctx context.Context, f *fold) (*history.Ledger, error) {
	ledger := j.newStoredLedger()
	add := func(deltas []counters.Delta) { ledger.Add(deltas...) }
	// Damaged journal records were logged when they arrived. Nothing watches the chunks, so theirs are logged here.
	err := f.read(ctx, generationPrefix(f.previous.Generation), nil, add, j.nameDamaged)
	if err == nil && f.previous.Restored {
		err = j.forgetArchivedDays(ctx, f, ledger)
	}
	if err != nil {
		return nil, err
	}
	return ledger, f.read(ctx, layout.Journal, f.extendSpan, add, nil)
}

// readCounters adds up the counters that belong to one of several parts.
func (j *Journal) readCounters(ctx context.Context, f *fold, part, parts uint64) (*counters.Table, error) {
	config := j.config.Counters
	config.Budget = j.snapshotBudget().Part(int64(parts))
	table := counters.NewTable(config)
	add := func(deltas []counters.Delta) {
		table.Add(f.now.Unix(), slices.DeleteFunc(deltas, func(delta counters.Delta) bool {
			return parts > 1 && (xxhash.Sum64String(delta.Key)+delta.Once.ID)%parts != part
		})...)
	}
	if err := f.read(ctx, generationPrefix(f.previous.Generation), nil, add, nil); err != nil {
		return nil, err
	}
	return table, f.read(ctx, layout.Journal, f.inSpan, add, nil)
}

// extendSpan takes in a run's next record, unless that is one run too many.
func (f *fold) extendSpan(key string) bool {
	span, known := f.spans[runOf(key)]
	if !known && len(f.spans) == maxFoldedRuns {
		f.partial = true
		return false
	} else if !known {
		span.first = key
	}
	f.spans[runOf(key)] = keySpan{span.first, key}
	return true
}

func (f *fold) inSpan(key string) bool {
	span := f.spans[runOf(key)]
	return span.first <= key && key <= span.last
}

// read passes on the deltas of the records under prefix that wanted accepts, or of all if
// it is nil. It drops a damaged record, and fails on one of a newer format.
func (f *fold) read(ctx context.Context, prefix string, wanted func(key string) bool, add func([]counters.Delta), onDamage func(*mvccpb.KeyValue, error)) error {
	return f.listing.Each(ctx, prefix, recordsPerPage, func(kv *mvccpb.KeyValue) error {
		if wanted != nil && !wanted(string(kv.Key)) {
			return nil
		}
		deltas, err := f.decoder.decode(kv.Value, f.now.Unix())
		if errors.Is(err, record.ErrTooNew) {
			return fmt.Errorf("%s: %w", kv.Key, err)
		} else if err != nil && onDamage != nil {
			onDamage(kv, err)
		}
		add(deltas)
		return nil
	})
}
