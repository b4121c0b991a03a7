package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/internal/mirror"
	"example.com/rlsd/internal/record"
)

const (
	// recordsPerPage bounds a page by size: a record may be near 1 MiB.
	recordsPerPage = 128
	// keyOverhead is about what etcd spends on a record beyond its value.
	keyOverhead = 1024
)

// storedSizes is what the elected replica needs to tell when to fold.
type storedSizes struct {
	journal, snapshot atomic.Int64
}

// tail applies the mirrored prefix: members and journal, in etcd's one order.
type tail struct{ c *Cluster }

func (t *tail) Load(ctx context.Context, listing mirror.Listing) error {
	c, now := t.c, t.c.config.Now().Unix()
	members := map[string]*journalv1.Member{}
	var secret journalv1.Secret
	var snapshot journalv1.Snapshot
	var journalBytes int64
	err := c.journal.replaceTable(ctx, listing.Revision, func(table *meter.Table) error {
		err := listing.Each(ctx, mirroredPrefix, recordsPerPage, func(kv *mvccpb.KeyValue) (err error) {
			switch key := string(kv.Key); {
			case strings.HasPrefix(key, journalPrefix):
				journalBytes += int64(len(kv.Value)) + keyOverhead
				err = decodeDeltas(kv.Value, now, table.Add)
			case strings.HasPrefix(key, membersPrefix):
				member := &journalv1.Member{}
				if err = record.Decode(kv.Value, member); err == nil {
					members[key[len(membersPrefix):]] = member
				}
			case key == secretKey:
				err = record.Decode(kv.Value, &secret)
			case key == snapshotKey:
				err = record.Decode(kv.Value, &snapshot)
			}
			return t.skip(kv, err)
		})
		if err != nil {
			return err
		}
		return listing.Each(ctx, generationPrefix(snapshot.Generation), recordsPerPage, func(kv *mvccpb.KeyValue) error {
			return t.skip(kv, decodeDeltas(kv.Value, now, table.Add))
		})
	})
	if err != nil {
		return err
	}
	c.secret.Store(&secret.Value)
	c.stored.journal.Store(journalBytes)
	c.stored.snapshot.Store(snapshot.Bytes)
	c.membersListed(members)
	return nil
}

func (t *tail) Apply(events []*clientv3.Event) {
	c, now := t.c, t.c.config.Now().Unix()
	for _, event := range events {
		key, value, put := string(event.Kv.Key), event.Kv.Value, event.Type == clientv3.EventTypePut
		var err error
		switch {
		case strings.HasPrefix(key, journalPrefix) && put:
			c.stored.journal.Add(int64(len(value)) + keyOverhead)
			if !strings.HasPrefix(key, journalPrefix+c.self.Incarnation) {
				err = decodeDeltas(value, now, c.table.Load().Add)
			}
		case strings.HasPrefix(key, membersPrefix):
			var member *journalv1.Member
			if put {
				member = &journalv1.Member{}
				if err = record.Decode(value, member); err != nil {
					member = nil
				}
			}
			c.memberChanged(key[len(membersPrefix):], member)
		case key == secretKey:
			var secret journalv1.Secret
			if put {
				err = record.Decode(value, &secret)
			}
			c.secret.Store(&secret.Value)
		case key == snapshotKey && put:
			var snapshot journalv1.Snapshot
			err = record.Decode(value, &snapshot)
			c.stored.journal.Store(0)
			c.stored.snapshot.Store(snapshot.Bytes)
		}
		_ = t.skip(event.Kv, err) // it stops only a start
	}
}

// skip names a record that cannot be read, and goes on without it. Only one of
// a newer format, found at the start, is an error.
func (t *tail) skip(kv *mvccpb.KeyValue, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, record.ErrTooNew) && t.c.view.Load().role == starting {
		return fmt.Errorf("%s: %w", kv.Key, err)
	}
	t.c.nameDamaged(kv, err)
	return nil
}

func (c *Cluster) nameDamaged(kv *mvccpb.KeyValue, err error) {
	c.metrics.damaged.Inc()
	c.log.Error("skipping a record in etcd", "key", string(kv.Key), "error", err)
}
