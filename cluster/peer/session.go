package peer

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
)

// verdictGrace is how long after its expiry a routed group can still be undone. Such a
// group holds open a forward on another link, so it cannot wait for a frozen caller.
const verdictGrace = time.Second

// session is what a server remembers of one link, across its streams.
type session struct {
	server  *Server
	outlet  atomic.Pointer[outlet] // the latest stream
	routing atomic.Int64           // how many groups are being routed

	mu     sync.Mutex
	lastID int64
	groups []*received // those that the caller has not concluded, by id

	// posting guards next. It is apart from mu because a decision may post to any session.
	posting sync.Mutex
	next    *peerv1.ForwardResponse
}

// received is a forwarded group, at the replica that received it.
type received struct {
	Group
	id       int64
	result   Result
	answered bool
	// final means that there is nothing left to undo.
	final bool
	// verdict is set while a goroutine routes the group and waits to conclude it. True keeps its charges.
	verdict chan bool
}

func (s *session) attach(out *outlet) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if latest := s.outlet.Load(); latest == nil || out.number > latest.number {
		s.outlet.Store(out)
	}
}

func (s *session) detach(out *outlet) {
	s.keepUndecided()
	out.sending.Lock()
	defer out.sending.Unlock()
	out.ended.Store(new(time.Now()))
}

// keepUndecided stops other calls from waiting for the verdicts of a caller that may be
// gone. If the caller comes back, it can still have the charges undone.
func (s *session) keepUndecided() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range s.groups {
		if g.Undecided {
			s.server.replica.Conclude(&g.Group, true)
		}
	}
}

func (s *session) awayFor(duration time.Duration) bool {
	out := s.outlet.Load()
	return out != nil && out.ended.Load() != nil && time.Since(*out.ended.Load()) > duration
}

// apply handles a batch, unless it comes from a stream that has been replaced:
// its groups may have been undone already, through the newer one.
func (s *session) apply(from *outlet, batch *peerv1.ForwardRequest, groups []received) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.outlet.Load() != from {
		return false
	}
	s.forgetBelow(batch.ConcludedBelow)
	for _, id := range batch.KeepIds {
		if g := s.find(id); g != nil {
			s.keep(g)
		}
	}
	for _, id := range batch.UndoIds {
		if s.undo(s.find(id)) {
			s.postUndone(id)
		}
	}

	now := time.Now()
	for i := range groups {
		g := &groups[i]
		if g.id > s.lastID {
			s.lastID, s.groups = g.id, append(s.groups, g)
			s.decide(g, now)
		} else {
			g = s.find(g.id) // it was sent before, on an earlier stream
		}
		if g != nil && g.answered {
			s.postAnswer(g)
		}
	}
	return true
}

func (s *session) decide(g *received, now time.Time) {
	if g.answered {
		return // it was not understood
	}
	if now.After(g.Expiry) {
		g.result, g.answered = Overloaded, true
		return
	}
	g.result, g.answered = s.server.replica.DecideNow(&g.Group)
	if g.answered {
		return
	}
	if s.routing.Load() >= maxWaiting {
		g.result, g.answered = Overloaded, true
		return
	}
	s.routing.Add(1)
	g.verdict = make(chan bool, 1)
	go s.route(g, g.verdict)
}

// route handles a group that has to wait, or go on to another replica.
func (s *session) route(g *received, verdicts <-chan bool) {
	defer s.routing.Add(-1)
	result, conclude := s.server.replica.Route(&g.Group)
	s.mu.Lock()
	g.result, g.answered = result, true
	s.mu.Unlock()
	s.postAnswer(g)
	s.flush()

	keep := true
	select {
	case keep = <-verdicts:
	case <-time.After(time.Until(g.Expiry) + verdictGrace):
	case <-s.server.closed:
	}
	conclude(keep)
	s.mu.Lock()
	g.verdict, g.final = nil, true
	s.mu.Unlock()
	// An undo that came too late is confirmed as well, so that its caller can forget the group.
	if !keep || len(verdicts) > 0 {
		s.postUndone(g.id)
		s.flush()
	}
}

func (s *session) keep(g *received) {
	if g.Undecided {
		s.server.replica.Conclude(&g.Group, true)
	}
	g.tell(true)
}

// undo reverses a group's charges, and reports whether that is finished. A group that is being routed
// is undone by its own goroutine, which tells the caller afterwards.
func (s *session) undo(g *received) (done bool) {
	switch {
	case g == nil: // it was lost with an earlier stream
	case g.verdict != nil:
		g.tell(false)
		return false
	case g.result == Decided && !g.final:
		g.final = true
		s.server.replica.Conclude(&g.Group, false)
	}
	return true
}

// tell passes a verdict to the goroutine that routes the group, if there is one. Only the first counts.
func (g *received) tell(keep bool) {
	if g.verdict != nil && len(g.verdict) == 0 {
		g.verdict <- keep
	}
}

func (s *session) find(id int64) *received {
	if i, found := slices.BinarySearchFunc(s.groups, id, func(g *received, id int64) int { return cmp.Compare(g.id, id) }); found {
		return s.groups[i]
	}
	return nil
}

func (s *session) forgetBelow(id int64) {
	concluded := 0
	for ; concluded < len(s.groups) && s.groups[concluded].id < id; concluded++ {
		s.keep(s.groups[concluded])
	}
	s.groups = slices.Delete(s.groups, 0, concluded)
}
