package mirror

import (
	"bytes"
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/etcdhealth"
	"example.com/rlsd/internal/wait"
)

const (
	checkEvery   = 500 * time.Millisecond
	stallTimeout = 2 * time.Second
)

// contact holds the times from which Health is worked out.
type contact struct {
	// since is when etcd began to answer without a break, and last is when it last answered.
	since, last time.Time
	// current is when the copy was last known to be up to date.
	current time.Time
}

// Health reports the present state. In good health Silence and Staleness stay near 500 ms or below.
func (m *Mirror) Health() etcdhealth.Health {
	m.mu.Lock()
	defer m.mu.Unlock()
	health := etcdhealth.Health{Silence: time.Since(m.contact.last), Staleness: time.Since(m.contact.current)}
	if !m.contact.since.IsZero() {
		health.Steady = m.contact.last.Sub(m.contact.since)
	}
	return health
}

// keepChecking compares etcd's head key with the copy's, again and again. It reports a
// watch that has stalled, and returns when etcd has been restored.
func (m *Mirror) keepChecking(ctx context.Context, stalled chan<- struct{}) error {
	reachable := true
	var seen *mvccpb.KeyValue
	for {
		// During an outage, keep the head that was seen before it. If etcd is restored meanwhile, the
		// watch may resume before this check does, and the copy's head is then from the restored history.
		if reachable {
			_, seen = m.position()
		}
		asked := time.Now()
		readCtx, cancel := context.WithTimeout(ctx, etcdclient.Timeout)
		revision, err := m.latestWrite(readCtx, seen)
		cancel()
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, errRestored):
			return err
		case err != nil:
			if reachable {
				m.log.Warn("etcd is unreachable; going on with what was last seen", "error", err)
			}
		default:
			if !reachable {
				m.log.Info("etcd is reachable again")
			}
			m.detectStall(ctx, revision, asked, stalled)
		}
		reachable = err == nil
		wait.Sleep(ctx, wait.NextBeat(checkEvery))
	}
}

// latestWrite returns the revision that the copy must reach to be current.
func (m *Mirror) latestWrite(ctx context.Context, seen *mvccpb.KeyValue) (int64, error) {
	revision, applied := m.position()
	head, etcdRevision, err := m.readHead(ctx)
	if err != nil {
		return 0, err
	}
	if etcdRevision < revision || head.ModRevision <= revision && !bytes.Equal(head.Value, applied.Value) {
		return 0, errRestored
	}
	if err := m.checkHistory(ctx, head, seen); err != nil {
		return 0, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if m.contact.since.IsZero() || now.Sub(m.contact.last) > etcdhealth.LostAfter {
		m.contact.since = now
	}
	m.contact.last = now
	if head.ModRevision <= revision && bytes.Equal(m.head.Value, head.Value) {
		m.idleThrough = max(m.idleThrough, etcdRevision)
	}
	return head.ModRevision, nil
}

// checkHistory makes sure that etcd's present head follows from one that the copy saw earlier. A
// restored etcd can reach the same revision by other writes, and the head then has another value there.
func (m *Mirror) checkHistory(ctx context.Context, head, seen *mvccpb.KeyValue) error {
	if seen.ModRevision == 0 || head.ModRevision <= seen.ModRevision {
		return nil
	}
	then, _, err := m.readHead(ctx, clientv3.WithRev(seen.ModRevision))
	switch {
	case errors.Is(err, rpctypes.ErrCompacted):
		return nil // etcd cancels a watch that is so far behind, and the copy is then listed again.
	case err == nil && !bytes.Equal(then.Value, seen.Value):
		return errRestored
	}
	return err
}

// catchUp waits for a revision that was the latest when etcd was asked.
func (m *Mirror) catchUp(ctx context.Context, revision int64, asked time.Time) error {
	if err := m.WaitFor(ctx, revision); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if asked.After(m.contact.current) {
		m.contact.current = asked
	}
	return nil
}

// detectStall waits for the copy to reach a revision, and signals stalled if it does not move at all.
func (m *Mirror) detectStall(ctx context.Context, revision int64, asked time.Time, stalled chan<- struct{}) {
	before, _ := m.position()
	ctx, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()
	err := m.catchUp(ctx, revision, asked)
	if after, _ := m.position(); err != nil && after == before {
		wait.Wake(stalled)
	}
}
