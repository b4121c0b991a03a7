package peer

import (
	"sync"
	"sync/atomic"
	"time"

	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
	"example.com/rlsd/internal/wait"
)

const (
	// maxWaiting caps the forwards that wait for one peer, and those of one peer that wait here.
	maxWaiting = 16384
	// maxUnsettled caps what both sides remember while one old forward stays open.
	maxUnsettled = 1 << 18
	// expiryPrecision keeps the timer from firing for every forward of an overloaded peer.
	expiryPrecision = 2 * time.Millisecond
	// clockDriftRatio allows for two clocks that run apart by one part in this many.
	clockDriftRatio = 1000
)

// queue is the forwards to one peer, from their sending until they are settled.
//
// A caller only pushes onto the inbox and waits. Everything else happens a batch
// at a time, under one lock and with one timer for all the expiries.
type queue struct {
	inbox atomic.Pointer[Forward] // newest first
	down  atomic.Bool             // the peer is lost, so forwards end at once
	ping  atomic.Pointer[peerv1.Ping]
	// wake has room for one signal that there is something to send.
	wake chan struct{}

	mu        sync.Mutex
	window    []*Forward // with consecutive ids, from firstID
	firstID   int64
	unsent    int // the position in window of the first that this stream has not carried
	waiting   int
	takeBacks []int64 // those that this stream has not carried
	timer     *time.Timer
	timerDue  time.Time // zero while the timer is not set
	// peerStart is the local time at which the peer's clock read zero. It is never
	// early, so a forward expires at the peer no later than it does here.
	peerStart, lastHeard time.Time
}

func newQueue() *queue {
	q := &queue{wake: make(chan struct{}, 1), firstID: 1}
	q.timer = time.AfterFunc(time.Hour, q.expire)
	q.timer.Stop()
	return q
}

// Send forwards a group. It adds one to waiter, and takes it off when the forward
// has ended; until then the group's slices belong to the link. A forward that
// ends as Decided must be given to Settle.
func (q *queue) Send(f *Forward, waiter *sync.WaitGroup) {
	waiter.Add(1)
	f.waiter = waiter
	var previous *Forward
	for pushed := false; !pushed; pushed = q.inbox.CompareAndSwap(previous, f) {
		previous = q.inbox.Load()
		f.next = previous
	}
	if q.down.Load() {
		q.sweep()
	} else if previous == nil {
		q.signal()
	}
}

// Settle keeps a decided forward's charges, or has the peer take them back. In
// that case waiter, unless it is nil, is held until the peer has done so, is
// lost, or the forward expires.
func (q *queue) Settle(f *Forward, verdict Verdict, waiter *sync.WaitGroup) {
	if verdict == Keep {
		f.settled.Store(true)
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.requestTakeBack(f, verdict)
	if waiter != nil && !q.down.Load() {
		waiter.Add(1)
		f.waiter = waiter
		q.expireAt(f.Expiry)
	}
}

func (q *queue) signal() { wait.Wake(q.wake) }

// The unexported methods that take no lock are called with q.mu held.

func (q *queue) requestTakeBack(f *Forward, verdict Verdict) {
	f.takeBack = verdict
	q.takeBacks = append(q.takeBacks, encodeTakeBack(f.id, verdict))
	q.signal()
}

// collect forgets the forwards that are settled, and numbers the new ones.
func (q *queue) collect() {
	settled := 0
	for settled < len(q.window) && q.window[settled].settled.Load() {
		settled++
	}
	clear(q.window[:settled])
	q.window, q.firstID, q.unsent = q.window[settled:], q.firstID+int64(settled), max(q.unsent-settled, 0)

	var oldest *Forward
	for f := q.inbox.Swap(nil); f != nil; {
		f.next, oldest, f = oldest, f, f.next
	}
	for oldest != nil {
		f := oldest
		oldest, f.next = f.next, nil
		switch {
		case q.down.Load():
			f.Outcome = Retry
			f.release()
		case q.waiting >= maxWaiting || len(q.window) >= maxUnsettled:
			f.Outcome = Overloaded
			f.release()
		default:
			f.id, q.window = q.firstID+int64(len(q.window)), append(q.window, f)
			q.waiting++
			q.expireAt(f.Expiry)
		}
	}
}

// sweep does for the inbox what the sender would, were it not blocked or between streams.
func (q *queue) sweep() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.collect()
}

func (q *queue) end(f *Forward, outcome Outcome) {
	f.Outcome, f.ended = outcome, true
	q.waiting--
	f.release()
}

