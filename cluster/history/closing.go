package history

import (
	"context"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	historyv1 "example.com/rlsd/gen/rlsd/history/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
)

const (
	// unregisteredShare gives unregistered ids a fifth of history's budget, in equal parts for each day.
	unregisteredShare    = 5 * KeptDays
	minUnregisteredBytes = 16 << 10
	// rowBytes is about what a stored row takes beside its id.
	rowBytes = 4
	// batchBytes and batchOps keep a transaction small, so that it does not hold up the journal.
	batchBytes = 256 << 10
	batchOps   = 64
)

// Closing is a snapshot's attempt to close days.
type Closing struct {
	// Previous and Generation name the snapshot that is being replaced, if any, and the new one.
	Previous, Generation string
	// Put writes ops unless the previous snapshot has been replaced meanwhile. So
	// every attempt that did not succeed has left its chunks under the same Previous,
	// where the one that does succeed can delete them.
	Put func(ctx context.Context, ops ...clientv3.Op) error
}

func (c Closing) attempt() string { return c.Previous + "/" + c.Generation + "/" }

// Discard is the operation that deletes the chunks of an attempt that will never be committed.
func (c Closing) Discard() clientv3.Op {
	return clientv3.OpDelete(layout.HistoryChunks+c.attempt(), clientv3.WithPrefix())
}

// Close writes the chunks of some of a ledger's days. They stay unread until the
// returned operations are committed, which must be together with the new snapshot.
func (a *Archive) Close(ctx context.Context, closing Closing, ledger *Ledger, days []Day) (commit []clientv3.Op, err error) {
	attempts := closing.Previous + "/"
	attempt := closing.attempt()
	var c codec
	for _, day := range days {
		stored := &historyv1.Part{Chunks: attempt + day.String() + "/"}
		if err := writeChunks(ctx, closing, &c, stored, a.rowsToKeep(ledger, day)); err != nil {
			return nil, err
		}
		value, err := record.Encode(stored)
		if err != nil {
			return nil, err
		}
		if stored.Bytes > 0 {
			commit = append(commit, clientv3.OpPut(layout.HistoryDays+day.String()+"/"+closing.Generation, string(value)))
		}
	}
	// With no previous snapshot, what lies beside this attempt may be from before that was lost.
	if closing.Previous != "" {
		commit = append(commit, etcdclient.DeleteAllBut(layout.HistoryChunks+attempts, layout.HistoryChunks+attempt)...)
	}
	return commit, nil
}

// rowsToKeep returns a day's rows in order, with the unregistered ids that pass their budget summed into one.
func (a *Archive) rowsToKeep(ledger *Ledger, day Day) []Row {
	var rows, unregistered []Row
	others := Row{Account: Others}
	ledger.Each(day, func(row Row) {
		switch {
		case row.Account == Others:
			others.add(row.Tally)
		case ledger.registered(row.Account):
			rows = append(rows, row)
		default:
			unregistered = append(unregistered, row)
		}
	})
	fit, _ := largestThatFit(unregistered, int(max(a.budget()/unregisteredShare, minUnregisteredBytes)), rowBytes)
	rows = append(rows, unregistered[:fit]...)
	for _, row := range unregistered[fit:] {
		others.add(row.Tally)
	}
	if others.Tally != (Tally{}) {
		rows = append(rows, others)
	}
	slices.SortFunc(rows, byAccount)
	return rows
}

func writeChunks(ctx context.Context, closing Closing, c *codec, stored *historyv1.Part, rows []Row) error {
	var batch []clientv3.Op
	var batchStart int64
	for chunk := range slices.Chunk(rows, chunkRows) {
		value, err := c.encode(chunk)
		if err != nil {
			return err
		}
		// A chunk's key ends in its last account, so that one short range read finds the
		// chunk of any account. A chunk counts only once a part names it.
		key := layout.HistoryChunks + stored.Chunks + chunk[len(chunk)-1].Account
		stored.Bytes += int64(len(key) + len(value))
		if batch = append(batch, clientv3.OpPut(key, string(value))); len(batch) == batchOps || stored.Bytes-batchStart > batchBytes {
			if err := closing.Put(ctx, batch...); err != nil {
				return err
			}
			batch, batchStart = nil, stored.Bytes
		}
	}
	if len(batch) == 0 {
		return nil
	}
	return closing.Put(ctx, batch...)
}
