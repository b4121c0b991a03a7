package journal

import (
	"context"
	"crypto/rand"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/cluster/history"
	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
)

// A large table is folded in parts, so that folding needs a fraction of its memory.
const countersPerPart, maxParts = 400_000, 8

// snapshot folds the journal and the previous snapshot into a new one. Until its
// last transaction it has changed nothing that anyone reads, and that
// transaction fails if another replica got there first.
func (j *Journal) snapshot(ctx context.Context, now time.Time) error {
	// Records that arrive from here on lower it again, and so does what this snapshot leaves.
	firstClosing := j.stored.firstClosing.take()
	defer func() { j.stored.firstClosing.lowerTo(firstClosing) }()
	f, err := j.beginFold(ctx, now)
	if err != nil {
		return err
	}
	next := &journalv1.Snapshot{Generation: rand.Text()}
	prefix := generationPrefix(next.Generation)
	writes, err := j.writeChunks(ctx, f, next)
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), etcdclient.Timeout)
		defer cancel()
		// If this fails too, the next snapshot deletes them.
		_, _ = j.config.Etcd.Txn(ctx).Then(clientv3.OpDelete(prefix, clientv3.WithPrefix()), j.closing(f, next).Discard()).Commit()
		return err
	}

	pointer, err := record.Encode(next)
	if err != nil {
		return err
	}
	writes = append(writes, clientv3.OpPut(layout.Snapshot, string(pointer)), j.config.Mirror.Touch())
	writes = append(writes, etcdclient.DeleteAllBut(layout.SnapshotChunks, prefix)...)
	for _, span := range f.spans {
		writes = append(writes, clientv3.OpDelete(span.first, clientv3.WithRange(etcdclient.After(span.last))))
	}
	revision, err := j.commit(ctx, f, writes...)
	if err != nil {
		return err
	}
	j.metrics.snapshots.Inc()
	if !f.partial {
		firstClosing = f.firstClosing
	}
	return j.config.Mirror.WaitFor(ctx, revision)
}

// commit writes only while the snapshot that f replaces is still the current one.
func (j *Journal) commit(ctx context.Context, f *fold, ops ...clientv3.Op) (revision int64, err error) {
	response, err := j.config.Etcd.Txn(ctx).If(etcdclient.Unchanged(layout.Snapshot, f.pointerRevision)).Then(ops...).Commit()
	if err != nil {
		return 0, err
	}
	if !response.Succeeded {
		return 0, etcdclient.ErrRaced
	}
	return response.Header.Revision, nil
}

// writeChunks writes the next snapshot's chunks and the days that it closes. It
// returns the operations that make those days part of history.
func (j *Journal) writeChunks(ctx context.Context, f *fold, next *journalv1.Snapshot) ([]clientv3.Op, error) {
	ledger, err := j.readHistory(ctx, f)
	if err != nil {
		return nil, err
	}
	closed, err := j.closeDays(ctx, f, ledger, next)
	if err != nil {
		return nil, err
	}
	f.firstClosing = ledger.FirstClosing()
	var chunks uint64
	return closed, j.eachChunk(ctx, f, ledger, func(chunk []byte) error {
		chunks++
		next.Bytes += int64(len(chunk))
		_, err := j.config.Etcd.Put(ctx, chunkKey(next.Generation, chunks), string(chunk))
		return err
	})
}

// measureSnapshot returns the size of the next snapshot, with the days that it would close. It writes nothing.
func (j *Journal) measureSnapshot(ctx context.Context, now time.Time) (bytes int64, err error) {
	f, err := j.beginFold(ctx, now)
	if err != nil {
		return 0, err
	}
	ledger, err := j.readHistory(ctx, f)
	if err != nil {
		return 0, err
	}
	err = j.eachChunk(ctx, f, ledger, func(chunk []byte) error {
		bytes += int64(len(chunk))
		return nil
	})
	return bytes, err
}

// eachChunk encodes a fold's open days, and then its counters.
func (j *Journal) eachChunk(ctx context.Context, f *fold, ledger *history.Ledger, visit func(chunk []byte) error) error {
	out := encoder{maxBytes: j.chunkBytes()}
	encode := func(export func(visit func([]counters.Delta))) error {
		export(out.add)
		for _, chunk := range out.finish() {
			if err := visit(chunk); err != nil {
				return err
			}
		}
		return nil
	}
	if err := encode(ledger.Export); err != nil {
		return err
	}
	parts := uint64(min(1+j.Table().Len()/countersPerPart, maxParts))
	for part := range parts {
		table, err := j.readCounters(ctx, f, part, parts)
		if err != nil {
			return err
		}
		if err := encode(func(visit func([]counters.Delta)) { table.Export(f.now.Unix(), visit) }); err != nil {
			return err
		}
	}
	return nil
}
