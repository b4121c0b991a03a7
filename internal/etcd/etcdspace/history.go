package etcdspace

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/etcd/etcdclient"
)

// history finds out whether anybody compacts etcd. It keeps reading at one old revision, and the read fails once
// that revision has been compacted away.
type history struct {
	oldest sample
	// age is how long etcd has kept that revision since newer ones were written.
	age atomic.Int64
}

func (m *Monitor) checkHistoryAge(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, etcdclient.Timeout)
	defer cancel()
	h := &m.history
	response, err := m.config.Etcd.Get(ctx, m.config.Root, clientv3.WithRev(h.oldest.revision))
	switch {
	case errors.Is(err, rpctypes.ErrCompacted), errors.Is(err, rpctypes.ErrFutureRev):
		h.oldest = sample{taken: time.Now()}
	case err != nil:
		return err
	case h.oldest.revision == 0 || h.oldest.revision == response.Header.Revision:
		h.oldest = sample{response.Header.Revision, time.Now()}
	}
	h.age.Store(int64(time.Since(h.oldest.taken)))
	return nil
}
