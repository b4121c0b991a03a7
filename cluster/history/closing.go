package history

import (
	"context"
	"slices"
	"strconv"

	clientv3 "go.etcd.io/etcd/client/v3"

	historyv1 "example.com/rlsd/gen/rlsd/history/v1"
	"example.com/rlsd/internal/counters"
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
	// maxClosedBooks keeps the switch of snapshots within etcd's 128 operations a transaction.
	maxClosedBooks = 16
)

// Closing is a snapshot's attempt to close days.
type Closing struct {
	// Previous and Generation name the snapshot that is being replaced, if any, and the new one.
	Previous, Generation string
	// Until is a second that has surely passed. The days that had ended by then are closed.
	Until int64
	// Put writes ops, unless the previous snapshot has been replaced meanwhile. All the
	// attempts that failed have therefore left their chunks under the same Previous, and
	// the attempt that succeeds can delete them.
	Put func(ctx context.Context, ops ...clientv3.Op) error
}

func (c Closing) attempt() string { return c.Previous + "/" + c.Generation + "/" }

// Discard is the operation that deletes the chunks of an attempt that will never be committed.
func (c Closing) Discard() clientv3.Op {
	return clientv3.OpDelete(layout.HistoryChunks+c.attempt(), clientv3.WithPrefix())
}

// Close moves the days that are over from a ledger to chunks in etcd, and returns the second
// until which no day is left open. The chunks stay unread until the returned operations
// are committed, which must be together with the new snapshot.
func (a *Archive) Close(ctx context.Context, closing Closing, ledger *Ledger) (commit []clientv3.Op, closedUntil int64, err error) {
	open := ledger.open.Load()
	ids := open.inOrder()
	closedUntil = closing.Until
	if len(ids) > maxClosedBooks {
		closedUntil = min(closedUntil, ids[maxClosedBooks].closes-1)
	}
	closedUntil -= closedUntil % closingStep

	out := &writer{put: closing.Put}
	for _, id := range ids {
		if id.closes > closedUntil {
			break
		}
		name := id.day.String() + "/" + closing.Generation + "." + strconv.FormatInt(id.closes, 10)
		stored := &historyv1.Part{Chunks: closing.attempt() + id.day.String() + "." + strconv.FormatInt(id.closes, 10) + "/", Closes: id.closes}
		if err := a.writeBook(ctx, &partWriter{writer: out, day: id.day, root: layout.HistoryChunks, stored: stored}, open.books[id]); err != nil {
			return nil, 0, err
		}
		value, err := record.Encode(stored)
		if err != nil {
			return nil, 0, err
		}
		if stored.Bytes > 0 {
			commit = append(commit, clientv3.OpPut(layout.HistoryDays+name, string(value)))
		}
		ledger.forget(id)
	}
	// If there is no previous snapshot, etcd may have lost it. The chunks beside this
	// attempt may then be those of days that the very first snapshot closed.
	if closing.Previous != "" {
		commit = append(commit, etcdclient.DeleteAllBut(layout.HistoryChunks+closing.Previous+"/", layout.HistoryChunks+closing.attempt())...)
	}
	return commit, closedUntil, out.flush(ctx)
}

func (a *Archive) writeBook(ctx context.Context, out *partWriter, b *book) error {
	for _, row := range a.rowsToKeep(b) {
		if err := out.add(ctx, row); err != nil {
			return err
		}
	}
	return out.endChunk(ctx)
}

// rowsToKeep returns a book's rows in order, with the unregistered ids that pass their budget summed as Others.
func (a *Archive) rowsToKeep(b *book) []Row {
	var rows []Row
	var unregistered []line
	b.eachLine(func(l *line) {
		if b.keepsOwnRow(counters.AccountOf(l.key)) {
			rows = append(rows, b.row(l))
		} else {
			unregistered = append(unregistered, *l)
		}
	})
	fit, _ := largestThatFit(unregistered, int(max(a.budget()/unregisteredShare, minUnregisteredBytes)), rowBytes)
	for i := range unregistered {
		row := b.row(&unregistered[i])
		if i >= fit {
			row.Account = Others
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, inStoredOrder)
	return sumEqual(rows, inStoredOrder)
}

// ForgetClosed drops from a ledger the days that the archive has, and returns the second
// until which the archive has closed days. A restored snapshot needs that, since etcd
// may have closed its open days after the backup was taken.
func (a *Archive) ForgetClosed(ctx context.Context, ledger *Ledger) (closedUntil int64, err error) {
	parts, err := a.dayParts(ctx, 0, lastDay)
	for _, p := range parts {
		ledger.forget(bookID{p.day, p.closes})
		closedUntil = max(closedUntil, p.closes)
	}
	return closedUntil, err
}
