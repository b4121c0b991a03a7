package cluster

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"example.com/rlsd/internal/meter"
	"example.com/rlsd/internal/record"
)

const flushEvery = 100 * time.Millisecond

var (
	errYielding = errors.New("etcd is near its quota, so usage is kept in memory only and a crash would lose it; compact etcd or raise its quota")
	errFailing  = errors.New("the journal cannot be written")
)

// journal writes this replica's deltas to etcd, each exactly once.
type journal struct {
	c       *Cluster
	pace    *rate.Limiter
	failing atomic.Bool
	flushed atomic.Int64 // uptime when the last flush that succeeded began

	turn    *semaphore.Weighted // guards the rest
	written uint64              // the sequence number of the last record that etcd acknowledged
	// sealed are the next records. A write that failed may have been applied, so
	// they are resent unchanged.
	sealed [][]byte
	// backlog merges what is admitted meanwhile: at most 62 deltas an account.
	backlog *meter.Table
	swept   time.Time
	drained []meter.Delta
	encoder encoder
}

func newJournal(c *Cluster) *journal {
	// The rate and the burst add up to at most 20 writes in any second.
	return &journal{c: c, pace: rate.NewLimiter(15, 5), turn: semaphore.NewWeighted(1)}
}

func (j *journal) run(ctx context.Context) {
	problem := problemLog{log: j.c.log, what: "cannot write the journal; counting goes on in memory"}
	for sleep(ctx, flushEvery) {
		if err := j.flush(ctx, j.c.space.Load().nearQuota()); ctx.Err() == nil {
			j.failing.Store(err != nil && !errors.Is(err, errYielding))
			problem.report(err)
		}
	}
}

// Flush writes everything admitted so far, even into etcd's last free space.
func (c *Cluster) Flush(ctx context.Context) error { return c.journal.flush(ctx, false) }

// flushIfWorking does not make its caller wait for an etcd that is known to be down.
func (j *journal) flushIfWorking(ctx context.Context) error {
	if j.failing.Load() {
		return errFailing
	}
	return j.flush(ctx, false)
}

func (j *journal) flush(ctx context.Context, yield bool) error {
	if err := j.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer j.turn.Release(1)
	return j.flushThrough(ctx, j.write, yield)
}

// recordWriter stores one of this replica's records.
type recordWriter func(ctx context.Context, sequence uint64, value []byte) error

// flushThrough is called with the turn held.
func (j *journal) flushThrough(ctx context.Context, write recordWriter, yield bool) error {
	began := j.c.uptime()

	j.drained = j.c.table.Load().Drain(j.drained[:0])
	if yield || len(j.sealed) > 0 || j.backlog != nil {
		j.postpone(j.drained)
	} else {
		j.encoder.add(j.drained)
		j.sealed = j.encoder.finish()
	}
	if yield {
		return errYielding
	}
	if err := j.writeSealed(ctx, write); err != nil {
		return err
	}
	if j.backlog != nil {
		j.backlog.Export(j.c.config.Now().Unix(), j.encoder.add)
		j.sealed, j.backlog = j.encoder.finish(), nil
		if err := j.writeSealed(ctx, write); err != nil {
			return err
		}
	}
	j.flushed.Store(int64(began))
	return nil
}

func (j *journal) postpone(deltas []meter.Delta) {
	if j.backlog == nil {
		j.backlog = meter.NewTable()
	}
	for _, delta := range deltas {
		j.backlog.Add(delta)
	}
	if time.Since(j.swept) > time.Minute {
		j.swept = time.Now()
		j.backlog.Sweep(j.c.config.Now().Unix(), nil)
	}
}

func (j *journal) writeSealed(ctx context.Context, write recordWriter) error {
	for ; len(j.sealed) > 0; j.sealed, j.written = j.sealed[1:], j.written+1 {
		if err := j.pace.Wait(ctx); err != nil {
			return err
		}
		if err := write(ctx, j.written+1, j.sealed[0]); err != nil {
			j.c.metrics.journalFailures.Inc()
			return err
		}
		j.c.metrics.journalWrites.Inc()
		j.c.metrics.journalBytes.Add(float64(len(j.sealed[0])))
	}
	return nil
}

// writeRecord is safe to repeat. The record's own key cannot tell that it was
// written before, since a snapshot may have folded it away; the writer's mark
// can. In that case the transaction succeeds, and returns the mark.
func (c *Cluster) writeRecord(ctx context.Context, writer string, sequence uint64, value []byte) (*clientv3.TxnResponse, error) {
	markKey := writersPrefix + writer
	return c.config.Etcd.Txn(ctx).
		If(clientv3.Compare(clientv3.Value(markKey), ">", markPrefix(sequence))).
		Then(clientv3.OpGet(markKey)).
		Else(
			clientv3.OpPut(journalKey(writer, sequence), string(value)),
			clientv3.OpPut(markKey, markPrefix(sequence)+strconv.FormatInt(c.config.Now().Unix(), 10)),
			c.mirror.Touch(),
		).Commit()
}

func (j *journal) write(ctx context.Context, sequence uint64, value []byte) error {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	response, err := j.c.writeRecord(ctx, j.c.self.Incarnation, sequence, value)
	if err != nil || !response.Succeeded {
		return err
	}
	if marked, _ := parseMark(response.Responses[0].GetResponseRange().Kvs[0].Value); marked == sequence {
		return nil
	}
	// Left in place, it would pass every later record off as written.
	_, err = j.c.config.Etcd.Delete(ctx, j.markKey())
	return errors.Join(fmt.Errorf("%s: %w", j.markKey(), record.ErrDamaged), err)
}

func (j *journal) markKey() string { return writersPrefix + j.c.self.Incarnation }

// A writer's mark is text that etcd can compare: version, sequence number, Unix time.
func markPrefix(sequence uint64) string {
	return fmt.Sprintf("%d %s ", record.Version, sequenceText(sequence))
}

// parseMark returns zeros for a damaged mark.
func parseMark(value []byte) (sequence uint64, second int64) {
	if fields := strings.Fields(string(value)); len(fields) == 3 {
		sequence, _ = strconv.ParseUint(fields[1], 16, 64)
		second, _ = strconv.ParseInt(fields[2], 10, 64)
	}
	return sequence, second
}

// replaceTable swaps in a table that load builds from etcd as of revision, after
// adding to it whatever this replica admitted that etcd did not have by then.
func (j *journal) replaceTable(ctx context.Context, revision int64, load func(*meter.Table) error) error {
	if err := j.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer j.turn.Release(1)
	markCtx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	mark, err := j.c.config.Etcd.Get(markCtx, j.markKey())
	if err != nil {
		return err
	}
	var stored uint64
	for _, kv := range mark.Kvs {
		if kv.ModRevision > revision {
			return errors.New("the journal moved on while it was being listed")
		}
		stored, _ = parseMark(kv.Value)
	}

	table := meter.NewTable()
	table.SetCapacity(j.c.config.Capacity())
	if err := load(table); err != nil {
		return err
	}
	now := j.c.config.Now().Unix()
	for i, value := range j.sealed {
		if j.written+1+uint64(i) > stored {
			if err := decodeDeltas(value, now, table.Add); err != nil {
				return err
			}
		}
	}
	addAll := func(deltas []meter.Delta) {
		for _, delta := range deltas {
			table.Add(delta)
		}
	}
	if j.backlog != nil {
		j.backlog.Export(now, addAll)
	}

	j.c.admitting.Lock()
	defer j.c.admitting.Unlock()
	latest := j.c.table.Swap(table).Drain(nil)
	addAll(latest)
	j.postpone(latest)
	return nil
}
