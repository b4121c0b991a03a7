package cluster

import (
	"container/list"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/rlsd/cluster/peer"
	"example.com/rlsd/internal/counters"
)

// waitlist holds the groups that wait, at their owner, for other calls' undecided charges.
//
// Each counter has a line. Whoever concludes a charge also decides the groups at the front
// of that line. Merely waking them would let a flood of new calls get there first, every time.
type waitlist struct {
	// waiting lets the usual case, in which nobody waits, pass without the lock.
	waiting atomic.Int64

	// mu is taken before Cluster.admitting.
	mu    sync.Mutex
	lines map[string]*list.List // of *waiter, by the counter's key
}

type waiter struct {
	group *peer.Group
	// decide reports false if this replica no longer owns the group's counters.
	decide func() bool
	owned  bool
	served chan struct{}

	// These say where the waiter stands. place is nil once it has left its line.
	key   string
	place *list.Element
}

// await calls decide until the group is no longer blocked, and returns its last result.
// From the group's WaitUntil on, decide must leave nothing blocked.
func (l *waitlist) await(g *peer.Group, decide func() bool) bool {
	l.waiting.Add(1)
	defer l.waiting.Add(-1)
	w := &waiter{group: g, decide: decide, served: make(chan struct{})}
	l.mu.Lock()
	if key := l.firstWithLine(g.Requests); key != "" {
		l.join(w, key)
	} else {
		l.try(w)
	}
	l.mu.Unlock()

	select {
	case <-w.served:
	case <-time.After(time.Until(g.WaitUntil)):
		l.mu.Lock()
		defer l.mu.Unlock()
		if w.place != nil {
			l.try(w)
			l.serveLine(w.key)
		}
	}
	return w.owned
}

// hasAny reports whether a group waits for the counter of any of the requests.
func (l *waitlist) hasAny(requests []counters.Request) bool {
	if l.waiting.Load() == 0 {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.firstWithLine(requests) != ""
}

// serve is called when undecided charges have been kept or undone. It decides the groups that were
// waiting for them.
func (l *waitlist) serve(concluded []counters.Request) {
	if l.waiting.Load() == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range concluded {
		l.serveLine(concluded[i].Key)
	}
}

// The rest of the methods are called with l.mu held.

func (l *waitlist) firstWithLine(requests []counters.Request) (key string) {
	for i := range requests {
		if l.lines[requests[i].Key] != nil {
			return requests[i].Key
		}
	}
	return ""
}

// serveLine stops at the first waiter that the same counter still blocks.
func (l *waitlist) serveLine(key string) {
	for l.lines[key] != nil && l.try(l.lines[key].Front().Value.(*waiter)) != key {
	}
}

// try decides a waiter's group. If a counter blocks it, try returns that counter's key, and the waiter is in its line.
func (l *waitlist) try(w *waiter) (blockedBy string) {
	w.owned = w.decide()
	blocked := slices.IndexFunc(w.group.Decisions, func(d counters.Decision) bool { return d.Blocked })
	if !w.owned || blocked < 0 {
		l.leave(w)
		close(w.served)
		return ""
	}
	if key := w.group.Requests[blocked].Key; w.place == nil || key != w.key {
		l.leave(w)
		l.join(w, key)
	}
	return w.key
}

func (l *waitlist) join(w *waiter, key string) {
	if l.lines[key] == nil {
		l.lines[key] = list.New()
	}
	w.key, w.place = key, l.lines[key].PushBack(w)
}

func (l *waitlist) leave(w *waiter) {
	if w.place == nil {
		return
	}
	line := l.lines[w.key]
	line.Remove(w.place)
	w.place = nil
	if line.Len() == 0 {
		delete(l.lines, w.key)
	}
}
