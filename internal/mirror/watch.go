package mirror

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/metadata"
)

var errRestored = errors.New("etcd's history is not the one that was mirrored: it was restored from a backup")

// follow applies changes until only a new listing can help, and returns why.
func (m *Mirror) follow(ctx context.Context) error {
	var probing sync.WaitGroup
	defer probing.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stalled := make(chan struct{}, 1)
	probing.Go(func() { stop(m.probe(ctx, stalled)) })

	for {
		if err := m.watch(ctx, stalled); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(retryEvery):
		}
	}
}

// watch returns nil when another watch may resume where this one ended.
func (m *Mirror) watch(ctx context.Context, stalled <-chan struct{}) error {
	// The client shares a stream among watches with equal metadata. One of its
	// own means that replacing a stalled watch replaces the stream too.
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

func (m *Mirror) apply(events []*clientv3.Event) error {
	if len(events) == 0 {
		return nil
	}
	_, head := m.position()
	changes := make([]*clientv3.Event, 0, len(events))
	for _, event := range events {
		if string(event.Kv.Key) != m.prefix+headName {
			changes = append(changes, event)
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
