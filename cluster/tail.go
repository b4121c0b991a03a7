package cluster

import (
	"cmp"
	"context"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	"example.com/rlsd/cluster/ownership"
	"example.com/rlsd/cluster/peer"
	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/mirror"
	"example.com/rlsd/internal/etcd/record"
)

// tail applies the mirrored prefix: members and journal, in etcd's one order.
type tail struct{ *Cluster }

func (t tail) Load(ctx context.Context, listing mirror.Listing) error {
	members := map[string]*journalv1.Member{}
	err := listing.Each(ctx, layout.Members, 1000, func(kv *mvccpb.KeyValue) error {
		member := &journalv1.Member{}
		err := record.Decode(kv.Value, member)
		if err == nil {
			members[string(kv.Key[len(layout.Members):])] = member
		}
		return t.journal.Skip(kv, err)
	})
	if err != nil {
		return err
	}
	var stored journalv1.Secret
	err = listing.Each(ctx, layout.Secret, 1, func(kv *mvccpb.KeyValue) error { return t.journal.Skip(kv, record.Decode(kv.Value, &stored)) })
	if err != nil {
		return err
	}
	if err := t.journal.Load(ctx, listing); err != nil {
		return err
	}
	t.setSecret(stored.Value)
	var listed ownership.MembersListed
	for address, member := range members {
		listed.Members = append(listed.Members, t.noteMember(address, member))
	}
	t.step(listed)
	return nil
}

func (t tail) Apply(events []*clientv3.Event) {
	for i, event := range events {
		// A deleted or damaged value leaves its message empty.
		read := func(message proto.Message) {
			if event.Type == clientv3.EventTypePut {
				_ = t.journal.Skip(event.Kv, record.Decode(event.Kv.Value, message)) // Skip reports the damage, and a running replica goes on
			}
		}
		switch key := string(event.Kv.Key); {
		case strings.HasPrefix(key, layout.Members):
			var member journalv1.Member
			read(&member)
			t.step(t.noteMember(key[len(layout.Members):], &member))
		case key == layout.Secret:
			var stored journalv1.Secret
			read(&stored)
			t.setSecret(stored.Value)
		default:
			t.journal.Apply(events[i : i+1])
		}
	}
}

func (t tail) setSecret(stored string) {
	t.secret.Store(&secret{value: cmp.Or(stored, t.secret.Load().value), stored: stored != ""})
}

// noteMember keeps a member's details for Status, and returns the ownership machine's event.
func (t tail) noteMember(address string, member *journalv1.Member) ownership.MemberChanged {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.members[address] = member
	if member.Run == "" {
		delete(t.members, address)
	}
	return ownership.MemberChanged{Member: ownership.Member{Address: address, Run: member.Run}, Left: member.Left, Foreign: member.Protocol != peer.Protocol}
}
