package peer

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"example.com/rlsd/cluster/journal"
	"example.com/rlsd/cluster/ownership"
	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/internal/vtcodec"
)

const (
	someSecond = 1_900_000_000
	timeout    = 400 * time.Millisecond
	// day is the place of the day among a request's limits.
	day = 2
)

// rig is a link and its server, joined in memory by real gRPC, on synctest's clock.
// It is also the server's replica, which counts in a real table.
type rig struct {
	t      testing.TB
	link   *Link
	server *Server
	table  *counters.Table
	// routeFor makes every call wait for that long before it is decided, as during a handover.
	routeFor     atomic.Int64
	lost         atomic.Int64
	reopened     atomic.Uint64
	calls, acks  gate // what the server reads, and what it writes
	adopted      []journal.Record
	refuseClaims bool
	// partial makes every group a part of a larger call. undecided counts those that await their verdict.
	partial   bool
	undecided atomic.Int64

	mu    sync.Mutex
	conns []net.Conn
}

// gate holds back one direction of the connection while it is shut.
type gate struct{ shut atomic.Pointer[chan struct{}] }

func (g *gate) close() { g.shut.Store(new(make(chan struct{}))) }

func (g *gate) open() {
	if shut := g.shut.Swap(nil); shut != nil {
		close(*shut)
	}
}

func (g *gate) pass() {
	if shut := g.shut.Load(); shut != nil {
		<-*shut
	}
}

type gatedConn struct {
	net.Conn
	rig *rig
}

func (c gatedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.rig.calls.pass()
	return n, err
}

func (c gatedConn) Write(p []byte) (int, error) {
	c.rig.acks.pass()
	return c.Conn.Write(p)
}

type gatedListener struct {
	*bufconn.Listener
	rig *rig
}

func (l gatedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return gatedConn{conn, l.rig}, err
}

func withRig(t *testing.T, test func(t *testing.T, r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		synctest.Wait()
		test(t, r)
	})
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t, table: counters.NewTable(counters.Config{})}
	secret := func() string { return "secret" }
	r.server = NewServer(Identity{"owner", secret, time.Now}, r)
	listener, server := bufconn.Listen(1<<20), grpc.NewServer(grpc.MaxRecvMsgSize(256<<10), grpc.ForceServerCodecV2(vtcodec.New()))
	peerv1.RegisterPeerServiceServer(server, r.server)
	connect := func(ctx context.Context, _ string) (net.Conn, error) {
		conn, err := listener.DialContext(ctx)
		r.mu.Lock()
		defer r.mu.Unlock()
		if err == nil {
			r.conns = append(r.conns, conn)
		}
		return conn, err
	}
	r.link = NewLink(LinkConfig{
		Self: Identity{"caller", secret, time.Now}, Peer: ownership.Member{Address: "[::1]:8081", Run: "owner"}, Timeout: timeout,
		DialOptions: []grpc.DialOption{grpc.WithContextDialer(connect), grpc.WithTransportCredentials(insecure.NewCredentials())},
		Heard:       func(ownership.Heartbeat) {}, Lost: func(error) { r.lost.Add(1) }, Reopened: r.reopened.Store,
	})
	var running sync.WaitGroup
	running.Go(func() { _ = server.Serve(gatedListener{listener, r}) }) // it ends with Stop
	running.Go(func() { r.link.Run(t.Context()) })
	t.Cleanup(func() {
		r.calls.open()
		r.acks.open()
		r.server.Close()
		server.Stop()
		running.Wait()
	})
	return r
}

// resetConnections loses whatever is on its way to the caller.
func (r *rig) resetConnections() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		conn.Close()
	}
}

func request(kind counters.Kind, cost int64) counters.Request {
	return counters.Request{Key: "acme", Limits: quota.RequestLimits(10, quota.Unlimited, 1000), Kind: kind, Cost: cost}
}

// send returns a function that waits for the forward to end.
func (r *rig) send(patience time.Duration, requests ...counters.Request) (wait func() *Forward) {
	f := &Forward{Group: Group{
		Requests: requests, Decisions: make([]counters.Decision, len(requests)), Partial: r.partial, Hops: 1, Expiry: time.Now().Add(patience),
	}}
	var waiter sync.WaitGroup
	r.link.Send(f, &waiter)
	return func() *Forward { waiter.Wait(); return f }
}

func (r *rig) undo(f *Forward) {
	var waiter sync.WaitGroup
	r.link.Undo(f, &waiter)
	waiter.Wait()
}

func (r *rig) used() int64 {
	return r.table.Decide(new(request(counters.Look, 0)), someSecond).Usage[day].Used
}

func (r *rig) DecideNow(g *Group) (Result, bool) {
	if r.routeFor.Load() > 0 {
		return Retry, false
	}
	r.decide(g)
	return Decided, true
}

func (r *rig) decide(g *Group) {
	r.table.DecideGroup(g.Requests, g.Decisions, someSecond, true)
	if g.Partial {
		g.Undecided = true
		r.undecided.Add(1)
	}
}

func (r *rig) Conclude(g *Group, keep bool) {
	if g.Undecided {
		g.Undecided = false
		r.undecided.Add(-1)
	}
	for i := range g.Requests {
		if !keep && g.Undoes(i) {
			r.table.Decide(new(g.Requests[i].Undoing(&g.Decisions[i])), someSecond)
		}
	}
}

func (r *rig) Route(g *Group) (Result, func(keep bool)) {
	time.Sleep(time.Duration(r.routeFor.Load()))
	own := &Group{Requests: g.Requests, Decisions: g.Decisions, Partial: g.Partial}
	r.decide(own)
	return Decided, func(keep bool) { r.Conclude(own, keep) }
}

func (r *rig) Heartbeat(string) ownership.Heartbeat {
	return ownership.Heartbeat{Role: ownership.Owning}
}

func (r *rig) GrantClaim(context.Context, string, uint64) error {
	if r.refuseClaims {
		return counters.ErrUnavailable
	}
	return nil
}

func (r *rig) Ask(context.Context, string, []byte) ([]byte, error) { return nil, nil }

func (r *rig) Save(context.Context, string) error { return nil }

func (r *rig) Adopt(_ context.Context, records []journal.Record) (bool, error) {
	r.adopted = append(r.adopted, records...)
	return true, nil
}
