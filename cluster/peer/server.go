package peer

import (
	"context"
	"maps"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"example.com/rlsd/cluster/journal"
	"example.com/rlsd/cluster/ownership"
	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
)

const (
	// sessionLifetime is how long a caller may be away, and still have its calls taken back.
	sessionLifetime = time.Hour
	// longestBacklog is how long a server shows that it is alive without getting
	// to read a ping. After that, the link may be broken in one direction.
	longestBacklog = 2 * time.Second
)

// Replica is what a Server asks of the replica that it serves.
type Replica interface {
	// DecideNow decides a group without waiting, if it can. If it returns false, the group goes to Route.
	DecideNow(g *Group) (Outcome, bool)
	// TakeBack reverses a group that DecideNow decided.
	TakeBack(g *Group, verdict Verdict)
	// Route finds the group's owners, until its expiry. The server calls settle exactly once.
	Route(g *Group) (outcome Outcome, settle func(Verdict))

	// Heartbeat answers a ping from the replica with that run.
	Heartbeat(caller string) ownership.Heartbeat
	// GrantClaim is the other end of Link.Claim.
	GrantClaim(ctx context.Context, caller string, number uint64) error
	// Adopt is the other end of Link.HandOff.
	Adopt(ctx context.Context, records []journal.Record) (caughtUp bool, err error)
	// Save is the other end of Link.Save.
	Save(ctx context.Context, caller string) error
	// Ask is the other end of Link.Ask.
	Ask(ctx context.Context, topic string, question []byte) ([]byte, error)
}

// Server answers the other replicas' links.
type Server struct {
	peerv1.UnimplementedPeerServiceServer
	self    Identity
	replica Replica
	started time.Time
	closed  chan struct{}

	mu       sync.Mutex
	sessions map[string]*session // by the name of the caller's link
}

// NewServer returns the peer service of a replica.
func NewServer(self Identity, replica Replica) *Server {
	return &Server{self: self, replica: replica, started: time.Now(), closed: make(chan struct{}), sessions: map[string]*session{}}
}

// Close stops waiting for the verdicts on routed calls.
func (s *Server) Close() { close(s.closed) }

// Reopen tells every peer that the spent counter with this hash has room again. It does not block.
func (s *Server) Reopen(hash uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, session := range s.sessions {
		session.reopen(hash)
	}
}

// Identify implements the peer service.
func (s *Server) Identify(ctx context.Context, _ *peerv1.IdentifyRequest) (*peerv1.IdentifyResponse, error) {
	_, err := s.self.authenticate(ctx)
	return &peerv1.IdentifyResponse{}, err
}

// Forward implements the peer service.
func (s *Server) Forward(stream peerv1.PeerService_ForwardServer) error {
	caller, err := s.self.admit(stream.Context())
	if err != nil {
		return err
	}
	number, _ := strconv.Atoi(header(stream.Context(), streamHeader)) // without one, it is older than any
	session, out := s.session(header(stream.Context(), linkHeader)), &outlet{number: number, stream: stream}
	session.attach(out)
	defer session.detach(out)
	var idleTicks atomic.Int64
	go showAlive(stream.Context(), session, &idleTicks)
	for {
		batch, err := stream.Recv()
		if err != nil {
			return err
		}
		idleTicks.Store(0)
		calls, err := readCalls(batch, s.started)
		if err != nil {
			return status.Error(codes.InvalidArgument, err.Error())
		}
		if !session.apply(out, batch, calls) {
			return status.Error(codes.Aborted, "a newer stream has replaced this one")
		}
		if batch.Ping != nil {
			heartbeat := heartbeatMessage(s.replica.Heartbeat(caller), batch.Ping, s.self.Now())
			session.post(func(next *peerv1.ForwardResponse) { next.Heartbeat = heartbeat })
		}
		session.flush()
	}
}

// showAlive sends empty responses while no batch is being answered. On an
// overloaded replica a ping waits behind every call that came before it, but a
// timer does not, so the peers do not take a slow replica for a lost one.
func showAlive(ctx context.Context, s *session, idleTicks *atomic.Int64) {
	for tick := time.Tick(ownership.TickEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if idle := idleTicks.Add(1); idle > 1 && idle <= int64(longestBacklog/ownership.TickEvery) {
			s.post(func(*peerv1.ForwardResponse) {})
			s.flush()
		}
	}
}

func (s *Server) session(link string) *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.sessions, func(_ string, old *session) bool { return old.awayFor(sessionLifetime) })
	if s.sessions[link] == nil {
		s.sessions[link] = &session{server: s}
	}
	return s.sessions[link]
}
