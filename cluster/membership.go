package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	"example.com/rlsd/cluster/ownership"
	"example.com/rlsd/cluster/peer"
	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/internal/logging"
	"example.com/rlsd/internal/wait"
)

const leaseSeconds = 5

// secret is what replicas show to each other. A replica keeps it even if etcd
// loses it, and writes it back, so that the links between replicas stay open.
type secret struct {
	value  string
	stored bool
}

// Secret is the same on every replica, and known to nobody else. It is empty until the replica is ready.
func (c *Cluster) Secret() string { return c.secret.Load().value }

func (c *Cluster) memberKey() string { return layout.Members + c.config.Address }

func (c *Cluster) member() ownership.Member {
	return ownership.Member{Address: c.config.Address, Run: c.self.Run}
}

func (c *Cluster) identity() peer.Identity {
	return peer.Identity{Run: c.self.Run, Now: c.config.Now, Secret: c.Secret}
}

func (c *Cluster) dropEarlierRuns(ctx context.Context) {
	if _, err := c.commit(ctx, nil, clientv3.OpDelete(layout.Members, clientv3.WithPrefix())); err != nil && ctx.Err() == nil {
		c.log.Warn("cannot remove the members of earlier runs; they will expire", "error", err)
	}
}

// registration is this replica's member key, as far as the replica has got with it.
type registration struct {
	*Cluster
	lease   clientv3.LeaseID
	written bool // under this lease
	ever    bool
}

// keepMembership holds this replica's member key, and writes it again whenever it is lost.
func (c *Cluster) keepMembership(ctx context.Context) {
	r, failures := registration{Cluster: c}, logging.NewFailureLog(c.log, "cannot register in etcd")
	for {
		err := r.renew(ctx)
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, etcdclient.ErrRaced) {
			continue // another replica registered at the same moment
		}
		failures.Report(err)
		if errors.Is(err, rpctypes.ErrNoSpace) && c.view.Load().Role == ownership.Starting {
			// A full etcd can still be read, and the replica has to be up for anyone to free space.
			c.step(ownership.Registered{})
		}
		select {
		case <-ctx.Done():
			return
		case <-c.unlisted:
			r.written = false
		case <-time.After(wait.NextBeat(time.Second)):
		}
	}
}

func (r *registration) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, etcdclient.Timeout)
	defer cancel()
	err := rpctypes.ErrLeaseNotFound
	if r.lease != clientv3.NoLease {
		_, err = r.config.Etcd.KeepAliveOnce(ctx, r.lease)
	}
	if errors.Is(err, rpctypes.ErrLeaseNotFound) {
		var granted *clientv3.LeaseGrantResponse
		if granted, err = r.config.Etcd.Grant(ctx, leaseSeconds); err == nil {
			r.lease, r.written = granted.ID, false
		}
	}
	if err == nil && !r.secret.Load().stored {
		err = r.storeSecret(ctx)
	}
	if err == nil && !r.written {
		err = r.register(ctx)
	}
	return err
}

func (r *registration) register(ctx context.Context) error {
	select {
	case <-r.unlisted: // a request to register again is met by this write
	default:
	}
	var holder journalv1.Member
	revision, err := r.read(ctx, r.memberKey(), &holder)
	if err != nil {
		return err
	}
	// A holder on the same host that does not answer is a run that crashed.
	if holder.Run != "" && holder.Run != r.self.Run && !holder.Left &&
		(r.ever || holder.Hostname != r.self.Hostname || r.answersAtOwnAddress(ctx, holder.Run)) {
		return fmt.Errorf("a replica on %s also advertises %s; give each its own --advertise", holder.Hostname, r.config.Address)
	}
	stillNone, err := r.noForeignMembers(ctx)
	if err != nil {
		return err
	}
	conditions := []clientv3.Cmp{etcdclient.Unchanged(r.memberKey(), revision), stillNone}
	if err := r.putIf(ctx, conditions, r.memberKey(), r.self, clientv3.WithLease(r.lease)); err != nil {
		return err
	}
	r.written, r.ever = true, true
	r.step(ownership.Registered{})
	return nil
}

