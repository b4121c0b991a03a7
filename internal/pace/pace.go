// Package pace makes long background work, such as an import, give way to decisions.
//
// Go's scheduler has no priorities. Work that never blocks keeps a processor for
// 10 ms at a time, and its garbage keeps the collector busy, and decisions wait
// for both. So while a replica is deciding, such work runs in short stretches
// with rests between. On an idle replica it does not rest.
package pace

import (
	"sync"
	"time"
)

const (
	stretch = 250 * time.Microsecond
	// restFactor is how many times as long as a stretch its rest is, up to longestRest.
	restFactor  = 5
	longestRest = 100 * time.Millisecond
	// After this much rest, the work rests only as long as it works. A snapshot has
	// to keep up with the journal, and a backup holds up etcd's compaction.
	generousRest = 30 * time.Second

	// A replica counts as busy from busyCalls in one lookInterval, which is 500 a second.
	lookInterval = 100 * time.Millisecond
	busyCalls    = 50
)

// Load tells whether a replica is busy. All its work shares one, so that the next
// piece of work knows from its first step.
type Load struct {
	calls func() uint64

	mu     sync.Mutex
	looked time.Time
	seen   uint64
	busy   bool
}

// NewLoad takes a count of the calls that the replica has decided.
func NewLoad(calls func() uint64) *Load { return &Load{calls: calls, looked: time.Now()} }

func (l *Load) isBusy() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if elapsed := time.Since(l.looked); elapsed >= lookInterval {
		calls := l.calls()
		l.busy, l.seen, l.looked = calls-l.seen >= busyCalls*uint64(elapsed/lookInterval), calls, time.Now()
	}
	return l.busy
}

// Pacer paces one goroutine. A nil Pacer never rests.
type Pacer struct {
	load    *Load
	resumed time.Time
	rested  time.Duration
}

// Pacer returns a pacer for one piece of work, or nil if l is.
func (l *Load) Pacer() *Pacer {
	if l == nil {
		return nil
	}
	return &Pacer{load: l, resumed: time.Now()}
}

// Busy reports whether the replica is deciding calls.
func (p *Pacer) Busy() bool { return p != nil && p.load.isBusy() }

// Step is called between small pieces of work, and rests if it is time to.
func (p *Pacer) Step() {
	if p == nil {
		return
	}
	worked := time.Since(p.resumed)
	if worked < stretch {
		return
	}
	stopped := time.Now()
	if p.Busy() {
		rest := worked
		if p.rested < generousRest {
			rest *= restFactor
		}
		time.Sleep(min(rest, longestRest))
	}
	p.resumed = time.Now()
	p.rested += p.resumed.Sub(stopped)
}
