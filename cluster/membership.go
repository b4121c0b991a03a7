package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	"example.com/rlsd/cluster/journal"
	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
	"example.com/rlsd/internal/logging"
	"example.com/rlsd/internal/record"
)

const (
	secretKey     = journal.Prefix + "secret"
	membersPrefix = journal.Prefix + "members/"

	leaseSeconds = 5
)

func (c *Cluster) memberKey() string { return membersPrefix + c.config.Address }

func (c *Cluster) currentSecret() string {
	if secret := c.secret.Load(); secret != nil {
		return *secret
	}
	return ""
}

// commit writes under the mirrored prefix, if all the conditions hold.
func (c *Cluster) commit(ctx context.Context, conditions []clientv3.Cmp, writes ...clientv3.Op) (*clientv3.TxnResponse, error) {
	return c.config.Etcd.Txn(ctx).If(conditions...).Then(append(writes, c.mirror.Touch())...).Commit()
}

func (c *Cluster) dropEarlierRuns(ctx context.Context) {
	if _, err := c.commit(ctx, nil, clientv3.OpDelete(membersPrefix, clientv3.WithPrefix())); err != nil && ctx.Err() == nil {
		c.log.Warn("cannot remove the members of earlier runs; they will expire", "error", err)
	}
}

// keepMembership holds this replica's member key, and writes it again whenever it is lost.
func (c *Cluster) keepMembership(ctx context.Context) {
	problem := logging.NewProblem(c.log, "cannot register in etcd")
	for {
		err := c.renewMembership(ctx)
		if ctx.Err() != nil {
			return
		}
		problem.Report(err)
		select {
		case <-ctx.Done():
			return
		case <-c.unlisted:
		case <-time.After(time.Second):
		}
	}
}

func (c *Cluster) renewMembership(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	c.mu.Lock()
	lease, listed, first := c.lease, c.listed, c.role == starting
	c.mu.Unlock()

	err := rpctypes.ErrLeaseNotFound
	if lease != clientv3.NoLease {
		_, err = c.config.Etcd.KeepAliveOnce(ctx, lease)
	}
	if errors.Is(err, rpctypes.ErrLeaseNotFound) {
		var granted *clientv3.LeaseGrantResponse
		if granted, err = c.config.Etcd.Grant(ctx, leaseSeconds); err == nil {
			lease, listed = granted.ID, false
			c.mu.Lock()
			c.lease = lease
			c.mu.Unlock()
		}
	}
	if err != nil {
		return err
	}
	if c.currentSecret() == "" {
		if err := c.createSecret(ctx); err != nil {
			return err
		}
	}
	if listed && !first {
		return nil
	}
	return c.register(ctx, lease, first)
}

func (c *Cluster) register(ctx context.Context, lease clientv3.LeaseID, first bool) error {
	var holder journalv1.Member
	revision, err := c.read(ctx, c.memberKey(), &holder)
	if err != nil {
		return err
	}
	// A holder on the same host that does not answer is a run that crashed.
	if holder.Incarnation != "" && holder.Incarnation != c.self.Incarnation && !holder.Left &&
		(!first || holder.Hostname != c.self.Hostname || c.answersAtOwnAddress(ctx, &holder)) {
		return fmt.Errorf("a replica on %s also advertises %s; give each its own --advertise", holder.Hostname, c.config.Address)
	}
	if err := c.replace(ctx, c.memberKey(), revision, c.self, clientv3.WithLease(lease)); err != nil {
		return err
	}
	if first {
		c.setRole(waking)
	}
	nudge(c.claimWanted)
	return nil
}

// answersAtOwnAddress reports whether the address that this replica advertises leads to that other run.
func (c *Cluster) answersAtOwnAddress(ctx context.Context, other *journalv1.Member) bool {
	conn, err := c.dial(c.config.Address)
	if err != nil {
		return false
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, c.config.PeerTimeout)
	defer cancel()
	// Any call that changes nothing will do: a replica refuses those meant for another run.
	_, err = peerv1.NewPeerServiceClient(conn).MostDenied(c.toPeer(ctx, &peer{member: other}), &peerv1.MostDeniedRequest{})
	return err == nil
}

func (c *Cluster) createSecret(ctx context.Context) error {
	var secret journalv1.Secret
	revision, err := c.read(ctx, secretKey, &secret)
	if err != nil {
		return err
	}
	if secret.Value == "" {
		if err := c.replace(ctx, secretKey, revision, &journalv1.Secret{Value: rand.Text()}); !errors.Is(err, errRaced) {
			return err
		}
	}
	return c.mirror.Sync(ctx)
}

// read leaves message empty if the key is missing or damaged; the tail names the damage.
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

var errRaced = errors.New("another replica wrote first")

// replace writes a key that is still at revision, and waits until the mirror has it.
func (c *Cluster) replace(ctx context.Context, key string, revision int64, message proto.Message, options ...clientv3.OpOption) error {
	value, err := record.Encode(message)
	if err != nil {
		return err
	}
	response, err := c.commit(ctx, unchanged(key, revision), clientv3.OpPut(key, string(value), options...))
	if err != nil {
		return err
	}
	if !response.Succeeded {
		return errRaced
	}
	return c.mirror.WaitFor(ctx, response.Header.Revision)
}

func unchanged(key string, revision int64) []clientv3.Cmp {
	return []clientv3.Cmp{clientv3.Compare(clientv3.ModRevision(key), "=", revision)}
}

// Leave hands this replica's accounts to the others; it then forwards every
// call. If etcd cannot take its last counts before ctx ends, they are lost.
func (c *Cluster) Leave(ctx context.Context) error {
	c.mu.Lock()
	stopDuties := c.stopDuties
	c.mu.Unlock()
	stopDuties()
	c.mu.Lock()
	lease := c.lease
	c.mu.Unlock()
	if lease == clientv3.NoLease {
		return nil
	}

	problem := logging.NewProblem(c.log, "cannot hand over yet")
	for {
		err := c.signOff(ctx)
		if err == nil {
			c.setRole(left)
			return nil
		}
		if problem.Report(err); !sleep(ctx, 2*pingEvery) {
			c.setRole(standby)
			return fmt.Errorf("hand over: %w", err)
		}
	}
}

// signOff follows the last journal record with the mark that this replica has
// left. Peers read both from one watch, so they take over with its full count.
func (c *Cluster) signOff(ctx context.Context) error {
	// Calls are held only once etcd is known to work, and the backlog is written.
	if err := c.Flush(ctx); err != nil {
		return err
	}
	c.changeRole(owning, leaving)
	if err := c.Flush(ctx); err != nil {
		return err
	}
	var holder journalv1.Member
	revision, err := c.read(ctx, c.memberKey(), &holder)
	if err != nil || holder.Incarnation != "" && holder.Incarnation != c.self.Incarnation {
		return err
	}
	// The old lease may have run out, and the peers wait for this mark all the same.
	lease, err := c.config.Etcd.Grant(ctx, leaseSeconds)
	if err != nil {
		return err
	}
	gone := proto.CloneOf(c.self)
	gone.Left = true
	return c.replace(ctx, c.memberKey(), revision, gone, clientv3.WithLease(lease.ID))
}
