package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/cespare/xxhash/v2"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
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
	pointerRevision int64
	records         []*mvccpb.KeyValue
	spans           []keySpan
}

// keySpan is the run of one writer's records that was read. Its later ones sort after last.
type keySpan struct{ first, last string }

// snapshot folds the journal and the previous snapshot into a new one. Until its
// last transaction it has changed nothing that anyone reads, and that
// transaction fails if another replica got there first.
func (j *Journal) snapshot(ctx context.Context) error {
	f, err := j.readFold(ctx)
	if err != nil {
		return err
	}
	next := &journalv1.Snapshot{Generation: rand.Text()}
	prefix := generationPrefix(next.Generation)
	if err := j.writeChunks(ctx, f, next); err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), etcdTimeout)
		defer cancel()
		_, _ = j.config.Etcd.Delete(ctx, prefix, clientv3.WithPrefix()) // or the next snapshot will
		return err
	}

	pointer, err := record.Encode(next)
	if err != nil {
		return err
	}
	writes := []clientv3.Op{
		clientv3.OpPut(snapshotKey, string(pointer)),
		clientv3.OpDelete(chunksPrefix, clientv3.WithRange(prefix)),
		clientv3.OpDelete(clientv3.GetPrefixRangeEnd(prefix), clientv3.WithRange(clientv3.GetPrefixRangeEnd(chunksPrefix))),
	}
	for _, span := range f.spans {
		writes = append(writes, clientv3.OpDelete(span.first, clientv3.WithRange(span.last+"\x00")))
	}
	response, err := j.config.Etcd.Txn(ctx).If(unchanged(snapshotKey, f.pointerRevision)...).Then(append(writes, j.config.Mirror.Touch())...).Commit()
	if err != nil {
		return err
	}
	if !response.Succeeded {
		return errRaced
	}
	j.metrics.snapshots.Inc()
	return j.config.Mirror.WaitFor(ctx, response.Header.Revision)
}

func (j *Journal) readFold(ctx context.Context) (*fold, error) {
	response, err := j.config.Etcd.Get(ctx, snapshotKey)
	if err != nil {
		return nil, err
	}
	f := &fold{}
	var previous journalv1.Snapshot
	for _, kv := range response.Kvs {
		f.pointerRevision = kv.ModRevision
		if err := record.Decode(kv.Value, &previous); errors.Is(err, record.ErrTooNew) {
			return nil, err
		}
	}
	listing := mirror.Listing{Client: j.config.Etcd, Revision: response.Header.Revision}
	err = listing.Each(ctx, generationPrefix(previous.Generation), recordsPerPage, func(kv *mvccpb.KeyValue) error {
		f.records = append(f.records, kv)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return f, listing.Each(ctx, journalPrefix, recordsPerPage, func(kv *mvccpb.KeyValue) error {
		key := string(kv.Key)
		writer := writerOf(key)
		switch n := len(f.spans); {
		case n > 0 && strings.HasPrefix(f.spans[n-1].last, journalPrefix+writer+"/"):
			f.spans[n-1].last = key
		case n < maxFoldedWriters:
			f.spans = append(f.spans, keySpan{key, key})
		default:
			return nil
		}
		f.records = append(f.records, kv)
		return nil
	})
}

func (j *Journal) writeChunks(ctx context.Context, f *fold, next *journalv1.Snapshot) error {
	now := j.config.Now().Unix()
	parts := uint64(min(1+j.table.Load().Len()/countersPerPart, maxParts))
	var chunks uint64
	var out encoder
	for part := range parts {
		table := meter.NewTable(j.config.Room)
		for _, kv := range f.records {
			err := decodeDeltas(kv.Value, now, func(delta meter.Delta) {
				if parts == 1 || xxhash.Sum64String(delta.Key)%parts == part {
					table.Add(delta, j.config.Now().Unix())
				}
			})
			if errors.Is(err, record.ErrTooNew) {
				return fmt.Errorf("%s: %w", kv.Key, err)
			}
			// A damaged record is dropped. The tail has named those of the journal, but watches no chunk.
			if err != nil && part == 0 && strings.HasPrefix(string(kv.Key), chunksPrefix) {
				j.nameDamaged(kv, err)
			}
		}
		table.Export(now, out.add)
		for _, chunk := range out.finish() {
			chunks++
			next.Bytes += int64(len(chunk))
			if _, err := j.config.Etcd.Put(ctx, generationPrefix(next.Generation)+sequenceText(chunks), string(chunk)); err != nil {
				return err
			}
		}
	}
	return nil
}
