package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/cluster/history"
	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	"example.com/rlsd/internal/etcdclient"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/internal/mirror"
	"example.com/rlsd/internal/record"
)

const (
	// maxFoldedWriters keeps the switch within etcd's 128 operations a transaction.
	maxFoldedWriters = 100
	// A large table is folded in parts, so that folding needs a fraction of its memory.
	countersPerPart = 250_000
	maxParts        = 8
)

// fold is what one snapshot replaces.
type fold struct {
	now             time.Time
	pointerRevision int64
	previous        journalv1.Snapshot
	// records are the previous snapshot's chunks, of which there are so many, and then the journal's records.
	records []*mvccpb.KeyValue
	chunks  int
	spans   []keySpan
	// partial says that there are more writers than one snapshot can fold.
	partial bool
	// ledger is the history that the records hold.
	ledger  *history.Ledger
	decoder decoder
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
	f, err := j.readFold(ctx)
	if err != nil {
		return err
	}
	f.now = now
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

func (j *Journal) readFold(ctx context.Context) (*fold, error) {
	response, err := j.config.Etcd.Get(ctx, snapshotKey)
	if err != nil {
		return nil, err
	}
	f := &fold{ledger: j.newLedger()}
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
		f.records = append(f.records, kv)
		return nil
	})
	if err != nil {
		return nil, err
	}
	f.chunks = len(f.records)
	return f, listing.Each(ctx, journalPrefix, recordsPerPage, func(kv *mvccpb.KeyValue) error {
		key := string(kv.Key)
		writer := writerOf(key)
		switch n := len(f.spans); {
		case n > 0 && strings.HasPrefix(f.spans[n-1].last, journalPrefix+writer+"/"):
			f.spans[n-1].last = key
		case n < maxFoldedWriters:
			f.spans = append(f.spans, keySpan{key, key})
		default:
			f.partial = true
			return nil
		}
		f.records = append(f.records, kv)
		return nil
	})
}

// writeChunks writes the next snapshot's chunks and the days that it closes. It
// returns the operations that make those days part of history.
func (j *Journal) writeChunks(ctx context.Context, f *fold, next *journalv1.Snapshot) ([]clientv3.Op, error) {
	var out encoder
	var chunks uint64
	put := func() error {
		for _, chunk := range out.finish() {
			chunks++
			next.Bytes += int64(len(chunk))
			if _, err := j.config.Etcd.Put(ctx, chunkKey(next.Generation, chunks), string(chunk)); err != nil {
				return err
			}
		}
		return nil
	}

	if err := j.readHistory(ctx, f); err != nil {
		return nil, err
	}
	now, parts := f.now.Unix(), uint64(min(1+j.Table().Len()/countersPerPart, maxParts))
	for part := range parts {
		table := meter.NewTable(j.config.Room.Part(int64(parts)))
		for _, kv := range f.records {
			deltas, _ := f.decoder.decode(kv.Value, now) // readHistory has dealt with the errors
			table.Add(now, slices.DeleteFunc(deltas, func(delta meter.Delta) bool {
				return parts > 1 && xxhash.Sum64String(delta.Key)%parts != part
			})...)
		}
		table.Export(now, out.add)
		if err := put(); err != nil {
			return nil, err
		}
	}
	closed, err := j.closeDays(ctx, f, next)
	if err != nil {
		return nil, err
	}
	f.ledger.Export(out.add)
	return closed, put()
}

// readHistory fills the fold's ledger. It drops a damaged record, and fails on one of a newer format.
func (j *Journal) readHistory(ctx context.Context, f *fold) error {
	for i, kv := range f.records {
		deltas, err := f.decoder.decode(kv.Value, f.now.Unix())
		f.ledger.Add(deltas...)
		if errors.Is(err, record.ErrTooNew) {
			return fmt.Errorf("%s: %w", kv.Key, err)
		}
		// The tail has named the journal's damaged records, but watches no chunk.
		if err != nil && i < f.chunks {
			j.nameDamaged(kv, err)
		}
		if i == f.chunks-1 && f.previous.Restored {
			if err := j.forgetArchivedDays(ctx, f.ledger); err != nil {
				return err
			}
		}
	}
	return nil
}
