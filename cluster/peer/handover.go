package peer

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"example.com/rlsd/cluster/journal"
	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
)

const (
	// A record is sent in parts of this size, which is within a server's limit on a message.
	partBytes      = 128 << 10
	maxRecordBytes = 1 << 20

	claimRetryAfter = 10 * time.Millisecond
)

// Claim asks the peer to stop admitting for this replica's counters, and to write what it has admitted.
func (l *Link) Claim(ctx context.Context, number uint64) error {
	for {
		// A reset connection must not let the claim pass for answered, and it is safe to repeat.
		_, err := l.client.Claim(l.introduce(ctx), &peerv1.ClaimRequest{Claims: number})
		if status.Code(err) != codes.Unavailable || l.down.Load() {
			return err
		}
		time.Sleep(claimRetryAfter)
	}
}

// Claim implements the peer service.
func (s *Server) Claim(ctx context.Context, request *peerv1.ClaimRequest) (*peerv1.ClaimResponse, error) {
	caller, err := s.self.admit(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.replica.GrantClaim(ctx, caller, request.Claims); err != nil {
		return nil, status.Error(codes.Aborted, err.Error())
	}
	return &peerv1.ClaimResponse{}, nil
}

// HandOff has the peer adopt those of the records that it has not had from this link, and catch up with etcd if it can.
func (l *Link) HandOff(ctx context.Context, records []journal.Record) (caughtUp bool, err error) {
	l.handingOff.Lock()
	defer l.handingOff.Unlock()
	stream, err := l.client.HandOff(l.introduce(ctx))
	if err != nil {
		return false, err
	}
	for _, r := range records {
		if r.Sequence > l.handedOff[r.Run] && sendRecord(stream, r) != nil {
			break // CloseAndRecv reports the cause
		}
	}
	response, err := stream.CloseAndRecv()
	if err != nil {
		return false, err
	}
	for _, r := range records {
		l.handedOff[r.Run] = r.Sequence
	}
	return response.CaughtUp, nil
}

func sendRecord(stream peerv1.PeerService_HandOffClient, r journal.Record) (err error) {
	for rest := r.Value; len(rest) > 0 && err == nil; {
		size := min(len(rest), partBytes)
		err = stream.Send(&peerv1.HandOffRequest{Run: r.Run, Sequence: r.Sequence, Part: rest[:size], LastPart: size == len(rest)})
		rest = rest[size:]
	}
	return err
}

// HandOff implements the peer service.
func (s *Server) HandOff(stream peerv1.PeerService_HandOffServer) error {
	if _, err := s.self.admit(stream.Context()); err != nil {
		return err
	}
	var records []journal.Record
	var value []byte
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		value = append(value, request.Part...)
		if len(value) > maxRecordBytes {
			return status.Error(codes.InvalidArgument, "a journal record is under 1 MiB")
		}
		if request.LastPart {
			records, value = append(records, journal.Record{Run: request.Run, Sequence: request.Sequence, Value: value}), nil
		}
	}
	caughtUp, err := s.replica.Adopt(stream.Context(), records)
	if err != nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	return stream.SendAndClose(&peerv1.HandOffResponse{CaughtUp: caughtUp})
}

// Save asks the peer to write what it has admitted, or else to hand that off to this replica.
func (l *Link) Save(ctx context.Context) error {
	_, err := l.client.Save(l.introduce(ctx), &peerv1.SaveRequest{})
	return err
}

// Save implements the peer service.
func (s *Server) Save(ctx context.Context, _ *peerv1.SaveRequest) (*peerv1.SaveResponse, error) {
	caller, err := s.self.admit(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.replica.Save(ctx, caller); err != nil {
		return nil, status.Error(codes.Aborted, err.Error())
	}
	return &peerv1.SaveResponse{}, nil
}
