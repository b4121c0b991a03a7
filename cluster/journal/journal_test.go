package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/mirror"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/test/harness"
)

var errInjected = errors.New("injected fault")

func isJournalWrite(request any) bool {
	txn, ok := request.(*etcdserverpb.TxnRequest)
	return ok && len(txn.Compare) == 1 && bytes.HasPrefix(txn.Compare[0].Key, []byte(layout.RunProgress))
}

// failJournal makes every journal write fail, after it was applied or before.
func (n *node) failJournal(applied bool) {
	n.inject(func(request any, send func() error) error {
		switch {
		case !isJournalWrite(request):
			return send()
		case applied:
			return errors.Join(send(), errInjected)
		}
		return errInjected
	})
}

func TestAWriteResentAfterItsRecordWasFoldedCountsOnce(t *testing.T) {
	r := newRig(t)
	writer, reader := r.start(), r.start()
	account := "acme"
	writer.failJournal(true)
	writer.take(account, counters.Charge, 4)
	require.ErrorIs(t, writer.Flush(t.Context()), errInjected)
	require.NoError(t, reader.snapshot(t.Context(), r.now()))
	require.Zero(t, r.count(layout.Journal))

	writer.take(account, counters.Charge, 1)
	writer.fault.Store(nil)
	r.share(writer, reader)
	require.Equal(t, []int64{5}, reader.copyOf(account))
	require.Equal(t, []int64{5}, r.stored(account))
}

func TestAWriteThatArrivesAfterLaterOnesCountsOnce(t *testing.T) {
	r := newRig(t)
	n := r.start()
	var first atomic.Pointer[etcdserverpb.TxnRequest]
	n.inject(func(request any, send func() error) error {
		if isJournalWrite(request) {
			first.CompareAndSwap(nil, request.(*etcdserverpb.TxnRequest))
		}
		return send()
	})
	for range 3 {
		n.take("acme", counters.Charge, 1)
		r.share(n)
	}
	require.NoError(t, n.snapshot(t.Context(), r.now()))
	_, err := etcdserverpb.NewKVClient(r.client.ActiveConnection()).Txn(t.Context(), first.Load())
	require.NoError(t, err)
	require.Equal(t, []int64{3}, r.stored("acme"))
}

func TestAdoptedRecordsCountOnce(t *testing.T) {
	r := newRig(t)
	writer, first, second := r.start(), r.start(), r.start()
	// The first record is applied, though its writer does not know. The second is not.
	writer.failJournal(true)
	writer.take("acme", counters.Charge, 1)
	require.Error(t, writer.Flush(t.Context()))
	r.share(first)
	writer.take("acme", counters.Charge, 2)
	for _, n := range []*node{first, second, first, writer} {
		for _, unwritten := range writer.Unwritten() {
			require.NoError(t, n.Adopt(unwritten))
		}
	}
	require.Equal(t, []int64{3}, first.copyOf("acme"))
	second.listAgain()

	writer.fault.Store(nil)
	writer.take("acme", counters.Charge, 4)
	r.share(first, writer, second)
	for _, n := range []*node{writer, first, second} {
		require.Equal(t, []int64{7}, n.copyOf("acme"))
	}
	require.Equal(t, []int64{7}, r.stored("acme"))
}

func (n *node) listAgain() {
	t := n.rig.t
	require.NoError(t, n.config.Mirror.Sync(t.Context()))
	response, err := n.rig.client.Get(t.Context(), layout.Snapshot)
	require.NoError(t, err)
	require.NoError(t, n.Load(t.Context(), mirror.Listing{Client: n.rig.client, Revision: response.Header.Revision}))
}

func TestListingAgainKeepsWhatIsNotWrittenYet(t *testing.T) {
	for name, applied := range map[string]bool{"the failed write was applied": true, "it was not": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			n := r.start()
			n.take("acme", counters.Charge, 1)
			r.share(n)
			n.failJournal(applied)
			for _, cost := range []int64{2, 4} { // one sealed, one in the backlog
				n.take("acme", counters.Charge, cost)
				require.Error(t, n.Flush(t.Context()))
			}
			n.take("acme", counters.Charge, 3)
			n.listAgain()
			require.Equal(t, []int64{10}, n.copyOf("acme"))

			n.fault.Store(nil)
			r.share(n)
			require.Equal(t, []int64{10}, n.copyOf("acme"))
			require.Equal(t, []int64{10}, r.stored("acme"))
		})
	}
}

func TestUnwrittenDeltasMerge(t *testing.T) {
	r := newRig(t)
	n := r.start()
	n.failJournal(false)
	const hits = 1000
	for range hits {
		r.second.Add(10)
		n.chargeEach([]string{"acme"})
		require.Error(t, n.Flush(t.Context()))
	}
	n.fault.Store(nil)
	r.share(n)
	require.Less(t, testutil.ToFloat64(n.metrics.bytes), 200.0)
	require.Equal(t, []int64{hits}, r.stored("acme"))
}

