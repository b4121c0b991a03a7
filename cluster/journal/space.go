package journal

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"example.com/rlsd/cluster/history"
	"example.com/rlsd/internal/counters"
)

// Anybody can make up ids or addresses, and each takes space in etcd. These shares of
// etcd's quota keep such a flood from crowding out contracts. With the default quota
// and the default budgets of the counters, none of them is reached.
const (
	// A replica writes only so many records a second. With small ones, there is time to
	// measure, fold and compact before the journal could fill etcd.
	recordsPerQuota, leastRecordBytes = 1024, 4 << 10
	// etcd copies a large value whenever it stores a key next to it, so a snapshot's chunks are bounded too.
	recordsPerChunk = 8
	// A snapshot keeps the counters of unregistered accounts, and those of rules, that
	// fit this share of the quota in memory. Stored, they take about a fifth of that.
	counterBudgetsPerQuota = 8
	// The same holds for the unregistered accounts in a day's history.
	dayBudgetsPerQuota = 32
)

// ErrNoSpace says that the unwritten usage is more than etcd can spare.
var ErrNoSpace = errors.New("etcd has too little space for the unwritten usage")

func (j *Journal) recordBytes() int {
	return int(min(max(j.config.Space().Quota/recordsPerQuota, leastRecordBytes), maxRecordBytes))
}

func (j *Journal) chunkBytes() int { return min(recordsPerChunk*j.recordBytes(), maxRecordBytes) }

// snapshotBudget bounds the counters that a snapshot keeps. The replicas' own tables keep the others.
func (j *Journal) snapshotBudget() counters.Budget {
	budget, most := j.config.Counters.Budget, max(j.config.Space().Quota/counterBudgetsPerQuota, 1)
	budget.Unregistered = min(cmp.Or(budget.Unregistered, most), most)
	budget.AllRules = min(cmp.Or(budget.AllRules, most), most)
	return budget
}

// newStoredLedger returns a ledger that keeps as many unregistered accounts as etcd has space for.
func (j *Journal) newStoredLedger() *history.Ledger {
	ledger := j.newLedger()
	ledger.LimitUnregistered(j.config.Space().Quota / dayBudgetsPerQuota)
	return ledger
}

// trimBacklog drops from a large backlog what the next snapshot would drop anyway. Writing
// all of a flood would keep the usage of registered accounts waiting. It is called with j.mu held.
func (j *Journal) trimBacklog() {
	most := j.config.Space().Quota / counterBudgetsPerQuota
	if j.backlog == nil || int64(j.backlog.table.Len())*counters.OrdinaryCounterBytes < most {
		return
	}
	config, now := j.config.Counters, j.config.Now().Unix()
	config.Budget = j.snapshotBudget()
	trimmed := &counts{counters.NewTable(config), j.newStoredLedger()}
	j.backlog.export(now, func(deltas []counters.Delta) { trimmed.add(now, deltas) })
	j.backlog = trimmed
}

// spaceFor is about what etcd spends on the records. It allows a fifth for the parts of its pages that stay empty.
func spaceFor(records ...Record) (bytes int64) {
	for _, r := range records {
		bytes += int64(len(r.Value))*6/5 + keyOverhead
	}
	return bytes
}

// FlushLast is Flush for a stopping replica that has no peer to take its usage. If etcd
// has no space for all of that, it saves the usage of registered accounts and drops the rest.
func (j *Journal) FlushLast(ctx context.Context) error {
	if err := j.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer j.turn.Release(1)
	records, space := j.Unwritten(), j.config.Space()
	if spaceFor(records...) > space.ForHandover() {
		j.config.Log.Warn("etcd has too little space, so only the usage of registered accounts is saved; unregistered accounts and rules lose what is unwritten")
		for i := range records {
			records[i].Value = j.onlyRegistered(records[i].Value)
		}
	}
	free := space.ForLastWrite()
	for _, r := range records {
		if len(r.Value) > 0 {
			free -= spaceFor(r)
			if free < 0 {
				return ErrNoSpace
			}
			if err := j.write(ctx, r); err != nil {
				return err
			}
		}
		j.mu.Lock()
		j.sealed = slices.Delete(j.sealed, 0, 1)
		j.mu.Unlock()
	}
	// Otherwise the steady clock would lose the idle time before each stop.
	if j.loaded.Load() && j.config.Mirror.Health().Reachable() {
		j.noteTime(ctx)
	}
	return nil
}

// onlyRegistered returns what is left of a record without unregistered accounts and rules, which may be nothing.
// The result must keep the record's number, since etcd or a peer may have the whole record already.
func (j *Journal) onlyRegistered(value []byte) []byte {
	decoder := j.newDecoder()
	deltas, _ := decoder.decode(value, j.config.Now().Unix()) // This replica has encoded or decoded it before.
	out := encoder{steady: decoder.steady, maxBytes: math.MaxInt}
	out.add(slices.DeleteFunc(deltas, func(delta counters.Delta) bool {
		if delta.Key == counters.MarksKey {
			return false
		}
		isRule := counters.MeterOf(delta.Key) == ""
		return isRule || !j.config.Counters.Registered(counters.AccountOf(delta.Key))
	}))
	return slices.Concat(out.finish()...)
}
