package peer

import "example.com/rlsd/internal/wait"

const (
	// promptBytes is the size from which grpc-go writes a message at once. Before it writes less,
	// it lets every other goroutine run, in the hope of more.
	promptBytes = 1000
	// longQueue is the number of waiting goroutines from which that delay is worse than the extra bytes.
	// It is low because a goroutine that yields joins Go's global run queue, which a busy processor seldom visits.
	longQueue = 8
)

// pad returns the padding for a message of that size, so that a busy replica sends it at once.
// Without it, the heartbeats of an overloaded replica wait behind its calls. Its peers then take
// it for lost, and start to admit for its counters.
func pad(padding []byte, size int) []byte {
	if size >= promptBytes || wait.RunQueue() < longQueue {
		return padding
	}
	return append(padding, make([]byte, promptBytes-size)...)
}
