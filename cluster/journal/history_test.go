package journal

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/cluster/history"
	"example.com/rlsd/internal/clock"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/quota"
)

const day = 24 * 3600

// rows is the whole of history as this node tells it, a line for each row.
func (n *node) rows() (rows []string) {
	t, today := n.rig.t, history.DayOf(n.rig.second.Load())
	require.NoError(t, n.History(t.Context(), history.Query{First: today - 40, Last: today}, func(row history.Row) error {
		rows = append(rows, fmt.Sprint(row.Day.Start().Format("Jan 2 "), row.Account, " ", struct{ a, d, s int64 }{row.Admitted, row.Denied, row.ShadowDenied}))
		return nil
	}))
	return rows
}

// requireHistory checks the given nodes, and one that starts now.
func (r *rig) requireHistory(want []string, nodes ...*node) {
	r.t.Helper()
	r.share(nodes...)
	fresh := r.start()
	defer fresh.stop()
	for _, n := range append(nodes, fresh) {
		require.Equal(r.t, want, n.rows())
	}
}

func (n *node) deny(account string, shadow bool) {
	effect := counters.Denied
	if shadow {
		effect = counters.ShadowDenied
	}
	n.Table().Note(counters.Delta{Key: account, Effect: effect, Amount: 1}, n.rig.second.Load())
}

// foldIfDue does not wait out the pause between folds, and folds no journal for its age alone.
func (n *node) foldIfDue() {
	n.folds.ended, n.folds.succeeded = time.Time{}, n.rig.now()
	require.NoError(n.rig.t, n.Fold(n.rig.t.Context()))
}

func TestHistoryIsTheSameBeforeAndAfterItsDayIsClosed(t *testing.T) {
	r := newRig(t)
	a, b := r.start(), r.start()
	a.take("acme", counters.Charge, 7)
	a.take("acme", counters.Refund, 2)
	a.take("acme", counters.Reset, 0)
	a.take("acme", counters.Charge, 1)
	a.take(string(counters.AppendRuleKey(nil, counters.RuleID{}, quota.Day, "acme", "/")), counters.Charge, 1)
	a.deny("acme", false)
	b.deny("acme", false)
	b.deny("trying", true)
	want := []string{"Jan 1 acme {6 2 0}", "Jan 1 trying {0 0 1}"}
	r.requireHistory(want, a, b)
	require.NoError(t, a.snapshot(t.Context(), r.now()))
	r.requireHistory(want, a, b)

	r.second.Add(day)
	b.take("acme", counters.Charge, 3)
	want = append(want, "Jan 2 acme {3 0 0}")
	r.requireHistory(want, a, b)
	b.foldIfDue()
	r.requireHistory(want, a, b)
	require.Len(t, a.Ledger().Days(), 1, "the closed day has left memory")
	require.EqualValues(t, 4, a.Table().Used("acme", r.second.Load()).In(quota.Month))

	before := r.count("/")
	a.foldIfDue() // It has not heard that no old day is left.
	a.foldIfDue()
	due, err := a.foldIsDue(t.Context(), r.now())
	require.NoError(t, err)
	require.False(t, due)
	require.Equal(t, before, r.count("/"))
}

func TestUsageThatReachesEtcdAfterItsDayWasClosedIsAdded(t *testing.T) {
	r := newRig(t)
	connected, cutOff := r.start(), r.start()
	connected.take("acme", counters.Charge, 1)
	r.share(connected)
	cutOff.failJournal(false)
	for range 3 {
		cutOff.take("acme", counters.Charge, 2)
		cutOff.take("acme", counters.Reset, 0)
		cutOff.deny("acme", false)
		require.Error(t, cutOff.Flush(t.Context()))
		r.second.Add(day)
		connected.foldIfDue()
	}
	cutOff.listAgain()
	cutOff.fault.Store(nil)
	r.share(cutOff, connected)
	connected.foldIfDue()
	r.requireHistory([]string{"Jan 1 acme {3 1 0}", "Jan 2 acme {2 1 0}", "Jan 3 acme {2 1 0}"}, connected, cutOff)
}

func TestAClosingThatFailsAtAnyStepCountsEachDayOnce(t *testing.T) {
	r := newRig(t)
	n, folder := r.start(), r.newNode()
	require.NoError(t, n.snapshot(t.Context(), r.now()))
	var want []string
	for step, finished := 1, false; !finished; step++ {
		for _, applied := range []bool{false, true} {
			n.take("acme", counters.Charge, 1)
			want = append(want, r.now().UTC().Format("Jan 2")+" acme {1 0 0}")
			r.share(n)
			r.second.Add(day)

			calls := 0
			ctx, cancel := context.WithCancel(t.Context())
			folder.inject(func(request any, send func() error) error {
				calls++
				if calls > step || calls == step && !applied {
					return errInjected
				} else if calls == step {
					return errors.Join(send(), errInjected)
				}
				err := send()
				if txn, ok := request.(*etcdserverpb.TxnRequest); ok && strings.Contains(txn.String(), "history/days") {
					finished = true
					cancel() // With no mirror running, it would wait in vain to see its own switch.
				}
				return err
			})
			require.Error(t, folder.snapshot(ctx, r.now()))
			cancel()
			r.requireHistory(want, n)
			require.NoError(t, n.snapshot(t.Context(), r.now()))
			require.Equal(t, want, n.rows())
		}
	}
	require.EqualValues(t, len(want), r.count("/rlsd/history/days/"))
	require.EqualValues(t, len(want), r.count("/rlsd/history/chunks/"), "the failed attempts' chunks are gone")
}

