// Package mirror keeps a copy of one etcd prefix in memory: it lists, watches,
// and lists again when the watch can no longer be trusted.
//
// Every transaction that writes under the prefix includes Touch, which rewrites
// one head key. Reading that key tells in one cheap call whether the copy is
// current, whether the watch has stalled, and whether etcd was restored from a
// backup. etcd's own progress notifications can overtake events in releases
// that are still widely installed.
package mirror

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/internal/logging"
	"example.com/rlsd/internal/wait"
)

const retryEvery = 250 * time.Millisecond

// Copy is the memory that a Mirror keeps current. Its methods are called from
// one goroutine, and never see the head key.
type Copy interface {
	// Load replaces the whole copy. On an error it must keep the old one.
	Load(ctx context.Context, listing Listing) error
	// Apply takes changes in etcd's order. A transaction is never split.
	Apply(events []*clientv3.Event)
}

// Mirror follows one prefix.
type Mirror struct {
	client *clientv3.Client
	prefix string
	copy   Copy
	log    *slog.Logger
	loaded chan struct{}
	reload chan error
	// leased are the copy's keys that have a lease. When a lease ends, etcd deletes its key
	// without a Touch, so an unchanged head key does not prove that these still exist.
	leased map[string]bool

	mu       sync.Mutex
	revision int64
	head     *mvccpb.KeyValue
	advanced chan struct{} // closed and replaced whenever revision moves
	contact  contact
	// idleThrough is the latest of etcd's revisions at which the copy is known to be still current.
	idleThrough int64
}

// New returns a mirror of prefix, which ends in a slash. Run starts it.
func New(client *clientv3.Client, prefix string, copy Copy, log *slog.Logger) *Mirror {
	return &Mirror{
		client: client, prefix: prefix, copy: copy, log: log.With("prefix", prefix),
		loaded: make(chan struct{}), reload: make(chan error, 1), advanced: make(chan struct{}), head: &mvccpb.KeyValue{},
		contact: contact{last: time.Now(), current: time.Now()},
	}
}

// Touch is the operation that every transaction under the prefix must include.
func (m *Mirror) Touch() clientv3.Op {
	return clientv3.OpPut(m.prefix+layout.Head, rand.Text())
}

// Loaded is closed once the first listing is in memory.
func (m *Mirror) Loaded() <-chan struct{} { return m.loaded }

// Reload has the copy listed again soon, for a reason that is logged.
func (m *Mirror) Reload(reason error) {
	select {
	case m.reload <- reason:
	default:
	}
}

// Run follows etcd through any outage until ctx ends. Its only error is a
// first Load that fails with record.ErrTooNew, which no retry can mend.
func (m *Mirror) Run(ctx context.Context) error {
	markLoaded := sync.OnceFunc(func() { close(m.loaded) })
	var everLoaded bool
	failures := logging.NewFailureLog(m.log, "cannot follow etcd; listing again")
	for {
		unpin, err := m.load(ctx)
		if err == nil {
			everLoaded = true
			failures.Report(nil)
			markLoaded()
			err = m.follow(ctx, unpin)
		} else if !everLoaded && errors.Is(err, record.ErrTooNew) {
			return err
		}
		if ctx.Err() == nil {
			failures.Report(err)
		}
		if !wait.Sleep(ctx, retryEvery) {
			return nil
		}
	}
}

// WaitFor returns once the copy holds the write that was made at revision.
func (m *Mirror) WaitFor(ctx context.Context, revision int64) error {
	for {
		m.mu.Lock()
		reached, advanced := m.revision >= revision, m.advanced
		m.mu.Unlock()
		if reached {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return fmt.Errorf("wait for etcd revision %d: %w", revision, ctx.Err())
		}
	}
}

// Sync returns once the copy holds every write that finished before the call.
func (m *Mirror) Sync(ctx context.Context) error {
	_, err := m.SyncHead(ctx)
	return err
}

// SyncHead is Sync, and also gives the revision of the last write.
func (m *Mirror) SyncHead(ctx context.Context) (revision int64, err error) {
	asked := time.Now()
	_, seen := m.position()
	if revision, err = m.latestWrite(ctx, seen); err != nil {
		return 0, err
	}
	return revision, m.catchUp(ctx, revision, asked)
}

// StillAt is the condition, for a transaction, that nothing has been written under the prefix since
// revision.
func (m *Mirror) StillAt(revision int64) clientv3.Cmp {
	return etcdclient.Unchanged(m.prefix+layout.Head, revision)
}

// readHead returns the head key, zero if nothing was ever written, and etcd's revision.
func (m *Mirror) readHead(ctx context.Context, options ...clientv3.OpOption) (*mvccpb.KeyValue, int64, error) {
	response, err := m.client.Get(clientv3.WithRequireLeader(ctx), m.prefix+layout.Head, options...)
	if err != nil {
		return nil, 0, fmt.Errorf("read from etcd: %w", err)
	}
	if len(response.Kvs) == 0 {
		return &mvccpb.KeyValue{}, response.Header.Revision, nil
	}
	return response.Kvs[0], response.Header.Revision, nil
}

// load lists the prefix into the copy. It leaves the listing's revision pinned, because the
// watch starts from there and would fail if etcd were compacted past it.
func (m *Mirror) load(ctx context.Context) (unpin func(), err error) {
	listing, unpin, err := Pin(ctx, m.client)
	if err != nil {
		return nil, err
	}
	headCtx, cancel := context.WithTimeout(ctx, etcdclient.Timeout)
	defer cancel()
	head, _, err := m.readHead(headCtx, clientv3.WithRev(listing.Revision))
	leased := map[string]bool{}
	listing.keep = func(kv *mvccpb.KeyValue) bool {
		if kv.Lease != 0 && strings.HasPrefix(string(kv.Key), m.prefix) {
			leased[string(kv.Key)] = true
		}
		return string(kv.Key) != m.prefix+layout.Head
	}
	if err == nil {
		err = m.copy.Load(ctx, listing)
	}
	if err != nil {
		unpin()
		return nil, err
	}
	m.leased = leased
	m.advance(listing.Revision, head)
	return unpin, nil
}

func (m *Mirror) position() (revision int64, head *mvccpb.KeyValue) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.revision, m.head
}

func (m *Mirror) advance(revision int64, head *mvccpb.KeyValue) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.revision, m.head, m.idleThrough = revision, head, revision
	close(m.advanced)
	m.advanced = make(chan struct{})
}
