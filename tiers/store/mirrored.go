package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/mirror"
	"example.com/rlsd/internal/etcd/record"
)

const (
	loadPageSize = 100_000
	// maxDamagedLogged is how many damaged records one load names in the log. The admin API lists them all.
	maxDamagedLogged = 100
)

// mirrored is the mirror's side of the store: it keeps a working state and
// publishes clones of it.
type mirrored struct {
	log           *slog.Logger
	replicaShadow bool
	working       *State
	published     atomic.Pointer[State]
	// changed is closed and replaced whenever a state is published.
	changed atomic.Pointer[chan struct{}]
}

func newMirrored(log *slog.Logger, replicaShadow bool) *mirrored {
	m := &mirrored{log: log, replicaShadow: replicaShadow}
	m.published.Store(emptyState(replicaShadow))
	m.changed.Store(new(make(chan struct{})))
	return m
}

func (m *mirrored) publish() {
	m.published.Store(m.working.clone())
	close(*m.changed.Swap(new(make(chan struct{}))))
}

// Load builds a new state beside the one that decisions go on reading.
func (m *mirrored) Load(ctx context.Context, listing mirror.Listing) error {
	loaded := emptyState(m.replicaShadow)
	loaded.changes = m.published.Load().changes + 1
	loaded.loadedAt, loaded.loading = loaded.changes, true
	err := listing.Each(ctx, layout.Tiers, loadPageSize, func(kv *mvccpb.KeyValue) error {
		err := loaded.set(string(kv.Key), kv)
		// A record of a newer format stops a replica from starting. One that is already running
		// skips the record instead, so that it goes on following changes to all the others.
		if errors.Is(err, record.ErrTooNew) && m.working == nil {
			return fmt.Errorf("read %q from etcd: %w", kv.Key, err)
		}
		if len(loaded.damaged) <= maxDamagedLogged {
			m.logDamage(kv.Key, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	loaded.finishLoading()
	m.working = loaded
	m.publish()
	return nil
}

// Apply takes in what the watch delivers.
func (m *mirrored) Apply(events []*clientv3.Event) {
	for _, event := range events {
		kv := event.Kv
		if event.Type == clientv3.EventTypeDelete {
			kv = nil
		}
		m.logDamage(event.Kv.Key, m.working.set(string(event.Kv.Key), kv))
	}
	m.publish()
}

func (m *mirrored) logDamage(key []byte, err error) {
	if err != nil {
		m.log.Error("ignoring a record in etcd that cannot be read; delete it and restore it from an export", "key", string(key), "error", err)
	}
}
