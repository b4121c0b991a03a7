package cluster

import (
	"context"
	"crypto/subtle"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"example.com/rlsd/cluster/journal"
	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
)

// Register serves the other replicas. It must be serving before Run.
func (c *Cluster) Register(server grpc.ServiceRegistrar) {
	peerv1.RegisterPeerServiceServer(server, &peerService{c: c})
}

type peerService struct {
	peerv1.UnimplementedPeerServiceServer
	c *Cluster
}

// authenticate returns the calling replica's incarnation.
func (s *peerService) authenticate(ctx context.Context) (string, error) {
	header := func(name string) string {
		if values := metadata.ValueFromIncomingContext(ctx, name); len(values) == 1 {
			return values[0]
		}
		return ""
	}
	secret := s.c.currentSecret()
	if secret == "" || subtle.ConstantTimeCompare([]byte(header(secretHeader)), []byte(secret)) != 1 {
		return "", status.Error(codes.Unauthenticated, "only replicas that share this etcd may call this service")
	}
	if header(calleeHeader) != s.c.self.Incarnation {
		return "", status.Error(codes.FailedPrecondition, "another replica answers at this address: it has restarted, or its --advertise is wrong")
	}
	return header(callerHeader), nil
}

func (s *peerService) Forward(stream peerv1.PeerService_ForwardServer) error {
	ctx, cancel := context.WithCancel(stream.Context())
	var slow errgroup.Group
	slow.SetLimit(MaxQueuedForwards)
	defer func() { cancel(); _ = slow.Wait() }()
	caller, err := s.authenticate(ctx)
	if err != nil {
		return err
	}
	var sending sync.Mutex
	send := func(response *peerv1.ForwardResponse) error {
		sending.Lock()
		defer sending.Unlock()
		return stream.Send(response)
	}

	for {
		batch, err := stream.Recv()
		if err != nil {
			return err
		}
		now := s.c.config.Now().Unix()
		response := &peerv1.ForwardResponse{Answers: make([]int64, 0, len(batch.Calls)/callWidth*answerWidth)}
		// A call that has to wait does so aside, and gives up before its caller would.
		answerLater := func(call call) bool {
			return slow.TryGo(func() error {
				decision, result := s.c.route(ctx, &call.Request, now, call.hops, time.Duration(batch.PatienceMicros)*time.Microsecond*7/8)
				return send(&peerv1.ForwardResponse{Answers: appendAnswer(nil, answer{call.id, result, decision})})
			})
		}
		err = eachCall(batch, func(call call) {
			decision, result := s.c.decideAsOwner(&call.Request, now)
			if result != tryAgain || s.c.mayHaveSlept() || !answerLater(call) {
				response.Answers = appendAnswer(response.Answers, answer{call.id, result, decision})
			}
		})
		if err != nil {
			return status.Error(codes.InvalidArgument, err.Error())
		}
		if batch.Ping {
			response.Standing = s.c.standingFor(caller)
		}
		if err := send(response); err != nil {
			return err
		}
	}
}

func (s *peerService) Claim(ctx context.Context, request *peerv1.ClaimRequest) (*peerv1.ClaimResponse, error) {
	caller, err := s.authenticate(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.c.handOver(ctx, caller, request.Claims); err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return &peerv1.ClaimResponse{}, nil
}

func (s *peerService) Relay(stream peerv1.PeerService_RelayServer) error {
	ctx := stream.Context()
	caller, err := s.authenticate(ctx)
	if err != nil {
		return err
	}
	sequence, value, err := receiveRecord(stream)
	if err == nil && len(value) > 0 {
		err = s.c.journal.Adopt(journal.Record{Writer: caller, Sequence: sequence, Value: value})
	} else if err == nil {
		err = s.c.mirror.Sync(ctx)
	}
	if err != nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	return stream.SendAndClose(&peerv1.RelayResponse{})
}

func (s *peerService) MostDenied(ctx context.Context, request *peerv1.MostDeniedRequest) (*peerv1.MostDeniedResponse, error) {
	if _, err := s.authenticate(ctx); err != nil {
		return nil, err
	}
	response := &peerv1.MostDeniedResponse{}
	return response, nil
}
