package cluster

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
	"example.com/rlsd/internal/etcdclient"
)

const (
	pingEvery = 50 * time.Millisecond

	secretHeader = "rlsd-secret"
	callerHeader = "rlsd-caller"
	calleeHeader = "rlsd-callee"
)

var (
	errSilent  = errors.New("it stopped answering")
	errRetired = errors.New("it is no longer a member")
)

func (c *Cluster) dial(address string) (*grpc.ClientConn, error) {
	const window = 4 << 20
	options := append(etcdclient.ReconnectQuickly(), grpc.WithNoProxy(), grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window))
	return grpc.NewClient("passthrough:///"+address, append(options, c.config.DialOptions...)...)
}

// toPeer adds the proof of membership, and names the run that the call is meant for.
func (c *Cluster) toPeer(ctx context.Context, p *peer) context.Context {
	return metadata.AppendToOutgoingContext(ctx,
		secretHeader, c.currentSecret(), callerHeader, c.self.Incarnation, calleeHeader, p.member.Incarnation)
}

// keepStream keeps a stream to a peer for as long as it is a member.
func (c *Cluster) keepStream(p *peer) {
	defer p.conn.Close()
	for {
		heard, err := c.stream(p)
		if heard && !errors.Is(err, errSilent) && !p.isRetired() {
			// A reset connection says nothing of the peer. A dead one refuses the next at once.
			p.link.fail()
			p.link.setOpen(true)
			continue
		}
		c.peerLost(p, err)
		p.link.fail()
		select {
		case <-p.retired:
			return
		case <-time.After(pingEvery):
		}
	}
}

// stream carries the link's calls until the peer breaks it, falls silent or retires.
func (c *Cluster) stream(p *peer) (heard bool, err error) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, stop := context.WithCancelCause(c.toPeer(context.Background(), p))
	defer stop(nil)

	// Silence is counted in pings, not in time, so that this process waking from
	// a freeze does not blame its peers.
	var unanswered atomic.Int64
	tasks.Go(func() {
		for p.link.ping(); sleep(ctx, pingEvery); p.link.ping() {
			if unanswered.Add(1) >= int64(c.config.PeerTimeout/pingEvery) {
				stop(errSilent)
			} else if p.isRetired() && p.link.setOpen(false) {
				stop(errRetired)
			}
		}
	})

	stream, err := p.client.Forward(ctx)
	if err == nil {
		tasks.Go(func() { send(ctx, p.link, stream) })
	}
	for err == nil {
		var response *peerv1.ForwardResponse
		if response, err = stream.Recv(); err == nil {
			unanswered.Store(0)
			if response.Standing != nil {
				heard = true
				c.peerHeard(p, response.Standing)
			}
			err = p.link.receive(response)
		}
	}
	stop(err)
	return heard, context.Cause(ctx)
}

func send(ctx context.Context, l *link, stream peerv1.PeerService_ForwardClient) {
	for {
		for _, batch := range l.takeBatches() {
			if stream.Send(batch) != nil {
				return // Recv reports the cause
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-l.queued:
			// Handlers that are ready to run get to join this batch. With none, it costs no time.
			runtime.Gosched()
		}
	}
}
