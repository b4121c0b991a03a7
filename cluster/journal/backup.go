package journal

import (
	"crypto/rand"
	"maps"
	"slices"

	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
)

// Backup visits the keys and values that give an empty journal this replica's
// counters and open days. It reads memory alone, so it works without etcd.
//
// They are one snapshot, and the progress of each run whose records it includes. So
// a replica that is still running at the restore, and resends such a record, adds nothing.
func (j *Journal) Backup(visit func(key string, value []byte) error) error {
	now := j.config.Now().Unix()
	snapshot := &journalv1.Snapshot{Generation: rand.Text(), Restored: true}
	var out encoder

	j.mu.Lock()
	j.seal(true)
	included := maps.Clone(j.tailed)
	included[j.config.Run] = journalKey(j.config.Run, j.sequence)
	for key := range j.adopted {
		included[runOf(key)] = max(included[runOf(key)], key)
	}
	c := j.counts.Load()
	snapshot.ClosedUntil = c.ledger.ClosedUntil()
	c.export(now, out.add)
	j.mu.Unlock()

	values := map[string][]byte{}
	for i, chunk := range out.finish() {
		snapshot.Bytes += int64(len(chunk))
		values[chunkKey(snapshot.Generation, uint64(i+1))] = chunk
	}
	for run, key := range included {
		values[layout.RunProgress+run] = []byte(j.progressAt(sequenceOf(key)))
	}
	var err error
	if values[layout.Snapshot], err = record.Encode(snapshot); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if err := visit(key, values[key]); err != nil {
			return err
		}
	}
	return nil
}
