package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
)

// relayPartBytes fits any server's limit on a message.
const relayPartBytes = 128 << 10

// standBy gives up the accounts of a replica that has lost etcd, after a peer
// has written its last records for it. Unless every heir then has them, it goes
// on owning, which keeps the count exact.
func (c *Cluster) standBy(ctx context.Context) error {
	// Calls are held only once that is known to work, and the backlog is written.
	if err := c.bequeath(ctx, max(etcdTimeout, c.config.PeerTimeout)); err != nil {
		return err
	}
	c.changeRole(owning, leaving)
	if err := c.bequeath(ctx, c.config.PeerTimeout/2); err != nil {
		c.changeRole(leaving, owning)
		return err
	}
	c.log.Warn("the other replicas reach etcd and this one does not; forwarding to them")
	c.changeRole(leaving, standby)
	return nil
}

// bequeath brings everything admitted so far to each peer that would own in this replica's place.
func (c *Cluster) bequeath(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	heirs, err := c.heirs()
	if err != nil {
		return err
	}
	records := c.journal.Unwritten()
	var catchingUp errgroup.Group
	for _, p := range heirs {
		catchingUp.Go(func() error {
			for _, r := range records {
				if r.Writer == c.self.Incarnation {
					if err := c.relay(ctx, p, r.Sequence, r.Value); err != nil {
						return err
					}
				}
			}
			return c.relay(ctx, p, 0, nil)
		})
	}
	return catchingUp.Wait()
}

func (c *Cluster) heirs() (heirs []*peer, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.peers {
		if p.passedOver {
			continue
		}
		if millis(p.standing.GetEtcdSilenceMillis()) >= etcdLostAfter {
			return nil, fmt.Errorf("%s does not reach etcd either", p.address)
		}
		heirs = append(heirs, p)
	}
	if len(heirs) == 0 {
		return nil, errors.New("no other replica owns accounts")
	}
	return heirs, nil
}

func (c *Cluster) relay(ctx context.Context, p *peer, sequence uint64, value []byte) error {
	stream, err := p.client.Relay(c.toPeer(ctx, p))
	if err == nil {
		for part := range slices.Chunk(value, relayPartBytes) {
			if stream.Send(&peerv1.RelayRequest{Sequence: sequence, Part: part}) != nil {
				break // CloseAndRecv reports the cause
			}
		}
		_, err = stream.CloseAndRecv()
	}
	if err != nil {
		return fmt.Errorf("relay through %s: %w", p.address, err)
	}
	return nil
}

func receiveRecord(stream peerv1.PeerService_RelayServer) (sequence uint64, value []byte, err error) {
	for len(value) < 1<<20 {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return sequence, value, nil
		} else if err != nil {
			return 0, nil, err
		}
		sequence, value = request.Sequence, append(value, request.Part...)
	}
	return 0, nil, errors.New("a record is under 1 MiB")
}
