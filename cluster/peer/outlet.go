package peer

import (
	"sync"
	"sync/atomic"
	"time"

	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
)

// outlet is the sending half of one stream.
type outlet struct {
	number  int
	stream  peerv1.PeerService_ForwardServer
	sending sync.Mutex
	ended   atomic.Pointer[time.Time]
}

// post adds to the next response.
func (s *session) post(add func(next *peerv1.ForwardResponse)) {
	s.posting.Lock()
	defer s.posting.Unlock()
	if s.next == nil {
		s.next = peerv1.ForwardResponseFromVTPool()
	}
	add(s.next)
}

func (s *session) postAnswer(g *received) {
	s.post(func(next *peerv1.ForwardResponse) { addAnswer(next, g) })
}

func (s *session) postUndone(id int64) {
	s.post(func(next *peerv1.ForwardResponse) { next.UndoneIds = append(next.UndoneIds, id) })
}

func (s *session) reopen(hash uint64) {
	if out := s.outlet.Load(); out == nil || out.ended.Load() != nil {
		return
	}
	s.post(func(next *peerv1.ForwardResponse) {
		if len(next.Reopened) == 0 {
			go s.flush()
		}
		if len(next.Reopened) < maxWaiting {
			next.Reopened = append(next.Reopened, hash)
		}
	})
}

// flush sends what has been posted. If the stream fails that is lost, and the
// caller sends its open groups again on the next one.
func (s *session) flush() {
	out := s.outlet.Load()
	out.sending.Lock()
	defer out.sending.Unlock()
	s.posting.Lock()
	var next *peerv1.ForwardResponse
	if s.outlet.Load() == out {
		next, s.next = s.next, nil
	}
	s.posting.Unlock()
	if next != nil && out.ended.Load() == nil {
		next.ClockMicros = time.Since(s.server.started).Microseconds()
		next.Padding = pad(next.Padding, next.SizeVT())
		_ = out.stream.Send(next) // Recv reports the cause
		next.ReturnToVTPool()
	}
}