func TestAReplicaThatAdmitsNothingWritesNothing(t *testing.T) {
	r := newRig(t)
	n := r.start()
	n.take("acme", counters.Charge, 10)
	r.share(n)
	for range 5 {
		require.False(t, n.take("acme", counters.Charge, 1).Allowed)
		r.share(n)
	}
	require.EqualValues(t, 1, r.count(layout.Journal))
}

func TestASnapshotThatFailsAtAnyStepLeavesTheCountWhole(t *testing.T) {
	r := newRig(t)
	n, accounts := r.start(), names(5)
	// A replica that does nothing else, so that its calls are the snapshot's steps.
	folder := r.newNode()
	used := int64(0)
	for step, finished := 0, false; !finished; step++ {
		for _, applied := range []bool{false, true} {
			r.second.Add(10)
			n.chargeEach(accounts)
			used++
			r.share(n)

			calls := 0
			// With no mirror running, it would wait in vain to see its own switch.
			ctx, cancel := context.WithCancel(t.Context())
			folder.inject(func(request any, send func() error) error {
				calls++
				if calls > step+1 || calls == step+1 && !applied {
					return errInjected // it is dead, and cannot clean up
				}
				err := send()
				_, isSwitch := request.(*etcdserverpb.TxnRequest)
				if calls == step+1 {
					return errors.Join(err, errInjected)
				} else if isSwitch {
					finished = true
					cancel()
				}
				return err
			})
			require.Error(t, folder.snapshot(ctx, r.now()))
			cancel()
			require.Equal(t, each(accounts, used), r.stored(accounts...), "step %d, applied %v", step, applied)
		}
	}
	require.Zero(t, r.count(layout.Journal))
	require.EqualValues(t, 2, r.count(layout.SnapshotChunks), "one chunk of counters and one of today's history, and none of the failed attempts")
	require.Equal(t, each(accounts, used), n.copyOf(accounts...))
}

func TestASnapshotKeepsLaterRecordsAndLosesToAnEarlierSnapshot(t *testing.T) {
	r := newRig(t)
	slow, quick, accounts := r.start(), r.start(), names(30)
	meanwhile := func(act func()) {
		var done atomic.Bool
		slow.inject(func(request any, send func() error) error {
			if _, isChunk := request.(*etcdserverpb.PutRequest); isChunk && !done.Swap(true) {
				act()
			}
			return send()
		})
	}
	charge := func() { slow.chargeEach(accounts); r.share(slow, quick) }

	charge()
	meanwhile(charge)
	require.NoError(t, slow.snapshot(t.Context(), r.now()))
	require.Equal(t, each(accounts, 2), r.stored(accounts...))

	meanwhile(func() { charge(); require.NoError(t, quick.snapshot(t.Context(), r.now())) })
	require.ErrorIs(t, slow.snapshot(t.Context(), r.now()), etcdclient.ErrRaced)
	require.Equal(t, each(accounts, 3), r.stored(accounts...))
}

func (r *rig) recordOf(account string, amount int64) []byte {
	var e encoder
	e.add([]counters.Delta{{Key: account, Second: r.second.Load(), Amount: amount}})
	return e.finish()[0]
}

func TestMoreRunsThanATransactionHoldsAreFoldedInTurn(t *testing.T) {
	r := newRig(t)
	const writers = maxFoldedRuns + 30
	for i := range writers {
		r.put(journalKey(fmt.Sprint("writer", i), 1), r.recordOf("acme", 1))
	}
	n := r.start()
	for _, left := range []int64{30, 0} {
		require.NoError(t, n.snapshot(t.Context(), r.now()))
		require.Equal(t, left, r.count(layout.Journal))
		require.Equal(t, []int64{writers}, r.stored("acme"))
	}
}

func TestDamagedRecordsAreSkippedAndMended(t *testing.T) {
	r := newRig(t)
	good := r.recordOf("acme", 3)
	flipped := slices.Clone(good)
	flipped[4] ^= 1
	damaged := map[string][]byte{
		journalKey("a", 1): flipped, journalKey("a", 3): good[:len(good)-1], layout.Journal: nil,
		journalKey("b", 1): record.Seal([]byte{record.Version, 0xff}),
		layout.Snapshot:    []byte("x"),
	}
	r.put(journalKey("a", 2), good)
	for key, value := range damaged {
		r.put(key, value)
	}
	first := r.start()
	require.EqualValues(t, len(damaged), testutil.ToFloat64(first.metrics.damaged))
	require.Equal(t, []int64{3}, first.copyOf("acme"))

	require.NoError(t, first.snapshot(t.Context(), r.now()))
	require.Zero(t, r.count(layout.Journal))
	require.Equal(t, []int64{3}, r.stored("acme"))
}

func TestADamagedChunkIsNamedWhenASnapshotDropsIt(t *testing.T) {
	r := newRig(t)
	n := r.start()
	n.take("acme", counters.Charge, 1)
	r.share(n)
	require.NoError(t, n.snapshot(t.Context(), r.now()))
	chunks, err := r.client.Get(t.Context(), layout.SnapshotChunks, clientv3.WithPrefix())
	require.NoError(t, err)
	r.put(string(chunks.Kvs[0].Key), []byte("x"))
	require.NoError(t, n.snapshot(t.Context(), r.now()))
	require.EqualValues(t, 1, testutil.ToFloat64(n.metrics.damaged))
	require.EqualValues(t, len(chunks.Kvs)-1, r.count(layout.SnapshotChunks))
}

