package peer

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
)

// Ask puts a read-only question to the peer. It fails at once if the peer is known to be lost.
func (l *Link) Ask(ctx context.Context, topic string, question []byte) ([]byte, error) {
	if l.down.Load() {
		return nil, errSilent
	}
	response, err := l.client.Ask(l.introduce(ctx), &peerv1.AskRequest{Topic: topic, Question: question})
	return response.GetAnswer(), err
}

// Ask implements the peer service.
func (s *Server) Ask(ctx context.Context, request *peerv1.AskRequest) (*peerv1.AskResponse, error) {
	if _, err := s.self.admit(ctx); err != nil {
		return nil, err
	}
	answer, err := s.replica.Ask(ctx, request.Topic, request.Question)
	if err != nil {
		return nil, status.Error(codes.Aborted, err.Error())
	}
	return &peerv1.AskResponse{Answer: answer}, nil
}
