package journal

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/etcdspace"
)

// An earlier release, or a larger quota, leaves a snapshot that holds a whole flood of ids.
func TestASnapshotThatIsTooLargeForTheQuotaIsFoldedAgain(t *testing.T) {
	r := newRig(t)
	flooded := r.start()
	flooded.chargeEach(names(40_000))
	flooded.take("spent", counters.Charge, 10)
	r.share(flooded)
	require.NoError(t, flooded.snapshot(t.Context(), r.now()))
	flooded.stop()

	n := r.start()
	large := n.stored.snapshot.Load()
	const quota = 4 << 20
	foldWith := func(inUse int64) int64 {
		n.config.Space = func() etcdspace.Space { return etcdspace.Space{Quota: quota, InUse: inUse} }
		n.foldIfDue()
		return n.stored.snapshot.Load()
	}
	require.Equal(t, large, foldWith(quota*87/100), "there is no space for the next one")
	require.Less(t, foldWith(quota*81/100), large/4)
	require.Equal(t, []int64{10}, r.stored("spent"))

	due, err := n.foldIsDue(t.Context(), r.now())
	require.NoError(t, err)
	require.False(t, due, "another would free nothing")
}
