package peer

import (
	"context"
	"crypto/rand"
	"errors"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"example.com/rlsd/cluster/ownership"
	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
	"example.com/rlsd/internal/wait"
)

// idlePingEvery halves the cost of a link that no call is waiting for.
const idlePingEvery = 2 * ownership.TickEvery

var (
	errSilent = errors.New("it stopped answering")
	errClosed = errors.New("it is no longer a member")
)

// LinkConfig describes the link to one peer.
type LinkConfig struct {
	Self        Identity
	Peer        ownership.Member
	DialOptions []grpc.DialOption
	// Timeout is the silence after which the peer counts as lost.
	Timeout time.Duration

	// Heard takes each heartbeat.
	Heard func(ownership.Heartbeat)
	// Lost is called when the peer is lost, before the forwards to it end, and
	// again after each attempt to reach it.
	Lost func(cause error)
	// Reopened takes the hashes that the peer gave to Server.Reopen.
	Reopened func(hash uint64)
}

// Link is this replica's connection to one peer.
type Link struct {
	*queue
	config LinkConfig
	name   string
	conn   *grpc.ClientConn
	client peerv1.PeerServiceClient
	closed atomic.Bool
	// unanswered counts silence in pings, not in time, so that this process
	// waking from a freeze does not blame its peers.
	unanswered atomic.Int64

	handingOff sync.Mutex
	handedOff  map[string]uint64 // for each run, the last record that the peer has adopted
}

// NewLink returns a link that takes forwards at once, and sends them when Run has connected.
func NewLink(config LinkConfig) *Link {
	conn := dial(config.Peer.Address, config.DialOptions)
	return &Link{queue: newQueue(), config: config, name: rand.Text(), conn: conn, client: peerv1.NewPeerServiceClient(conn), handedOff: map[string]uint64{}}
}

// Close makes Run return once the peer has heard that every forward is concluded, or the peer is lost.
func (l *Link) Close() { l.closed.Store(true) }

// Silence is about how long the peer has left pings unanswered.
func (l *Link) Silence() time.Duration {
	return time.Duration(l.unanswered.Load()) * ownership.TickEvery
}

// Run keeps a stream to the peer until the link is closed or ctx ends.
func (l *Link) Run(ctx context.Context) {
	defer l.conn.Close()
	defer l.fail()
	for number := 1; ; number++ {
		heard, err := l.stream(ctx, number)
		switch {
		case ctx.Err() != nil, errors.Is(err, errClosed):
			return
		case heard && !errors.Is(err, errSilent):
			// The connection was reset, which does not show that the peer is lost. If it is dead, it refuses the next stream at once.
			continue
		case l.closed.Load():
			return
		}
		l.config.Lost(err)
		l.fail()
		wait.Sleep(ctx, ownership.TickEvery)
	}
}

// stream carries the link's forwards until the peer breaks it or falls silent, or the link is closed.
func (l *Link) stream(ctx context.Context, number int) (wasHeard bool, err error) {
	var heard atomic.Bool
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, stop := context.WithCancelCause(metadata.AppendToOutgoingContext(l.introduce(ctx), linkHeader, l.name, streamHeader, strconv.Itoa(number)))
	defer stop(nil)
	l.rewind()
	l.unanswered.Store(0)
	tasks.Go(func() { stop(l.keepPinging(ctx, &heard)) })

	stream, err := l.client.Forward(ctx)
	if err == nil {
		tasks.Go(func() { l.keepSending(ctx, stream) })
	}
	for response := new(peerv1.ForwardResponse); err == nil; response.ResetVT() {
		if err = stream.RecvMsg(response); err != nil {
			break
		}
		l.unanswered.Store(0)
		for _, hash := range response.Reopened {
			l.config.Reopened(hash)
		}
		err = l.receive(response)
		if err == nil && response.Heartbeat != nil {
			heard.Store(true)
			if !l.closed.Load() {
				l.down.Store(false)
			}
			l.config.Heard(heartbeatFrom(response.Heartbeat, l.config.Self.Now()))
		}
	}
	stop(err)
	return heard.Load(), context.Cause(ctx)
}

// keepPinging pings on every tick, or on every other while the link is idle and the
// peer answers. heard says that the peer has answered on this stream. It returns why the stream should end.
func (l *Link) keepPinging(ctx context.Context, heard *atomic.Bool) error {
	l.sendPing()
	for lastID := l.sweep(); wait.Sleep(ctx, wait.NextBeat(ownership.TickEvery)); {
		// Go runs a goroutine that a timer woke ahead of the others. On a busy replica, the
		// goroutine that reads the peer's answer may be waiting behind thousands of those.
		// Yielding lets it run first, so that this replica's load is not taken for the peer's silence.
		runtime.Gosched()
		// The last ping carries the last verdicts, so the link stays open until the peer has been heard after it.
		if l.closed.Load() && heard.Load() && l.unanswered.Load() == 0 && l.closeIfIdle() {
			return errClosed
		}
		previousID := lastID
		lastID = l.sweep()
		betweenIdlePings := wait.NextBeat(idlePingEvery) <= ownership.TickEvery
		if betweenIdlePings && lastID == previousID && l.unanswered.Load() == 0 {
			continue
		}
		if l.unanswered.Add(1) >= int64(l.config.Timeout/ownership.TickEvery) {
			return errSilent
		}
		l.sendPing()
	}
	return nil
}

func (l *Link) sendPing() {
	l.ping.Store(&peerv1.Ping{UnixMillis: l.config.Self.Now().UnixMilli()})
	l.signal()
}

// keepSending sends whatever is waiting as one batch, each time that it is woken.
func (l *Link) keepSending(ctx context.Context, stream peerv1.PeerService_ForwardClient) {
	for batch := new(peerv1.ForwardRequest); ctx.Err() == nil; batch.ResetVT() {
		if l.fillBatch(batch) {
			batch.Padding = pad(batch.Padding, batch.SizeVT())
			if stream.Send(batch) != nil {
				return // Recv reports the cause
			}
		} else {
			select {
			case <-ctx.Done():
			case <-l.wake:
			}
		}
		// Yielding lets the handlers that are ready to run add their calls to the next batch.
		runtime.Gosched()
	}
}
