package peer

import (
	"sync"
	"time"

	"example.com/rlsd/cluster/ownership"
	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
)

// silenceWatch acts when a stream brings nothing for longer than the pause between pings.
//
// The cause may be this replica: when it is overloaded, a ping waits behind every call that
// came before it. A timer does not, so the watch sends empty responses, and the peer does
// not take a slow replica for a lost one. If the silence lasts, the cause is the peer.
type silenceWatch struct {
	session *session
	mu      sync.Mutex
	timer   *time.Timer // nil once the watch is stopped
	silence time.Duration
}

// These are long enough that the timer does not fire while pings come on time. A link that
// carries calls is pinged more often.
const (
	firstSilence     = idlePingEvery + ownership.TickEvery/2
	firstBusySilence = ownership.TickEvery + ownership.TickEvery/2
)

func watchSilence(s *session) *silenceWatch {
	w := &silenceWatch{session: s}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(firstSilence, w.fire)
	return w
}

func (w *silenceWatch) restart(carriesCalls bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.silence = 0
	if carriesCalls {
		w.timer.Reset(firstBusySilence)
	} else {
		w.timer.Reset(firstSilence)
	}
}

func (w *silenceWatch) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer.Stop()
	w.timer = nil
}

func (w *silenceWatch) fire() {
	w.mu.Lock()
	w.silence += ownership.TickEvery
	peerIsGone := w.silence >= LongestBacklog
	if w.timer != nil && !peerIsGone {
		w.timer.Reset(ownership.TickEvery)
	}
	w.mu.Unlock()
	if peerIsGone {
		w.session.keepUndecided()
		return
	}
	w.session.post(func(*peerv1.ForwardResponse) {})
	w.session.flush()
}