// abandon releases whoever waits for a forward, and has the peer take back what it may have charged.
func (q *queue) abandon(f *Forward, outcome Outcome) {
	switch {
	case f.ended:
		f.release()
		return
	case f.sent:
		q.requestTakeBack(f, TakeBackAll)
	default:
		f.settled.Store(true)
	}
	q.end(f, outcome)
}

func (q *queue) expireAt(due time.Time) {
	if q.timerDue.IsZero() || due.Add(expiryPrecision).Before(q.timerDue) {
		q.timerDue = due
		q.timer.Reset(max(time.Until(due), expiryPrecision))
	}
}

func (q *queue) expire() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.timerDue = time.Time{}
	now := time.Now()
	for _, f := range q.window {
		switch {
		case f.waiter == nil:
		case f.Expiry.After(now):
			q.expireAt(f.Expiry)
		default:
			q.abandon(f, Overloaded)
		}
	}
}

// fail ends every forward, and all later ones until the peer is heard again.
func (q *queue) fail() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.down.Store(true)
	q.collect()
	for _, f := range q.window {
		if f.sent {
			q.abandon(f, Lost)
		} else {
			q.abandon(f, Retry)
		}
	}
	q.timer.Stop()
	q.timerDue, q.peerStart = time.Time{}, time.Time{}
}

// closeIfIdle stops taking forwards if none is open, and reports whether it did.
func (q *queue) closeIfIdle() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.collect(); len(q.window) > 0 {
		return false
	}
	q.down.Store(true)
	return true
}

// rewind prepares for a new stream, which carries again all that is unanswered.
func (q *queue) rewind() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.unsent, q.takeBacks = 0, nil
	for _, f := range q.window {
		if f.takeBack != Keep && !f.settled.Load() {
			q.requestTakeBack(f, f.takeBack)
		}
	}
}

// nextBatch returns nil if there is nothing to send.
func (q *queue) nextBatch() *peerv1.ForwardRequest {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.collect()
	// An expiry cannot be sent before the peer's clock is known.
	hasCalls, ping := q.unsent < len(q.window) && !q.peerStart.IsZero(), q.ping.Swap(nil)
	if !hasCalls && ping == nil && len(q.takeBacks) == 0 {
		return nil
	}
	taken := min(len(q.takeBacks), maxBatchTakeBacks)
	batch := &peerv1.ForwardRequest{Ping: ping, SettledBelow: q.firstID, TakeBacks: q.takeBacks[:taken:taken]}
	// Take-backs go before calls, so that a call never meets a charge that was given up earlier.
	if q.takeBacks = q.takeBacks[taken:]; !hasCalls || len(q.takeBacks) > 0 {
		return batch
	}
	reserveCalls(batch, len(q.window)-q.unsent)
	for ; q.unsent < len(q.window) && !batchIsFull(batch); q.unsent++ {
		if f := q.window[q.unsent]; !f.ended {
			f.sent = true
			appendCall(batch, f.id, f.Expiry.Sub(q.peerStart), &f.Group)
		}
	}
	return batch
}

func (q *queue) find(id int64) *Forward {
	if position := id - q.firstID; position >= 0 && position < int64(len(q.window)) {
		return q.window[position]
	}
	return nil
}

// receive ends all the forwards that a response answers. Only the first answer to each counts.
func (q *queue) receive(response *peerv1.ForwardResponse) error {
	now := time.Now()
	q.mu.Lock()
	defer q.mu.Unlock()
	// The response that took the least time on its way gives the best estimate.
	estimate := now.Add(-time.Duration(response.ClockMicros) * time.Microsecond)
	if q.peerStart.IsZero() {
		q.signal()
	} else if drifted := q.peerStart.Add(now.Sub(q.lastHeard) / clockDriftRatio); drifted.Before(estimate) {
		estimate = drifted
	}
	q.peerStart, q.lastHeard = estimate, now

	for _, id := range response.TakenBack {
		if f := q.find(id); f != nil && f.takeBack != Keep {
			f.settled.Store(true)
			f.release()
		}
	}
	return eachAnswer(response.Answers, func(id int64, outcome Outcome, numbers []int64) error {
		f := q.find(id)
		if f == nil || f.ended {
			return nil
		}
		if outcome != Decided {
			f.settled.Store(true)
		} else if err := readDecisions(numbers, f.Decisions); err != nil {
			return err
		}
		q.end(f, outcome)
		return nil
	})
}
