package mirror

import (
	"bytes"
	"context"
	"time"
)

const (
	probeEvery   = 250 * time.Millisecond
	probeTimeout = 2 * time.Second
	stallTimeout = 2 * time.Second
)

// Health says how well a mirror is in touch with etcd.
type Health struct {
	// Silence is the time since etcd last answered.
	Silence time.Duration
	// Steady is how long etcd had by then been answering without a break.
	Steady time.Duration
	// Staleness is the time since the copy was last known to be current.
	Staleness time.Duration
}

type contact struct {
	since, last, current time.Time
}

// Health reports the present state. In good health Silence and Staleness stay near 250 ms or below.
func (m *Mirror) Health() Health {
	m.mu.Lock()
	defer m.mu.Unlock()
	health := Health{Silence: time.Since(m.contact.last), Staleness: time.Since(m.contact.current)}
	if !m.contact.since.IsZero() {
		health.Steady = m.contact.last.Sub(m.contact.since)
	}
	return health
}

// probe compares etcd's head key with the copy's, again and again. It reports a
// watch that has stalled, and returns when etcd has been restored.
func (m *Mirror) probe(ctx context.Context, stalled chan<- struct{}) error {
	reachable := true
	for {
		revision, seen := m.position()
		asked := time.Now()
		readCtx, cancel := context.WithTimeout(ctx, probeTimeout)
		head, etcdRevision, err := m.readHead(readCtx)
		cancel()
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil:
			if reachable {
				m.log.Warn("etcd is unreachable; going on with what was last seen", "error", err)
			}
		case etcdRevision < revision, head.ModRevision <= revision && !bytes.Equal(head.Value, seen.Value):
			return errRestored
		default:
			if !reachable {
				m.log.Info("etcd is reachable again")
			}
			m.noteAnswer()
			m.expect(ctx, head.ModRevision, asked, stalled)
		}
		reachable = err == nil
		select {
		case <-ctx.Done():
		case <-time.After(probeEvery):
		}
	}
}

func (m *Mirror) noteAnswer() {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if m.contact.since.IsZero() || now.Sub(m.contact.last) > 4*probeEvery {
		m.contact.since = now
	}
	m.contact.last = now
}

// expect waits for the watch to deliver a revision that etcd held when it was asked.
func (m *Mirror) expect(ctx context.Context, revision int64, asked time.Time, stalled chan<- struct{}) {
	before, _ := m.position()
	ctx, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()
	err := m.WaitFor(ctx, revision)

	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil {
		m.contact.current = asked
	} else if m.revision == before {
		select {
		case stalled <- struct{}{}:
		default:
		}
	}
}
