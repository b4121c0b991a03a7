package meter

import (
	"encoding/binary"
	"errors"

	"github.com/cespare/xxhash/v2"
)

var (
	// ErrUnavailable means that the replica has not joined yet, or was the last to leave.
	ErrUnavailable = errors.New("this replica is starting or stopping, and has no count to answer from")
	// ErrOverloaded means that a counter's owner is alive, but could not decide in time.
	ErrOverloaded = errors.New("rlsd is overloaded: the counter's owner did not decide in time, and nothing was counted")
)

// Call is one decision over several distinct counters, which are charged all or nothing.
type Call struct {
	Requests []Request
	// Once is the call's idempotency key, or 0. A call that repeats a key within
	// a minute, through any replica, changes nothing.
	Once uint64

	// Decisions is filled with one decision for each request.
	Decisions []Decision
	// Denied is the verdict. A denied call keeps none of its charges.
	Denied bool
	// Err is why there is no verdict. Such a call keeps none of its charges either.
	Err error
}

// OnceKey makes an idempotency key from a call's requests and an id that its gateway repeats on a retry.
func OnceKey(id string, requests []Request) uint64 {
	text := make([]byte, 0, 256)
	text = append(binary.AppendUvarint(text, uint64(len(id))), id...)
	for i := range requests {
		r := &requests[i]
		text = append(binary.AppendUvarint(text, uint64(len(r.Key))), r.Key...)
		text = binary.AppendVarint(append(text, byte(r.Kind)), r.Cost)
	}
	return max(xxhash.Sum64(text), 1)
}
