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
	// Both sides remember every forward since the oldest that is not concluded. maxUnconcluded caps those.
	maxUnconcluded = 1 << 18
	// expiryPrecision keeps the timer from firing for every forward of an overloaded peer.
	expiryPrecision = 2 * time.Millisecond
	// keepDelay is how long a verdict to keep may wait for a batch to travel in. On a busy link
	// that saves it a message of its own. The delay matters only to a call that needs the
	// last of a quota, and so waits for this verdict.
	keepDelay = time.Millisecond
	// clockDriftRatio allows for two clocks that run apart by one part in this many.
	clockDriftRatio = 1000
)

// queue is the forwards to one peer, from their sending until they are concluded.
//
// A caller only pushes onto the inbox and waits. Everything else happens a batch
// at a time, under one lock and with one timer for all the expiries.
type queue struct {
	inbox atomic.Pointer[Forward] // newest first
	down  atomic.Bool             // the peer is lost, so forwards end at once
	ping  atomic.Pointer[peerv1.Ping]
	// wake has room for one signal that there is something to send.
	wake chan struct{}
	// keepTimer gives that signal for the verdicts to keep. keepDue is set while it runs.
	keepTimer *time.Timer
	keepDue   atomic.Bool

	mu      sync.Mutex
	window  []*Forward // with consecutive ids, from firstID
	firstID int64
	unsent  int // the position in window of the first that this stream has not carried
	waiting int
	// pingedBelow is firstID as the latest ping carried it. A closing link waits for it to reach firstID.
	pingedBelow int64
	// These are the ids of the verdicts that this stream has yet to carry.
	undos, keeps []int64
	timer        *time.Timer
	timerDue     time.Time // zero while the timer is not set
	// peerStart estimates the local time at which the peer's monotonic clock read zero. The estimate
	// errs on the late side, so a forward expires at the peer no later than it does here.
	peerStart, lastHeard time.Time
}

func newQueue() *queue {
	q := &queue{wake: make(chan struct{}, 1), firstID: 1}
	q.timer = wait.StoppedTimer(q.expire)
	q.keepTimer = wait.StoppedTimer(func() {
		q.keepDue.Store(false)
		q.signal()
	})
	return q
}

// Send forwards a group. It adds one to waiter, and takes it off when the forward
// has ended; until then the group's slices belong to the link. A forward that
// ends as Decided must then be given to Keep or to Undo.
func (q *queue) Send(f *Forward, waiter *sync.WaitGroup) {
	waiter.Add(1)
	f.waiter = waiter
	q.push(f)
	q.signal()
}

// Keep lets a decided forward's charges stand.
func (q *queue) Keep(f *Forward) {
	if !f.Partial || !f.CanBeUndone() {
		f.concluded.Store(true)
		return
	}
	// Other calls may be waiting for this verdict, so the peer must hear it soon.
	q.push(f)
	if !q.keepDue.Swap(true) {
		q.keepTimer.Reset(keepDelay)
	}
}

