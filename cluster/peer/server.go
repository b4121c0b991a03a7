package peer

import (
	"context"
	"maps"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"example.com/rlsd/cluster/journal"
	"example.com/rlsd/cluster/ownership"
	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
)

const (
	// sessionLifetime is how long a caller may be away, and still have its charges undone.
	sessionLifetime = time.Hour
	// LongestBacklog is how long a server goes on showing that it is alive while it reads
	// nothing from a link. After that the link may be broken in one direction, and
	// the caller must be allowed to notice.
	LongestBacklog = 2 * time.Second
)

// Replica is what a Server asks of the replica that it serves.
type Replica interface {
	// DecideNow decides a group without waiting, if it can. If it returns false, the group goes to Route.
	DecideNow(g *Group) (Result, bool)
	// Conclude keeps or undoes the charges of a group that DecideNow decided. It is called
	// for every group that is Undecided. A group that has been kept may still be undone, once.
	Conclude(g *Group, keep bool)
	// Route takes a group to its owners, and waits for them until its expiry. The server calls conclude exactly once.
	Route(g *Group) (result Result, conclude func(keep bool))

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

// Reopen tells every peer that a spent counter has quota again. hash is that of its owner key. It does not block.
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
	silence := watchSilence(session)
	defer silence.stop()
	for batch := new(peerv1.ForwardRequest); ; batch.ResetVT() {
		if err := stream.RecvMsg(batch); err != nil {
			return err
		}
		silence.restart(batch.Groups != nil)
		groups, err := readGroups(batch, s.started)
		if err != nil {
			return status.Error(codes.InvalidArgument, err.Error())
		}
		if !session.apply(out, batch, groups) {
			return status.Error(codes.Aborted, "a newer stream has replaced this one")
		}
		if batch.Ping != nil {
			heartbeat := heartbeatMessage(s.replica.Heartbeat(caller), batch.Ping, s.self.Now())
			session.post(func(next *peerv1.ForwardResponse) { next.Heartbeat = heartbeat })
		}
		session.flush()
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
