package cluster

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
)

func TestARefusedCompactionIsAProblemUntilOneSucceeds(t *testing.T) {
	r := newRig(t)
	n := r.newNode()
	h := housekeeper{Cluster: n.Cluster, revisions: []int64{1, 1, 1}}
	n.inject(func(request any, send func() error) error {
		if _, compacts := request.(*etcdserverpb.CompactionRequest); compacts {
			return errInjected
		}
		return send()
	})
	require.ErrorIs(t, h.compact(t.Context()), errInjected)
	require.ErrorIs(t, h.compact(t.Context()), errInjected, "between attempts")

	n.fault.Store(nil)
	h.sampled = time.Time{}
	require.NoError(t, h.compact(t.Context()))
	require.NoError(t, h.compact(t.Context()))
}

func TestCompactionForgetsRevisionsFromBeforeARestore(t *testing.T) {
	r := newRig(t)
	h := housekeeper{Cluster: r.newNode().Cluster, revisions: []int64{700, 800, 900}}
	require.NoError(t, h.compact(t.Context()))
}

func TestAFailedFoldStaysDue(t *testing.T) {
	r := newRig(t)
	n := r.newNode()
	h := housekeeper{Cluster: n.Cluster, folded: r.now().Add(-2 * foldAtAge)}
	n.stored.journal.Store(1)
	n.inject(func(any, func() error) error { return errInjected })
	require.ErrorIs(t, h.fold(t.Context()), errInjected)
	h.foldEnded = time.Time{}
	require.ErrorIs(t, h.fold(t.Context()), errInjected)
}
