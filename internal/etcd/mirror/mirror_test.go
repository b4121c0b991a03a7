package mirror_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
)

func TestNoWriteFallsBetweenTheListingAndTheWatch(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		want := map[string]string{}
		var revision int64
		for i := range 100 {
			if i == 30 {
				r.start()
			}
			want[fmt.Sprint(i)] = "value"
			revision = r.write(fmt.Sprint(i), "value")
		}
		require.NoError(t, r.WaitFor(t.Context(), revision))
		values, _ := r.copy.state()
		require.Equal(t, want, values)

		r.requireHolds(want)
		pins, err := r.etcd.Client.Get(t.Context(), layout.Readers, clientv3.WithPrefix())
		require.NoError(t, err)
		require.Empty(t, pins.Kvs, "a finished listing still holds compaction back")
	})
}

func TestSyncBringsEveryFinishedWriteAndCountsAsContact(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.startWith(map[string]string{"key": "first"})
		for i := range 20 {
			time.Sleep(70 * time.Millisecond)
			r.write("key", fmt.Sprint(i))
			asked := time.Now()
			require.NoError(t, r.Sync(t.Context()))
			values, _ := r.copy.state()
			require.Equal(t, fmt.Sprint(i), values["key"])
			health := r.Health()
			require.LessOrEqual(t, max(health.Silence, health.Staleness), time.Since(asked))
		}
	})
}

func TestOnlyChangesThatWereCompactedAwayNeedANewListing(t *testing.T) {
	edit := func(r *rig) { r.write("deleted", ""); r.write("edited", "new") }
	for name, test := range map[string]struct {
		interrupt func(*rig)
		loads     int
	}{
		"an outage":                  {func(r *rig) { r.link.cut(); edit(r) }, 1},
		"a stalled watch":            {func(r *rig) { r.link.muteWatches(); edit(r) }, 1},
		"an outage and a compaction": {func(r *rig) { r.link.cut(); edit(r); r.compact(r.writeElsewhere(1)) }, 2},
		"a compaction while idle, then changes in an outage": {func(r *rig) {
			r.compact(r.writeElsewhere(5))
			time.Sleep(time.Second)
			r.link.cut()
			edit(r)
		}, 1},
		"a compaction in an outage with no changes": {func(r *rig) {
			r.link.cut()
			r.compact(r.writeElsewhere(5))
			r.link.connect(r.etcd)
			time.Sleep(time.Second)
			edit(r)
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				r.startWith(map[string]string{"edited": "old", "deleted": "old"})
				test.interrupt(r)
				time.Sleep(time.Second)
				r.link.connect(r.etcd)
				require.Equal(t, test.loads, r.requireHolds(map[string]string{"edited": "new"}))
			})
		})
	}
}

func TestAnIdleWatchLearnsOfALeaseThatEndedInTheCompactedHistory(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		for name, seconds := range map[string]int64{"gone": 10, "kept": 3600} {
			lease, err := r.etcd.Client.Grant(t.Context(), seconds)
			require.NoError(t, err)
			r.write(name, "leased", clientv3.WithLease(lease.ID))
		}
		r.start()
		r.requireHolds(map[string]string{"gone": "leased", "kept": "leased"})
		r.link.cut()
		time.Sleep(10 * time.Second)
		require.GreaterOrEqual(t, r.Health().Silence, 10*time.Second)
		r.compact(r.writeElsewhere(2))
		r.link.connect(r.etcd)
		require.Equal(t, 1, r.requireHolds(map[string]string{"kept": "leased"}))
	})
}

func TestEveryNewListingIsLogged(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.startWith(map[string]string{"kept": "old"})
		for i, value := range []string{"first", "second"} {
			_, err := r.etcd.Client.Delete(t.Context(), prefix, clientv3.WithPrefix())
			require.NoError(t, err)
			r.write("kept", value)
			r.requireHolds(map[string]string{"kept": value})
			require.EqualValues(t, i+1, r.relistsLogged.Load())
		}
	})
}

func TestARestoreUnderTheWatchListsAgain(t *testing.T) {
	for name, writes := range map[string]struct{ elsewhere, here int }{
		"to an earlier revision":              {0, 0},
		"and written up to the same revision": {0, 2},
		"and written past it":                 {5, 1},
		"and written past it, only here":      {0, 3},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(_ *testing.T, r *rig) {
				backedUp := map[string]string{"kept": "old", "deleted": "old"}
				r.startWith(backedUp)
				backup := r.copyData()
				r.startEtcd()
				r.write("added", "new")
				r.write("deleted", "")
				r.requireHolds(map[string]string{"kept": "old", "added": "new"})

				r.copyData()
				r.dataDir = backup
				r.startEtcd()
				r.link.cut()
				r.writeElsewhere(writes.elsewhere)
				for range writes.here {
					r.write("kept", "old")
				}
				time.Sleep(time.Second)
				r.link.connect(r.etcd)
				r.requireHolds(backedUp)
			})
		})
	}
}

func TestOnlyANewerFormatEndsTheFirstLoad(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.copy.loadErr = record.ErrTooNew
		require.ErrorIs(t, r.Run(t.Context()), record.ErrTooNew)

		r.copy.loadErr = errors.New("for now")
		r.write("key", "value")
		r.start()
		require.Greater(t, r.requireHolds(nil), 2)
		r.copy.mu.Lock()
		r.copy.loadErr = nil
		r.copy.mu.Unlock()
		r.requireHolds(map[string]string{"key": "value"})
	})
}
