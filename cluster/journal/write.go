package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
)

var (
	errYielding = errors.New("etcd is near its quota, so usage is kept in memory only and a crash would lose it; compact etcd or raise its quota")
	errFailing  = errors.New("the journal cannot be written")
)

// recordsPerTurn bounds a regular flush, so that a long backlog does not keep a handover waiting.
const recordsPerTurn = 5

// Flush writes everything admitted or denied so far, even while the journal otherwise
// yields. It fails with ErrNoSpace if that would take more of etcd than a handover may.
func (j *Journal) Flush(ctx context.Context) error { return j.flush(ctx, false, true) }

// FlushIfWorking is Flush, but does not make its caller wait for an etcd that is known to be down.
func (j *Journal) FlushIfWorking(ctx context.Context) error {
	if j.failing.Load() {
		return errFailing
	}
	return j.Flush(ctx)
}

// flush writes what has been admitted. With yield set it writes nothing, to leave etcd's last space to
// contracts. With all set it writes every record and every denial. Otherwise it writes a turn's worth
// of records, and denials only if they are due.
func (j *Journal) flush(ctx context.Context, yield, all bool) error {
	if err := j.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer j.turn.Release(1)
	began := time.Now()

	// While older records cannot be written, new deltas merge in the backlog.
	j.mu.Lock()
	if yield || len(j.sealed) > 0 {
		j.collect()
		j.postpone()
	}
	j.mu.Unlock()
	if yield {
		return errYielding
	}
	if done, err := j.writeSealed(ctx, all); !done {
		return err
	}
	j.mu.Lock()
	if !all {
		j.trimBacklog()
	}
	j.seal(all || time.Since(j.denialsSealed) >= denialsEvery)
	j.mu.Unlock()
	if done, err := j.writeSealed(ctx, all); !done {
		return err
	}
	j.flushed.Store(&began)
	return nil
}

// collect drains the table into the ledger, and keeps the deltas for the next
// record. It is called with j.mu held, as are keep, postpone and seal.
func (j *Journal) collect() {
	c := j.counts.Load()
	j.keep(c.table, func(deltas []counters.Delta) { c.ledger.Add(deltas...) })
}

// keep drains a table, and shows the deltas to visit.
func (j *Journal) keep(table *counters.Table, visit func([]counters.Delta)) {
	kept, now := len(j.drained), j.config.Now().Unix()
	j.drained = table.Drain(j.drained)
	fresh := j.drained[kept:]
	j.config.Counters.Redate(fresh, now)
	visit(fresh)
	var denials []counters.Delta
	for _, delta := range fresh {
		if delta.Effect == counters.Denied || delta.Effect == counters.ShadowDenied {
			denials = append(denials, delta)
		} else {
			j.drained[kept] = delta
			kept++
		}
	}
	j.drained = slices.Delete(j.drained, kept, len(j.drained))
	if len(denials) > 0 {
		if j.denials == nil {
			j.denials = j.newLedger()
		}
		j.denials.Add(denials...)
	}
}

// postpone merges the drained deltas into the backlog.
func (j *Journal) postpone() {
	now := j.config.Now().Unix()
	if j.backlog == nil {
		j.backlog = j.newCounts()
	}
	j.backlog.add(now, j.drained)
	j.drained = slices.Delete(j.drained, 0, len(j.drained))
	if time.Since(j.swept) > time.Minute {
		j.swept = time.Now()
		j.backlog.table.Sweep(now, nil)
	}
}

// seal turns everything admitted so far into numbered records.
func (j *Journal) seal(withDenials bool) {
	j.collect()
	j.encoder.maxBytes = j.recordBytes()
	j.encoder.steady = j.config.Counters.Clock.Now().Unix()
	if j.backlog != nil {
		j.backlog.export(j.config.Now().Unix(), j.encoder.add)
	}
	j.encoder.add(j.drained)
	j.backlog, j.drained = nil, slices.Delete(j.drained, 0, len(j.drained))
	if withDenials && j.denials != nil {
		j.denials.Export(j.encoder.add)
		j.denials, j.denialsSealed = nil, time.Now()
	}
	for _, value := range j.encoder.finish() {
		j.sequence++
		j.sealed = append(j.sealed, Record{j.config.Run, j.sequence, value})
	}
}

// writeSealed writes all the sealed records, or else a turn's worth, and reports whether that was
// every one. It is called with the turn held, so others only append to j.sealed.
func (j *Journal) writeSealed(ctx context.Context, all bool) (done bool, err error) {
	j.mu.Lock()
	records := slices.Clone(j.sealed)
	j.mu.Unlock()
	for i, r := range records {
		// This is asked before each record, since other replicas may be writing as much.
		if all && spaceFor(records[i:]...) > j.config.Space().ForHandover() {
			return false, ErrNoSpace
		}
		if !all && i == recordsPerTurn {
			return false, nil
		}
		if err := j.writeRate.Wait(ctx); err != nil {
			return false, err
		}
		if err := j.write(ctx, r); err != nil {
			j.metrics.failures.Inc()
			return false, err
		}
		j.metrics.writes.Inc()
		j.metrics.bytes.Add(float64(len(r.Value)))
		j.mu.Lock()
		j.sealed = slices.Delete(j.sealed, 0, 1)
		if len(j.sealed) > 0 {
			// A flood can bring deltas faster than they are written, and only the backlog is bounded.
			j.collect()
			j.postpone()
		}
		j.mu.Unlock()
	}
	return true, nil
}

// write is safe to repeat, by any replica, since the run's progress tells whether the record was written before.
func (j *Journal) write(ctx context.Context, r Record) error {
	ctx, cancel := context.WithTimeout(ctx, etcdclient.Timeout)
	defer cancel()
	progressKey := layout.RunProgress + r.Run
	response, err := j.config.Etcd.Txn(ctx).
		If(clientv3.Compare(clientv3.Value(progressKey), ">", progressPrefix(r.Sequence))).
		Then(clientv3.OpGet(progressKey)).
		Else(
			clientv3.OpPut(r.key(), string(r.Value)),
			clientv3.OpPut(progressKey, j.progressAt(r.Sequence)),
			j.config.Mirror.Touch(),
		).Commit()
	if err != nil || !response.Succeeded {
		return err
	}
	if written, _ := parseProgress(response.Responses[0].GetResponseRange().Kvs[0].Value); written >= r.Sequence {
		return nil
	}
	// The progress is damaged. If it stayed, it would pass every later record off as written.
	_, err = j.config.Etcd.Delete(ctx, progressKey)
	return errors.Join(fmt.Errorf("%s: %w", progressKey, record.ErrDamaged), err)
}