// noForeignMembers fails if another member speaks another version of the peer protocol.
// Otherwise it returns a condition that holds until any replica registers.
func (c *Cluster) noForeignMembers(ctx context.Context) (clientv3.Cmp, error) {
	members, err := c.config.Etcd.Get(ctx, layout.Members, clientv3.WithPrefix())
	if err != nil {
		return clientv3.Cmp{}, err
	}
	for _, kv := range members.Kvs {
		var member journalv1.Member
		running := record.Decode(kv.Value, &member) == nil && member.Run != "" && !member.Left
		if running && member.Protocol != peer.Protocol && string(kv.Key) != c.memberKey() {
			return clientv3.Cmp{}, fmt.Errorf("the replica at %s (rlsd %s) speaks version %d of the peer protocol, and this one speaks version %d; waiting for it to stop",
				kv.Key[len(layout.Members):], member.Version, member.Protocol, peer.Protocol)
		}
	}
	return clientv3.Compare(clientv3.ModRevision(layout.Members), "<", members.Header.Revision+1).WithPrefix(), nil
}

// answersAtOwnAddress reports whether the address that this replica advertises leads to that other run.
func (c *Cluster) answersAtOwnAddress(ctx context.Context, run string) bool {
	ctx, cancel := context.WithTimeout(ctx, c.config.PeerTimeout)
	defer cancel()
	return peer.Answers(ctx, c.identity(), ownership.Member{Address: c.config.Address, Run: run}, c.config.DialOptions)
}

func (c *Cluster) storeSecret(ctx context.Context) error {
	var stored journalv1.Secret
	revision, err := c.read(ctx, layout.Secret, &stored)
	if err != nil {
		return err
	}
	if stored.Value == "" {
		stored.Value = cmp.Or(c.secret.Load().value, rand.Text())
		if err := c.replace(ctx, layout.Secret, revision, &stored); !errors.Is(err, etcdclient.ErrRaced) {
			return err
		}
	}
	return c.mirror.Sync(ctx)
}

// announceLeft marks this replica's member key, unless another run has taken it.
func (c *Cluster) announceLeft(ctx context.Context) error {
	var holder journalv1.Member
	revision, err := c.read(ctx, c.memberKey(), &holder)
	if err != nil || holder.Run != "" && holder.Run != c.self.Run {
		return err
	}
	// The peers wait for this write even if the old lease has run out, so it gets a new lease.
	lease, err := c.config.Etcd.Grant(ctx, leaseSeconds)
	if err != nil {
		return err
	}
	gone := proto.CloneOf(c.self)
	gone.Left = true
	return c.replace(ctx, c.memberKey(), revision, gone, clientv3.WithLease(lease.ID))
}

// commit writes under the mirrored prefix, if all the conditions hold.
func (c *Cluster) commit(ctx context.Context, conditions []clientv3.Cmp, writes ...clientv3.Op) (*clientv3.TxnResponse, error) {
	return c.config.Etcd.Txn(ctx).If(conditions...).Then(append(writes, c.mirror.Touch())...).Commit()
}

// read leaves message empty if the key is missing or damaged; the mirror logs the damage when it reads the key.
func (c *Cluster) read(ctx context.Context, key string, message proto.Message) (revision int64, err error) {
	response, err := c.config.Etcd.Get(ctx, key)
	if err != nil || len(response.Kvs) == 0 {
		return 0, err
	}
	if err := record.Decode(response.Kvs[0].Value, message); errors.Is(err, record.ErrTooNew) {
		return 0, fmt.Errorf("%s: %w", key, err)
	}
	return response.Kvs[0].ModRevision, nil
}

// replace writes a key that is still at revision, and waits until the mirror has it.
func (c *Cluster) replace(ctx context.Context, key string, revision int64, message proto.Message, options ...clientv3.OpOption) error {
	return c.putIf(ctx, []clientv3.Cmp{etcdclient.Unchanged(key, revision)}, key, message, options...)
}

// putIf writes a key if all the conditions hold, and waits until the mirror has it.
func (c *Cluster) putIf(ctx context.Context, conditions []clientv3.Cmp, key string, message proto.Message, options ...clientv3.OpOption) error {
	value, err := record.Encode(message)
	if err != nil {
		return err
	}
	response, err := c.commit(ctx, conditions, clientv3.OpPut(key, string(value), options...))
	if err != nil {
		return err
	}
	if !response.Succeeded {
		return etcdclient.ErrRaced
	}
	return c.mirror.WaitFor(ctx, response.Header.Revision)
}
