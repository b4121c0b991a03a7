package peer

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
)

// verdictGrace is how long after its expiry a routed call can still be taken back.
// Until then it holds open a forward on another link, so it cannot wait for a frozen caller.
const verdictGrace = time.Second

// session is what a server remembers of one link, across its streams.
type session struct {
	server  *Server
	outlet  atomic.Pointer[outlet] // the latest stream
	routing atomic.Int64           // how many calls are being routed

	mu     sync.Mutex
	lastID int64
	calls  []*call // those that are not settled, by id

	// posting guards next. It is apart from mu because a decision may post to any session.
	posting sync.Mutex
	next    *peerv1.ForwardResponse
}

// call is a forwarded group, at the replica that received it.
type call struct {
	Group
	id       int64
	outcome  Outcome
	answered bool
	// final means that there is nothing left to take back.
	final bool
	// verdict is set while a goroutine routes the call and waits to settle it.
	verdict chan Verdict
}

// outlet is the sending half of one stream.
type outlet struct {
	number  int
	stream  peerv1.PeerService_ForwardServer
	sending sync.Mutex
	ended   atomic.Pointer[time.Time]
}

func (s *session) attach(out *outlet) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if latest := s.outlet.Load(); latest == nil || out.number > latest.number {
		s.outlet.Store(out)
	}
}

func (s *session) detach(out *outlet) {
	out.sending.Lock()
	defer out.sending.Unlock()
	out.ended.Store(new(time.Now()))
}

func (s *session) awayFor(duration time.Duration) bool {
	out := s.outlet.Load()
	return out != nil && out.ended.Load() != nil && time.Since(*out.ended.Load()) > duration
}

// apply handles a batch, unless it comes from a stream that has been replaced:
// its calls may have been taken back already, through the newer one.
func (s *session) apply(from *outlet, batch *peerv1.ForwardRequest, calls []call) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.outlet.Load() != from {
		return false
	}
	s.forgetBelow(batch.SettledBelow)
	var takenBack []int64
	for _, encoded := range batch.TakeBacks {
		if id, verdict := decodeTakeBack(encoded); s.takeBack(s.find(id), verdict) {
			takenBack = append(takenBack, id)
		}
	}

	now, answers := time.Now(), reserveAnswers(calls)
	for i := range calls {
		c := &calls[i]
		if c.id > s.lastID {
			s.lastID, s.calls = c.id, append(s.calls, c)
			s.decide(c, now)
		} else if c = s.find(c.id); c == nil {
			continue
		}
		if c.answered {
			answers = appendAnswer(answers, c)
		}
	}
	if len(answers)+len(takenBack) > 0 {
		s.post(func(next *peerv1.ForwardResponse) {
			next.Answers, next.TakenBack = append(answers, next.Answers...), append(next.TakenBack, takenBack...)
		})
	}
	return true
}

func (s *session) decide(c *call, now time.Time) {
	if now.After(c.Expiry) {
		c.outcome, c.answered = Overloaded, true
		return
	}
	if c.outcome, c.answered = s.server.replica.DecideNow(&c.Group); c.answered {
		return
	}
	if s.routing.Load() >= maxWaiting {
		c.outcome, c.answered = Overloaded, true
		return
	}
	s.routing.Add(1)
	c.verdict = make(chan Verdict, 1)
	go s.route(c, c.verdict)
}

// route handles a call that has to wait, or go on to another replica.
func (s *session) route(c *call, verdicts <-chan Verdict) {
	defer s.routing.Add(-1)
	outcome, settle := s.server.replica.Route(&c.Group)
	s.mu.Lock()
	c.outcome, c.answered = outcome, true
	s.mu.Unlock()
	s.post(func(next *peerv1.ForwardResponse) { next.Answers = appendAnswer(next.Answers, c) })
	s.flush()

	verdict := Keep
	select {
	case verdict = <-verdicts:
	case <-time.After(time.Until(c.Expiry) + verdictGrace):
	case <-s.server.closed:
	}
	settle(verdict)
	s.mu.Lock()
	c.verdict, c.final = nil, true
	s.mu.Unlock()
	if verdict != Keep || len(verdicts) > 0 {
		s.post(func(next *peerv1.ForwardResponse) { next.TakenBack = append(next.TakenBack, c.id) })
		s.flush()
	}
}

// takeBack reports whether it is done. For a routed call, that is posted later.
func (s *session) takeBack(c *call, verdict Verdict) (done bool) {
	switch {
	case c == nil: // it was lost with an earlier stream
	case c.verdict != nil:
		c.tell(verdict)
		return false
	case c.outcome == Decided && !c.final:
		c.final = true
		s.server.replica.TakeBack(&c.Group, verdict)
	}
	return true
}

// tell passes a verdict to the goroutine that routes the call, if there is one. Only the first counts.
func (c *call) tell(verdict Verdict) {
	if c.verdict != nil && len(c.verdict) == 0 {
		c.verdict <- verdict
	}
}

func (s *session) find(id int64) *call {
	if i, found := slices.BinarySearchFunc(s.calls, id, func(c *call, id int64) int { return cmp.Compare(c.id, id) }); found {
		return s.calls[i]
	}
	return nil
}

func (s *session) forgetBelow(id int64) {
	settled := 0
	for ; settled < len(s.calls) && s.calls[settled].id < id; settled++ {
		s.calls[settled].tell(Keep)
	}
	s.calls = slices.Delete(s.calls, 0, settled)
}

// post adds to the next response.
func (s *session) post(add func(next *peerv1.ForwardResponse)) {
	s.posting.Lock()
	defer s.posting.Unlock()
	if s.next == nil {
		s.next = &peerv1.ForwardResponse{}
	}
	add(s.next)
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
// caller sends its open calls again on the next one.
func (s *session) flush() {
	out := s.outlet.Load()
	out.sending.Lock()
	defer out.sending.Unlock()
	s.posting.Lock()
	var response *peerv1.ForwardResponse
	if s.outlet.Load() == out {
		response, s.next = s.next, nil
	}
	s.posting.Unlock()
	if response != nil && out.ended.Load() == nil {
		response.ClockMicros = time.Since(s.server.started).Microseconds()
		_ = out.stream.Send(response) // Recv reports the cause
	}
}
