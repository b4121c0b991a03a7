package cluster

import (
	"sync"
	"time"

	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
	"example.com/rlsd/internal/meter"
)

const (
	// MaxQueuedForwards caps the calls that wait for one peer, and those of one peer that wait here.
	MaxQueuedForwards = 16384
	// maxBatchCalls keeps a batch of the longest ids within a gRPC message.
	maxBatchCalls = 512
)

// link is the queue of calls to one peer. A stream drains it while there is one.
type link struct {
	queued  chan struct{}
	waiters sync.Pool

	mu      sync.Mutex
	open    bool
	lastID  int64
	batches []*peerv1.ForwardRequest
	waiting map[int64]*waiter
}

type waiter struct {
	answer chan answer
	timer  *time.Timer
}

// newLink is open from the start: a new member's calls wait for the connection.
func newLink() *link {
	return &link{
		queued: make(chan struct{}, 1), open: true, waiting: map[int64]*waiter{},
		waiters: sync.Pool{New: func() any { return &waiter{make(chan answer, 1), time.NewTimer(time.Hour)} }},
	}
}

// forward returns the peer's answer, or tryAgain if there is none within patience.
func (l *link) forward(r *meter.Request, hops int, patience time.Duration) (meter.Decision, outcome) {
	w := l.waiters.Get().(*waiter)
	defer l.waiters.Put(w)

	l.mu.Lock()
	if !l.open || len(l.waiting) >= MaxQueuedForwards || len(l.batches) > MaxQueuedForwards/maxBatchCalls {
		l.mu.Unlock()
		return meter.Decision{}, tryAgain
	}
	l.lastID++
	id, batch := l.lastID, l.batchWithRoom()
	l.waiting[id] = w
	if len(batch.Calls) == 0 || patience.Microseconds() < batch.PatienceMicros {
		batch.PatienceMicros = patience.Microseconds()
	}
	appendCall(batch, id, hops, r)
	l.mu.Unlock()

	w.timer.Reset(patience)
	select {
	case a := <-w.answer:
		w.timer.Stop()
		return a.Decision, a.result
	case <-w.timer.C:
		l.mu.Lock()
		l.deliver(answer{id: id, result: tryAgain})
		l.mu.Unlock()
		a := <-w.answer // the peer's, if it came just in time
		return a.Decision, a.result
	}
}

// batchWithRoom is called with l.mu held.
func (l *link) batchWithRoom() *peerv1.ForwardRequest {
	if n := len(l.batches); n > 0 && len(l.batches[n-1].Calls) < maxBatchCalls*callWidth {
		return l.batches[n-1]
	}
	const usualCalls = 16
	batch := &peerv1.ForwardRequest{Accounts: make([]byte, 0, usualCalls*16), Calls: make([]int64, 0, usualCalls*callWidth)}
	l.batches = append(l.batches, batch)
	nudge(l.queued)
	return batch
}

// deliver is called with l.mu held. Only the first answer to a call counts.
func (l *link) deliver(a answer) {
	if w, ok := l.waiting[a.id]; ok {
		delete(l.waiting, a.id)
		w.answer <- a
	}
}

func (l *link) ping() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.batchWithRoom().Ping = true
}

func (l *link) takeBatches() []*peerv1.ForwardRequest {
	l.mu.Lock()
	defer l.mu.Unlock()
	batches := l.batches
	l.batches = nil
	return batches
}

func (l *link) receive(response *peerv1.ForwardResponse) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return eachAnswer(response.Answers, l.deliver)
}

// setOpen says whether the link takes calls, and reports whether none is waiting.
func (l *link) setOpen(open bool) (idle bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open = open
	return len(l.waiting) == 0
}

// fail closes the link and sends every waiting call back to be routed anew.
func (l *link) fail() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open, l.batches = false, nil
	for id := range l.waiting {
		l.deliver(answer{id: id, result: tryAgain})
	}
}
