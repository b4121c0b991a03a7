// Package pace makes long background work, such as an import, give way to decisions.
//
// Go's scheduler has no priorities. Work that never blocks keeps a processor for
// 10 ms at a time, and its garbage keeps the collector busy, and decisions wait
// for both. So while a replica is deciding, such work runs in short stretches
// with rests between, and takes about three times as long. On an idle replica it does not rest.
package pace

import "time"

const (
	stretch = 250 * time.Microsecond
	// restFactor is how many times as long as a stretch its rest is, up to longestRest.
	restFactor  = 2
	longestRest = 20 * time.Millisecond

	// A replica counts as busy from busyCalls in one lookInterval, which is 500 a second.
	lookInterval = 100 * time.Millisecond
	busyCalls    = 50
)

// Pacer paces one goroutine. A nil Pacer never rests.
type Pacer struct {
	calls           func() uint64
	resumed, looked time.Time
	seen            uint64
	busy            bool
}

// New takes a count of the calls that the replica has decided, and gives nil if there is none.
func New(calls func() uint64) *Pacer {
	if calls == nil {
		return nil
	}
	now := time.Now()
	return &Pacer{calls: calls, resumed: now, looked: now, seen: calls()}
}

// Step is called between small pieces of work, and rests if it is time to.
func (p *Pacer) Step() {
	if p == nil {
		return
	}
	now := time.Now()
	worked := now.Sub(p.resumed)
	if worked < stretch {
		return
	}
	if elapsed := now.Sub(p.looked); elapsed >= lookInterval {
		calls := p.calls()
		p.busy, p.seen, p.looked = calls-p.seen >= busyCalls*uint64(elapsed/lookInterval), calls, now
	}
	if p.busy {
		time.Sleep(min(restFactor*worked, longestRest))
	}
	p.resumed = time.Now()
}
