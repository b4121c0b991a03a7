package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	"example.com/rlsd/internal/etcdclient"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/internal/mirror"
	"example.com/rlsd/internal/pace"
	"example.com/rlsd/internal/record"
)

const (
	// maxFoldedWriters keeps the switch within etcd's 128 operations a transaction.
	maxFoldedWriters = 100
	// deltasPerStep take about a millisecond to add up.
	deltasPerStep = 4096
)

// fold is what one snapshot replaces.
type fold struct {
	now             time.Time
	pointerRevision int64
	previous        journalv1.Snapshot
	spans           []keySpan
	// partial says that there are more writers than one snapshot can fold.
	partial bool
	// counts is what the previous snapshot and the spans add up to.
	*counts
	decoder decoder
	pacer   *pace.Pacer
}

// keySpan is the run of one writer's records that was read. Its later ones sort after last.
type keySpan struct{ first, last string }

// snapshot folds the journal and the previous snapshot into a new one. Until its
// last transaction it has changed nothing that anyone reads, and that
// transaction fails if another replica got there first.
func (j *Journal) snapshot(ctx context.Context, now time.Time) error {
	// Records that arrive from here on lower it again, and so does what this snapshot leaves.
	oldestLeft := j.stored.oldest.take()
	defer func() { j.stored.oldest.lowerTo(oldestLeft) }()
	f, err := j.readFold(ctx, now)
	if err != nil {
		return err
	}
	next := &journalv1.Snapshot{Generation: rand.Text()}
	prefix := generationPrefix(next.Generation)
	writes, err := j.writeChunks(ctx, f, next)
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), etcdclient.Timeout)
		defer cancel()
		_, _ = j.config.Etcd.Delete(ctx, prefix, clientv3.WithPrefix()) // or the next snapshot will
		return err
	}

	pointer, err := record.Encode(next)
	if err != nil {
		return err
	}
	writes = append(writes, clientv3.OpPut(snapshotKey, string(pointer)), j.config.Mirror.Touch())
	writes = append(writes, etcdclient.DeleteAllBut(chunksPrefix, prefix)...)
	for _, span := range f.spans {
		writes = append(writes, clientv3.OpDelete(span.first, clientv3.WithRange(etcdclient.After(span.last))))
	}
	revision, err := j.commit(ctx, f, writes...)
	if err != nil {
		return err
	}
	j.metrics.snapshots.Inc()
	if !f.partial {
		oldestLeft = append(f.ledger.Days(), noDay)[0]
	}
	return j.config.Mirror.WaitFor(ctx, revision)
}

// commit writes only while the snapshot that f replaces is still the current one.
func (j *Journal) commit(ctx context.Context, f *fold, ops ...clientv3.Op) (revision int64, err error) {
	response, err := j.config.Etcd.Txn(ctx).If(etcdclient.Unchanged(snapshotKey, f.pointerRevision)).Then(ops...).Commit()
	if err != nil {
		return 0, err
	}
	if !response.Succeeded {
		return 0, etcdclient.ErrRaced
	}
	return response.Header.Revision, nil
}

// readFold adds up the previous snapshot and the journal, a page at a time.
func (j *Journal) readFold(ctx context.Context, now time.Time) (*fold, error) {
	response, err := j.config.Etcd.Get(ctx, snapshotKey)
	if err != nil {
		return nil, err
	}
	f := &fold{now: now, counts: j.newCounts(), pacer: j.config.DecidedCalls.Pacer()}
	for _, kv := range response.Kvs {
		f.pointerRevision = kv.ModRevision
		if err := record.Decode(kv.Value, &f.previous); errors.Is(err, record.ErrTooNew) {
			return nil, err
		}
	}
	// The listing needs no one revision, which compaction could overtake. Records never
	// change, and only a switch of snapshots deletes any, which makes this fold fail.
	listing := mirror.Listing{Client: j.config.Etcd}
	err = listing.Each(ctx, generationPrefix(f.previous.Generation), recordsPerPage, func(kv *mvccpb.KeyValue) error {
		err := f.addRecord(kv)
		if errors.Is(err, record.ErrDamaged) {
			j.nameDamaged(kv, err)
			return nil
		}
		return err
	})
	if err == nil && f.previous.Restored {
		err = j.forgetArchivedDays(ctx, f.ledger)
	}
	if err != nil {
		return nil, err
	}
	return f, listing.Each(ctx, journalPrefix, recordsPerPage, func(kv *mvccpb.KeyValue) error {
		if !f.include(string(kv.Key)) {
			return nil
		}
		// The tail has named the journal's damaged records already.
		if err := f.addRecord(kv); !errors.Is(err, record.ErrDamaged) {
			return err
		}
		return nil
	})
}

// include notes the key of the journal's next record, unless its writer is one too many.
func (f *fold) include(key string) bool {
	switch n := len(f.spans); {
	case n > 0 && strings.HasPrefix(f.spans[n-1].last, journalPrefix+writerOf(key)+"/"):
		f.spans[n-1].last = key
	case n < maxFoldedWriters:
		f.spans = append(f.spans, keySpan{key, key})
	default:
		f.partial = true
		return false
	}
	return true
}

func (f *fold) addRecord(kv *mvccpb.KeyValue) error {
	deltas, err := f.decoder.decode(kv.Value, f.now.Unix())
	if err != nil {
		return fmt.Errorf("%s: %w", kv.Key, err)
	}
	for some := range slices.Chunk(deltas, deltasPerStep) {
		f.add(f.now.Unix(), some)
		f.pacer.Step()
	}
	return nil
}

// writeChunks writes the next snapshot's chunks and the days that it closes. It
// returns the operations that make those days part of history.
func (j *Journal) writeChunks(ctx context.Context, f *fold, next *journalv1.Snapshot) ([]clientv3.Op, error) {
	closed, err := j.closeDays(ctx, f, next)
	if err != nil {
		return nil, err
	}
	var out encoder
	f.export(f.now.Unix(), func(deltas []meter.Delta) {
		out.add(deltas)
		f.pacer.Step()
	})
	f.table = nil // The collector may have it while the chunks are written.
	for i, chunk := range out.finish() {
		next.Bytes += int64(len(chunk))
		if _, err := j.config.Etcd.Put(ctx, chunkKey(next.Generation, uint64(i+1)), string(chunk)); err != nil {
			return nil, err
		}
		f.pacer.Step()
	}
	return closed, nil
}
