package server

import "time"

const (
	// maxStalledCalls is how many calls may wait for their request's bytes with no time limit.
	maxStalledCalls = 1024
	// receiveTimeout is how long any further call may wait for them.
	receiveTimeout = 250 * time.Millisecond

	errStalled overload = "too many calls are waiting for their request to arrive"
)

// receive reads a call's request. Clients that open calls and send nothing must
// neither hold unbounded memory nor crowd out those that do send. A timeout on
// every call would see to that, at the price of a goroutine and a timer for each,
// so calls get one only while many are stalled.
func (s *Server) receive(decode func(any) error, message *rawMessage) error {
	defer s.receiving.Add(-1)
	if s.receiving.Add(1) <= maxStalledCalls {
		return decode(message)
	}
	received := make(chan error, 1)
	go func() { received <- decode(message) }()
	select {
	case err := <-received:
		return err
	case <-time.After(receiveTimeout):
		return s.refuseCall(errStalled)
	}
}
