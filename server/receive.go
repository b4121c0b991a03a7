package server

import (
	"time"

	"google.golang.org/grpc"
)

const (
	// maxStalledCalls is how many calls may wait for their request's bytes with no time limit.
	maxStalledCalls = 1024
	// receiveTimeout is how long any further call may wait for them.
	receiveTimeout = 250 * time.Millisecond

	errStalled overload = "too many calls are waiting for their request to arrive"
)

// receive reads a call's request. A client may open calls and then send nothing, which must neither
// take unbounded memory nor crowd out other clients. A timeout prevents that, but costs a goroutine
// and a timer. So a call gets one only while many calls are stalled.
func (s *Server) receive(stream grpc.ServerStream, message *rawMessage) error {
	defer s.receiving.Add(-1)
	if s.receiving.Add(1) <= maxStalledCalls {
		return stream.RecvMsg(message)
	}
	received := make(chan error, 1)
	go func() { received <- stream.RecvMsg(message) }()
	select {
	case err := <-received:
		return err
	case <-time.After(receiveTimeout):
		return s.refuseCall(errStalled)
	}
}
