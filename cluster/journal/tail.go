package journal

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/internal/mirror"
	"example.com/rlsd/internal/record"
)

const (
	// recordsPerPage bounds a page by size: a record may be near 1 MiB.
	recordsPerPage = 128
	// keyOverhead is about what etcd spends on a record beyond its value.
	keyOverhead = 1024
)

// storedSizes is what Fold needs to tell when a snapshot is due.
type storedSizes struct {
	journal, snapshot atomic.Int64
}

// Load replaces the table with what etcd holds, plus whatever this replica has yet to write.
func (j *Journal) Load(ctx context.Context, listing mirror.Listing) error {
	if err := j.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer j.turn.Release(1)
	tailed, err := j.lastStored(ctx, listing.Revision)
	if err != nil {
		return err
	}

	now, table := j.config.Now().Unix(), meter.NewTable(j.config.Room)
	var journalBytes int64
	err = listing.Each(ctx, journalPrefix, recordsPerPage, func(kv *mvccpb.KeyValue) error {
		journalBytes += int64(len(kv.Value)) + keyOverhead
		tailed[writerOf(string(kv.Key))] = string(kv.Key)
		return j.Skip(kv, decodeDeltas(kv.Value, now, addTo(table, j.config.Now().Unix())))
	})
	if err != nil {
		return err
	}
	var snapshot journalv1.Snapshot
	err = listing.Each(ctx, snapshotKey, 1, func(kv *mvccpb.KeyValue) error { return j.Skip(kv, record.Decode(kv.Value, &snapshot)) })
	if err != nil {
		return err
	}
	err = listing.Each(ctx, generationPrefix(snapshot.Generation), recordsPerPage, func(kv *mvccpb.KeyValue) error {
		return j.Skip(kv, decodeDeltas(kv.Value, now, addTo(table, j.config.Now().Unix())))
	})
	if err != nil {
		return err
	}
	if err := j.replaceTable(table, tailed); err != nil {
		return err
	}
	j.stored.journal.Store(journalBytes)
	j.stored.snapshot.Store(snapshot.Bytes)
	j.loaded.Store(true)
	return nil
}

// lastStored returns the key of the last record that etcd had at revision, for
// this writer and each one whose records it has adopted.
func (j *Journal) lastStored(ctx context.Context, revision int64) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	last := map[string]string{j.config.Writer: ""}
	j.mu.Lock()
	for key := range j.adopted {
		last[writerOf(key)] = ""
	}
	j.mu.Unlock()
	for writer := range last {
		mark, err := j.config.Etcd.Get(ctx, writersPrefix+writer)
		if err != nil {
			return nil, err
		}
		for _, kv := range mark.Kvs {
			if kv.ModRevision > revision {
				return nil, errors.New("the journal moved on while it was being listed")
			}
			sequence, _ := parseMark(kv.Value)
			last[writer] = journalKey(writer, sequence)
		}
	}
	return last, nil
}

// replaceTable adds to a table that was loaded from etcd whatever etcd did not have, and swaps it in.
func (j *Journal) replaceTable(table *meter.Table, tailed map[string]string) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	now, adopted := j.config.Now().Unix(), map[string]bool{}
	for _, r := range j.sealed {
		if r.key() <= tailed[r.Writer] {
			continue
		}
		if err := decodeDeltas(r.Value, now, addTo(table, j.config.Now().Unix())); err != nil {
			return err
		}
		if r.Writer != j.config.Writer {
			adopted[r.key()] = true
		}
	}
	addAll := func(deltas []meter.Delta) {
		for _, delta := range deltas {
			table.Add(delta, j.config.Now().Unix())
		}
	}
	if j.backlog != nil {
		j.backlog.Export(now, addAll)
	}
	j.adopted, j.tailed = adopted, tailed

	j.config.Admitting.Lock()
	defer j.config.Admitting.Unlock()
	latest := j.table.Swap(table).Drain(nil)
	addAll(latest)
	j.postpone(latest)
	return nil
}

// Apply takes changes under Prefix, and passes over those that are not the journal's.
func (j *Journal) Apply(events []*clientv3.Event) {
	for _, event := range events {
		if event.Type != clientv3.EventTypePut {
			continue
		}
		var err error
		switch key, value := string(event.Kv.Key), event.Kv.Value; {
		case strings.HasPrefix(key, journalPrefix):
			j.stored.journal.Add(int64(len(value)) + keyOverhead)
			if j.isNew(key) {
				err = decodeDeltas(value, j.config.Now().Unix(), addTo(j.Table(), j.config.Now().Unix()))
			}
		case key == snapshotKey:
			var snapshot journalv1.Snapshot
			err = record.Decode(value, &snapshot)
			j.stored.journal.Store(0)
			j.stored.snapshot.Store(snapshot.Bytes)
		}
		_ = j.Skip(event.Kv, err) // it stops only a start
	}
}

// isNew notes that a record has come from etcd, and reports whether the table lacks it.
func (j *Journal) isNew(key string) bool {
	writer := writerOf(key)
	if writer == j.config.Writer {
		return false
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	adopted := j.adopted[key]
	delete(j.adopted, key)
	j.tailed[writer] = key
	return !adopted
}

// Skip names a record under Prefix that cannot be read, so that the caller can go
// on without it. Only one of a newer format, found at the start, is an error.
func (j *Journal) Skip(kv *mvccpb.KeyValue, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, record.ErrTooNew) && !j.loaded.Load() {
		return fmt.Errorf("%s: %w", kv.Key, err)
	}
	j.nameDamaged(kv, err)
	return nil
}

func (j *Journal) nameDamaged(kv *mvccpb.KeyValue, err error) {
	j.metrics.damaged.Inc()
	j.config.Log.Error("skipping a record in etcd", "key", string(kv.Key), "error", err)
}
