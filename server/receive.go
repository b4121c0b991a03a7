package server

import (
	"slices"
	"time"

	"google.golang.org/grpc/codes"
)

const (
	// maxStalledCalls may wait for their request's bytes for as long as they like.
	maxStalledCalls = 1024
	// hurriedReceive is how long any further call may.
	hurriedReceive = 250 * time.Millisecond
)

// receive reads a call's request. Clients that open calls and send nothing hold
// a bounded amount of memory, and cannot crowd out those that do send. The
// timer that takes is paid for only while there are such clients.
func (s *Server) receive(decode func(any) error, request selfDecoding) error {
	defer s.receiving.Add(-1)
	if s.receiving.Add(1) <= maxStalledCalls {
		return decode(request)
	}
	// The read outlives a call that gives up, so it must not write to request.
	var raw rawMessage
	received := make(chan error, 1)
	go func() { received <- decode(&raw) }()
	select {
	case err := <-received:
		if err != nil {
			return err
		}
		return request.decode(raw)
	case <-time.After(hurriedReceive):
		return s.refuse(codes.ResourceExhausted, "too many calls are waiting for their request to arrive")
	}
}

type rawMessage []byte

var _ selfDecoding = (*rawMessage)(nil)

func (m *rawMessage) decode(data []byte) error {
	*m = slices.Clone(data)
	return nil
}
