// Package pace makes long background work, such as an import, give way to decisions.
//
// Go's scheduler has no priorities. Work that never blocks keeps a processor for
// 10 ms at a time, and its garbage keeps the collector busy, and decisions wait
// for both. So while a replica is deciding, such work runs in short stretches
// with rests between. On an idle replica it does not rest.
package pace

import "time"

const (
	stretch = 250 * time.Microsecond
	// restFactor is how many times as long as a stretch its rest is, up to longestRest.
	restFactor  = 8
	longestRest = 100 * time.Millisecond
	// After this much rest, the work rests only as long as it works. A snapshot has
	// to keep up with the journal, and a backup holds up etcd's compaction.
	generousRest = 30 * time.Second

	// A replica counts as busy from busyCalls in one lookInterval, which is 500 a second.
	lookInterval = 100 * time.Millisecond
	busyCalls    = 50
)

// Calls counts the calls that a replica has decided, which tells whether it is busy. It may be nil.
type Calls func() uint64

// Pacer paces one goroutine. A nil Pacer never rests.
type Pacer struct {
	calls           Calls
	resumed, looked time.Time
	seen            uint64
	busy            bool
	rested          time.Duration
}

// Pacer returns a pacer for one piece of work.
func (calls Calls) Pacer() *Pacer {
	if calls == nil {
		return nil
	}
	now := time.Now()
	return &Pacer{calls: calls, resumed: now, looked: now, seen: calls()}
}

// Busy reports whether the replica was deciding calls when Step last looked.
func (p *Pacer) Busy() bool { return p != nil && p.busy }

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
	if elapsed := stopped.Sub(p.looked); elapsed >= lookInterval {
		calls := p.calls()
		p.busy, p.seen, p.looked = calls-p.seen >= busyCalls*uint64(elapsed/lookInterval), calls, stopped
	}
	if p.busy {
		rest := worked
		if p.rested < generousRest {
			rest *= restFactor
		}
		time.Sleep(min(rest, longestRest))
	}
	p.resumed = time.Now()
	p.rested += p.resumed.Sub(stopped)
}
