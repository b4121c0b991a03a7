package mirror

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/metadata"

	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/wait"
)

var errRestored = errors.New("etcd's history is not the one that was mirrored: it was restored from a backup")

// follow applies changes until only a new listing can help, and returns why.
// It calls unpin once the watch has caught up.
func (m *Mirror) follow(ctx context.Context, unpin func()) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stalled := make(chan struct{}, 1)
	tasks.Go(func() { stop(m.keepChecking(ctx, stalled)) })
	tasks.Go(func() {
		select {
		case reason := <-m.reload:
			stop(reason)
		case <-ctx.Done():
		}
	})
	tasks.Go(func() {
		defer unpin()
		_ = m.Sync(ctx) // A failure shows in the checks too.
	})

	for {
		err := m.watch(ctx, stalled)
		if errors.Is(err, rpctypes.ErrCompacted) && m.skipIdleRevisions(ctx) {
			continue
		} else if err != nil {
			return err
		}
		if !wait.Sleep(ctx, retryEvery) {
			return context.Cause(ctx)
		}
	}
}

// watch returns nil when another watch may resume where this one ended.
func (m *Mirror) watch(ctx context.Context, stalled <-chan struct{}) error {
	// etcd's client shares one stream among the watches that have equal metadata. Unique metadata
	// gives this watch a stream of its own, so that replacing a stalled watch replaces the stream too.
	ctx, cancel := context.WithCancel(metadata.AppendToOutgoingContext(ctx, "mirror", time.Now().Format(time.RFC3339Nano)))
	defer cancel()
	go func() {
		select {
		case <-stalled:
			cancel()
		case <-ctx.Done():
		}
	}()
	revision, _ := m.position()
	for response := range m.client.Watch(clientv3.WithRequireLeader(ctx), m.prefix, clientv3.WithPrefix(), clientv3.WithRev(revision+1)) {
		if err := response.Err(); errors.Is(err, rpctypes.ErrCompacted) {
			return err
		} else if err != nil {
			return nil
		}
		if err := m.apply(response.Events); err != nil {
			return err
		}
	}
	return nil
}

// skipIdleRevisions moves the copy past the revisions that only other keys took,
// and reports whether it could. A prefix that is seldom written would otherwise
// be listed again whenever its watch reconnects after a compaction.
func (m *Mirror) skipIdleRevisions(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, etcdclient.Timeout)
	defer cancel()
	revision, head := m.position()
	if _, err := m.latestWrite(ctx, head); err != nil {
		return false
	}
	m.mu.Lock()
	idleThrough := m.idleThrough
	m.mu.Unlock()
	if idleThrough <= revision {
		return false
	}
	var expired []*clientv3.Event
	for key := range m.leased {
		found, err := m.client.Get(ctx, key, clientv3.WithRev(idleThrough), clientv3.WithCountOnly())
		if err != nil {
			return false
		} else if found.Count == 0 {
			expired = append(expired, &clientv3.Event{Type: clientv3.EventTypeDelete, Kv: &mvccpb.KeyValue{Key: []byte(key), ModRevision: idleThrough}})
		}
	}
	_ = m.apply(expired) // Only the head key can fail it.
	m.advance(idleThrough, head)
	return true
}

func (m *Mirror) apply(events []*clientv3.Event) error {
	if len(events) == 0 {
		return nil
	}
	_, head := m.position()
	changes := make([]*clientv3.Event, 0, len(events))
	for _, event := range events {
		if string(event.Kv.Key) != m.prefix+layout.Head {
			changes = append(changes, event)
			if event.Kv.Lease != 0 {
				m.leased[string(event.Kv.Key)] = true
			} else {
				delete(m.leased, string(event.Kv.Key))
			}
			continue
		}
		if event.Kv.Version != head.Version+1 {
			return errRestored
		}
		head = event.Kv
	}
	m.copy.Apply(changes)
	m.advance(events[len(events)-1].Kv.ModRevision, head)
	return nil
}
