package journal

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/mirror"
	"example.com/rlsd/internal/etcd/record"
)

const (
	// recordsPerPage bounds a page by size: a record may be near 1 MiB.
	recordsPerPage = 32
	// keyOverhead is about what etcd spends on a record beyond its value.
	keyOverhead = 1024
)

// storedState is what Fold needs to tell when a snapshot is due.
type storedState struct {
	journal, snapshot atomic.Int64
	firstClosing      firstClosing
	decoder           *decoder
	// misdated says that etcd holds deltas from the future. See clock.go.
	misdated atomic.Bool
}

// Load replaces the table with what etcd holds, plus whatever this replica has yet to write.
func (j *Journal) Load(ctx context.Context, listing mirror.Listing) error {
	if err := j.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer j.turn.Release(1)
	if err := j.resumeClock(ctx); err != nil {
		return err
	}
	tailed, err := j.lastStored(ctx, listing.Revision)
	if err != nil {
		return err
	}

	var snapshot journalv1.Snapshot
	err = listing.Each(ctx, layout.Snapshot, 1, func(kv *mvccpb.KeyValue) error { return j.Skip(kv, record.Decode(kv.Value, &snapshot)) })
	if err != nil {
		return err
	}
	now, loaded := j.config.Now().Unix(), j.newCounts()
	loaded.ledger.Close(snapshot.ClosedUntil)
	read := func(kv *mvccpb.KeyValue) error {
		deltas, err := j.readStored(kv.Value, now)
		// A start waits for this, so both halves are filled at once.
		var ledger sync.WaitGroup
		ledger.Go(func() { loaded.ledger.Add(deltas...) })
		loaded.table.Add(now, deltas...)
		ledger.Wait()
		return j.Skip(kv, err)
	}
	if err := listing.Each(ctx, generationPrefix(snapshot.Generation), recordsPerPage, read); err != nil {
		return err
	}
	var journalBytes int64
	err = listing.Each(ctx, layout.Journal, recordsPerPage, func(kv *mvccpb.KeyValue) error {
		journalBytes += int64(len(kv.Value)) + keyOverhead
		tailed[runOf(string(kv.Key))] = string(kv.Key)
		return read(kv)
	})
	if err != nil {
		return err
	}
	if err := j.replaceCounts(loaded, tailed); err != nil {
		return err
	}
	j.stored.journal.Store(journalBytes)
	j.stored.snapshot.Store(snapshot.Bytes)
	j.loaded.Store(true)
	return nil
}

// lastStored returns the key of the last record that etcd had at revision, for
// this run and each one whose records it has adopted.
func (j *Journal) lastStored(ctx context.Context, revision int64) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, etcdclient.Timeout)
	defer cancel()
	last := map[string]string{j.config.Run: ""}
	j.mu.Lock()
	for key := range j.adopted {
		last[runOf(key)] = ""
	}
	j.mu.Unlock()
	for run := range last {
		progress, err := j.config.Etcd.Get(ctx, layout.RunProgress+run)
		if err != nil {
			return nil, err
		}
		for _, kv := range progress.Kvs {
			if kv.ModRevision > revision {
				return nil, errors.New("the journal moved on while it was being listed")
			}
			sequence, _ := parseProgress(kv.Value)
			last[run] = journalKey(run, sequence)
		}
	}
	return last, nil
}

// replaceCounts adds to what was loaded from etcd whatever etcd did not have, and swaps it in.
func (j *Journal) replaceCounts(loaded *counts, tailed map[string]string) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	now, adopted := j.config.Now().Unix(), map[string]bool{}
	add := func(deltas []counters.Delta) { loaded.add(now, deltas) }
	for _, r := range j.sealed {
		if r.key() <= tailed[r.Run] {
			continue
		}
		deltas, err := j.newDecoder().decode(r.Value, now)
		if err != nil {
			return err
		}
		add(deltas)
		if r.Run != j.config.Run {
			adopted[r.key()] = true
		}
	}
	if j.backlog != nil {
		j.backlog.export(now, add)
	}
	if j.denials != nil {
		j.denials.Export(add)
	}
	add(j.drained)
	j.adopted, j.tailed = adopted, tailed

	j.config.Admitting.Lock()
	defer j.config.Admitting.Unlock()
	j.keep(j.counts.Swap(loaded).table, add)
	return nil
}

// Apply takes changes under layout.Cluster, and passes over those that are not the journal's.
func (j *Journal) Apply(events []*clientv3.Event) {
	for _, event := range events {
		if event.Type != clientv3.EventTypePut {
			continue
		}
		var err error
		key, value := string(event.Kv.Key), event.Kv.Value
		switch {
		case strings.HasPrefix(key, layout.Journal):
			j.stored.journal.Add(int64(len(value)) + keyOverhead)
			err = j.applyRecord(key, value)
		case key == layout.Snapshot:
			var snapshot journalv1.Snapshot
			if err = record.Decode(value, &snapshot); err == nil {
				j.counts.Load().ledger.Close(snapshot.ClosedUntil)
			}
			j.stored.journal.Store(0)
			j.stored.snapshot.Store(snapshot.Bytes)
		}
		_ = j.Skip(event.Kv, err) // it stops only a start
	}
}

// applyRecord counts a record that has come from etcd, unless this replica wrote or adopted it.
func (j *Journal) applyRecord(key string, value []byte) error {
	now, run := j.config.Now().Unix(), runOf(key)
	deltas, err := j.readStored(value, now)
	if run != j.config.Run {
		if steady := j.stored.decoder.steady; steady > 0 {
			j.config.Counters.Clock.Witness(time.Unix(steady, 0))
		}
		j.mu.Lock()
		defer j.mu.Unlock()
		if !j.adopted[key] {
			j.counts.Load().add(now, deltas)
		}
		delete(j.adopted, key)
		j.tailed[run] = key
	}
	return err
}

// Skip takes the error from reading a record under layout.Cluster. It logs a record that cannot be
// read and returns nil, so that the caller goes on without it. The one exception is a record of a
// newer format that is found at the start, which is an error.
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