func TestAFailedSnapshotLeavesNoCopyOfItsDay(t *testing.T) {
	r := newRig(t)
	n := r.start()
	n.take("acme", counters.Charge, 1)
	r.share(n)
	r.second.Add(day)
	n.inject(func(request any, send func() error) error {
		if _, isChunk := request.(*etcdserverpb.PutRequest); isChunk {
			return errInjected
		}
		return send()
	})
	require.ErrorIs(t, n.snapshot(t.Context(), r.now()), errInjected)
	require.Zero(t, r.count("/rlsd/history/chunks/"))
}

func TestMoreDaysThanATransactionHoldsAreClosedInTurn(t *testing.T) {
	r := newRig(t)
	n := r.start()
	var want []string
	for range 19 {
		n.take("acme", counters.Charge, 1)
		want = append(want, r.now().UTC().Format("Jan 2")+" acme {1 0 0}")
		r.second.Add(day)
	}
	r.share(n)
	for _, open := range []int{3, 0} {
		n.foldIfDue()
		require.Len(t, n.Ledger().Days(), open)
		r.requireHistory(want, n)
	}
}

func TestAFloodOfDenialsIsOneSmallRecordEveryFewSeconds(t *testing.T) {
	r := newRig(t)
	n := r.start()
	for range 50 {
		n.deny("acme", false)
		require.NoError(t, n.flush(t.Context(), false, false))
		n.denialsSealed = time.Now().Add(time.Hour) // However slow this test is, they are not due again.
	}
	require.EqualValues(t, 1, r.count(layout.Journal))
	require.Equal(t, []string{"Jan 1 acme {0 50 0}"}, n.rows())
	n.listAgain()
	r.requireHistory([]string{"Jan 1 acme {0 50 0}"}, n)
	require.EqualValues(t, 2, r.count(layout.Journal))
}

func TestAWrongClockEndsNoWindowAndClosesNoDay(t *testing.T) {
	for _, ahead := range []int64{400 * day, 40 * day, 8 * 3600, -day} {
		t.Run(fmt.Sprint(ahead), func(t *testing.T) {
			r := newRig(t)
			n := r.start()
			n.take("acme", counters.Charge, 1)
			r.second.Add(day + 8*3600)
			n.take("acme", counters.Charge, 10)
			r.share(n)
			n.foldIfDue()

			// The clock is set wrong while the time that the process has been up stands still.
			n.stop()
			var wrongBy atomic.Int64
			now := func() time.Time { return r.now().Add(time.Duration(wrongBy.Load()) * time.Second) }
			n = r.newNode()
			n.config.Now, n.config.Counters.Clock = now, clock.New(now, func() time.Duration { return 0 })
			r.follow(n)
			wrongBy.Store(ahead)
			n.sweep()
			require.NoError(t, n.snapshot(t.Context(), n.config.Now()))
			n.folds.pruned = time.Time{}
			n.foldIfDue()
			wrongBy.Store(0)

			require.Equal(t, []int64{10}, n.copyOf("acme"))
			require.Equal(t, []int64{10}, r.stored("acme"))
			n.take("acme", counters.ChargeLate, 2)
			r.requireHistory([]string{"Jan 1 acme {1 0 0}", "Jan 2 acme {12 0 0}"}, n)
		})
	}
}

// restore replaces the journal and its snapshot with a backup's, and keeps history.
func (r *rig) restore(backup map[string][]byte) {
	for _, prefix := range []string{layout.Journal, layout.SnapshotChunks, layout.RunProgress} {
		_, err := r.client.Delete(r.t.Context(), prefix, clientv3.WithPrefix())
		require.NoError(r.t, err)
	}
	for key, value := range backup {
		r.put(key, value)
	}
}

func (n *node) backup() map[string][]byte {
	backup := map[string][]byte{}
	require.NoError(n.rig.t, n.Backup(func(key string, value []byte) error { backup[key] = value; return nil }))
	return backup
}

func TestABackupFromMemoryCountsOnceWhileItsReplicasRunOn(t *testing.T) {
	r := newRig(t)
	n, other := r.start(), r.start()
	other.failJournal(true)
	other.take("acme", counters.Charge, 1)
	require.Error(t, other.Flush(t.Context()))
	r.share(n)
	n.failJournal(false)
	n.take("acme", counters.Charge, 2)
	require.Error(t, n.Flush(t.Context()))
	n.take("acme", counters.Charge, 3)
	n.deny("acme", false)

	backup := n.backup()
	n.take("acme", counters.Charge, 4)
	r.restore(backup)
	require.Equal(t, []int64{6}, r.stored("acme"))
	for _, running := range []*node{n, other} {
		running.fault.Store(nil)
		running.listAgain()
	}
	r.requireHistory([]string{"Jan 1 acme {10 1 0}"}, n, other)
	require.Equal(t, []int64{10}, r.stored("acme"))
}

func TestARestoredDayThatEtcdHasClosedSinceIsNotAddedAgain(t *testing.T) {
	r := newRig(t)
	n := r.start()
	n.take("acme", counters.Charge, 1)
	backup := n.backup()
	n.take("acme", counters.Charge, 2)
	r.share(n)
	r.second.Add(day)
	n.foldIfDue()
	n.stop()

	r.restore(backup)
	n = r.start()
	n.foldIfDue()
	r.requireHistory([]string{"Jan 1 acme {3 0 0}"}, n)
}