func TestADamagedProgressDoesNotSilenceItsRun(t *testing.T) {
	r := newRig(t)
	n := r.start()
	for i, mark := range []string{"", "zzz", "1 zzz"} {
		r.put(layout.RunProgress+n.config.Run, []byte(mark))
		n.take("acme", counters.Charge, 1)
		harness.WaitFor(t, "a write", func() bool { return n.Flush(t.Context()) == nil })
		require.Equal(t, []int64{int64(i + 1)}, r.stored("acme"), mark)
	}
}

func TestANewerFormatStopsAStartAndIsNeverFoldedAway(t *testing.T) {
	r := newRig(t)
	running := r.start()
	running.take("acme", counters.Charge, 1)
	r.share(running)
	require.NoError(t, running.snapshot(t.Context(), r.now()))
	chunks, err := r.client.Get(t.Context(), layout.SnapshotChunks, clientv3.WithPrefix())
	require.NoError(t, err)

	for _, key := range []string{journalKey("newer", 1), string(chunks.Kvs[0].Key), layout.Snapshot} {
		r.put(key, record.Seal([]byte{record.Version + 1}))
		err := r.newNode().config.Mirror.Run(t.Context())
		require.ErrorIs(t, err, record.ErrTooNew)
		require.ErrorContains(t, err, key)
		require.ErrorIs(t, running.snapshot(t.Context(), r.now()), record.ErrTooNew)
		require.True(t, running.take("acme", counters.Charge, 1).Allowed)
		_, err = r.client.Delete(t.Context(), key)
		require.NoError(t, err)
	}
}

func TestFoldingKeepsTheCountAndForgetsWhatIsOld(t *testing.T) {
	r := newRig(t)
	r.put(layout.RunProgress+"long-gone", []byte(progressPrefix(1)+"1"))
	n, accounts := r.start(), names(100)
	n.chargeEach(accounts)
	r.share(n)
	r.second.Add(int64(foldAtAge.Seconds()) + 1)
	require.NoError(t, n.Fold(t.Context()))
	require.Zero(t, r.count(layout.Journal))
	require.EqualValues(t, 1, r.count(layout.RunProgress))
	require.Equal(t, each(accounts, 1), r.stored(accounts...))

	r.second.Add(366 * quota.DaySeconds)
	require.NoError(t, n.snapshot(t.Context(), r.now()))
	require.Zero(t, r.count(layout.SnapshotChunks), "nothing is kept of last year")
}

func TestAFailedFoldStaysDue(t *testing.T) {
	r := newRig(t)
	n := r.newNode()
	n.folds.succeeded = r.now().Add(-2 * foldAtAge)
	n.stored.journal.Store(1)
	n.inject(func(any, func() error) error { return errInjected })
	require.ErrorIs(t, n.Fold(t.Context()), errInjected)
	n.folds.ended = time.Time{}
	require.ErrorIs(t, n.Fold(t.Context()), errInjected)
}

func TestAFloodThatOutrunsTheWritesWaitsInBoundedMemory(t *testing.T) {
	r := newRig(t)
	n := r.start()
	n.config.Counters.Budget.EachRule = 1 << 20
	next, padding := 0, strings.Repeat("x", 200)
	flood := func() {
		for range 10_000 {
			next++
			n.take(string(counters.AppendRuleKey(nil, counters.RuleID{}, quota.Day, "", fmt.Sprint(next, padding))), counters.Charge, 1)
		}
	}
	flood()
	n.inject(func(request any, send func() error) error {
		if isJournalWrite(request) && next < 30_000 {
			flood()
		}
		return send()
	})
	require.NoError(t, n.Flush(t.Context()))
	require.Equal(t, 30_000, next)
	require.Empty(t, n.Table().Drain(nil))
	require.Less(t, n.backlog.table.Len(), 5000)
}

func TestEachCounterIsInOnePartOfAFold(t *testing.T) {
	const parts = 3
	r := newRig(t)
	n, accounts := r.start(), names(60)
	n.chargeEach(accounts)
	r.share(n)
	f, err := n.beginFold(t.Context(), r.now())
	require.NoError(t, err)
	_, err = n.readHistory(t.Context(), f)
	require.NoError(t, err)
	// These come after the first reading, so the fold leaves them in the journal.
	newcomer := r.start()
	n.chargeEach(accounts)
	newcomer.chargeEach(accounts)
	r.share(n, newcomer)

	used := make([]int64, len(accounts))
	for part := range uint64(parts) {
		table, err := n.readCounters(t.Context(), f, part, parts)
		require.NoError(t, err)
		require.Less(t, table.Len(), len(accounts)/2)
		for i, account := range accounts {
			used[i] += table.Used(account, r.second.Load()).In(quota.Day)
		}
	}
	require.Equal(t, each(accounts, 1), used)
}
