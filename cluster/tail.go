package cluster

import (
	"context"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	"example.com/rlsd/internal/mirror"
	"example.com/rlsd/internal/record"
)

// tail applies the mirrored prefix: members and journal, in etcd's one order.
type tail struct{ c *Cluster }

func (t *tail) Load(ctx context.Context, listing mirror.Listing) error {
	c := t.c
	members := map[string]*journalv1.Member{}
	err := listing.Each(ctx, membersPrefix, 1000, func(kv *mvccpb.KeyValue) error {
		member := &journalv1.Member{}
		err := record.Decode(kv.Value, member)
		if err == nil {
			members[string(kv.Key[len(membersPrefix):])] = member
		}
		return c.journal.Skip(kv, err)
	})
	if err != nil {
		return err
	}
	var secret journalv1.Secret
	err = listing.Each(ctx, secretKey, 1, func(kv *mvccpb.KeyValue) error { return c.journal.Skip(kv, record.Decode(kv.Value, &secret)) })
	if err != nil {
		return err
	}
	if err := c.journal.Load(ctx, listing); err != nil {
		return err
	}
	c.secret.Store(&secret.Value)
	c.membersListed(members)
	return nil
}

func (t *tail) Apply(events []*clientv3.Event) {
	c := t.c
	for i, event := range events {
		key, value, put := string(event.Kv.Key), event.Kv.Value, event.Type == clientv3.EventTypePut
		var err error
		switch {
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
		default:
			c.journal.Apply(events[i : i+1])
		}
		_ = c.journal.Skip(event.Kv, err) // it stops only a start
	}
}