// Undo has the peer undo a decided forward's charges. It holds waiter until the peer
// has done so, the peer is lost, or the forward expires.
func (q *queue) Undo(f *Forward, waiter *sync.WaitGroup) {
	if !f.CanBeUndone() {
		f.concluded.Store(true)
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.requestUndo(f)
	if !q.down.Load() {
		waiter.Add(1)
		f.waiter = waiter
		q.expireAt(f.Expiry)
	}
}

// push puts a forward in the inbox: a new one to be sent, or one that has ended to be kept.
func (q *queue) push(f *Forward) {
	var previous *Forward
	for pushed := false; !pushed; pushed = q.inbox.CompareAndSwap(previous, f) {
		previous = q.inbox.Load()
		f.next = previous
	}
	if q.down.Load() {
		q.sweep()
	}
}

func (q *queue) signal() { wait.Wake(q.wake) }

// The unexported methods that take no lock are called with q.mu held.

func (q *queue) requestUndo(f *Forward) {
	f.undoing = true
	q.undos = append(q.undos, f.id)
	q.signal()
}

// collect forgets the forwards that are concluded, and numbers the new ones.
func (q *queue) collect() {
	concluded := 0
	for concluded < len(q.window) && q.window[concluded].concluded.Load() {
		concluded++
	}
	clear(q.window[:concluded])
	q.window, q.firstID, q.unsent = q.window[concluded:], q.firstID+int64(concluded), max(q.unsent-concluded, 0)

	var oldest *Forward
	for f := q.inbox.Swap(nil); f != nil; {
		f.next, oldest, f = oldest, f, f.next
	}
	for oldest != nil {
		f := oldest
		oldest, f.next = f.next, nil
		switch {
		case f.ended:
			// If the stream fails before it carries this, the peer keeps the charges by itself.
			q.keeps = append(q.keeps, f.id)
			f.concluded.Store(true)
		case q.down.Load():
			f.Result = Retry
			f.release()
		case q.waiting >= maxWaiting || len(q.window) >= maxUnconcluded:
			f.Result = Overloaded
			f.release()
		default:
			f.id, q.window = q.firstID+int64(len(q.window)), append(q.window, f)
			q.waiting++
			q.expireAt(f.Expiry)
		}
	}
}

// sweep empties the inbox when the sender cannot, because it is blocked or has no stream.
// Otherwise the forwards there would never expire. It returns the id of the latest forward.
func (q *queue) sweep() (lastID int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.collect()
	return q.firstID + int64(len(q.window)) - 1
}

func (q *queue) end(f *Forward, result Result) {
	f.Result, f.ended = result, true
	q.waiting--
	f.release()
}

// abandon releases whoever waits for a forward, and has the peer undo what it may have charged.
func (q *queue) abandon(f *Forward, result Result) {
	switch {
	case f.ended:
		f.release()
		return
	case f.sent:
		q.requestUndo(f)
	default:
		f.concluded.Store(true)
	}
	q.end(f, result)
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

// closeIfIdle stops taking forwards if none is open, and reports whether it did. A ping must first have told
// the peer that all are concluded. If the peer has passed a group on, the group's owners wait for that verdict.
func (q *queue) closeIfIdle() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.collect()
	if len(q.window) > 0 || q.pingedBelow < q.firstID {
		return false
	}
	q.down.Store(true)
	return true
}

// rewind prepares for a new stream, which carries again all that is unanswered.
func (q *queue) rewind() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.unsent, q.undos, q.keeps = 0, nil, nil
	for _, f := range q.window {
		if f.undoing && !f.concluded.Load() {
			q.requestUndo(f)
		}
	}
}

// fillBatch takes an empty batch, and reports whether there was anything to send.
func (q *queue) fillBatch(batch *peerv1.ForwardRequest) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.collect()
	// An expiry cannot be sent before the peer's clock is known.
	hasGroups, ping := q.unsent < len(q.window) && !q.peerStart.IsZero(), q.ping.Swap(nil)
	if !hasGroups && ping == nil && len(q.undos)+len(q.keeps) == 0 {
		return false
	}
	batch.Ping, batch.ConcludedBelow = ping, q.firstID
	if ping != nil {
		q.pingedBelow = q.firstID
	}
	moveIDs(&batch.UndoIds, &q.undos)
	moveIDs(&batch.KeepIds, &q.keeps)
	// Verdicts go before groups, so that a group never meets a charge that was given up earlier.
	if !hasGroups || len(q.undos)+len(q.keeps) > 0 {
		return true
	}
	writer := newBatchWriter(batch, q.peerStart)
	for ; q.unsent < len(q.window) && !writer.full(); q.unsent++ {
		if f := q.window[q.unsent]; !f.ended {
			f.sent = true
			writer.add(f.id, &f.Group)
		}
	}
	return true
}

// moveIDs takes as many ids from the front of a list as one batch holds.
func moveIDs(to, from *[]int64) {
	count := min(len(*from), maxBatchIDs)
	*to, *from = append(*to, (*from)[:count]...), (*from)[count:]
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

	for _, id := range response.UndoneIds {
		if f := q.find(id); f != nil && f.undoing {
			f.concluded.Store(true)
			f.release()
		}
	}
	answers := answerReader{response: response}
	for _, id := range response.GetAnswers().GetId() {
		f := q.find(id)
		if f == nil || f.ended {
			answers.skip()
			continue
		}
		result, err := answers.read(&f.Group)
		if err != nil {
			return err
		}
		if result != Decided {
			f.concluded.Store(true)
		}
		q.end(f, result)
	}
	return nil
}
