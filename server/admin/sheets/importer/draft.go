package importer

import (
	"fmt"
	"iter"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"

	auditv1 "example.com/rlsd/gen/rlsd/audit/v1"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/audit"
	"example.com/rlsd/tiers/store"
)

// draftsPerWorker is worth a goroutine, and maxWorkers bounds the memory of the drafts of large accounts.
const draftsPerWorker, maxWorkers = 16, 8

// draft is a patch that was staged alone, in a transaction that is never committed.
type draft struct {
	effect
	patch   patch
	record  record
	tx      *store.Tx
	check   tiers.Checker
	notices []tiers.Notice
}

// entry is what the audit trail will say of the change.
func (d *draft) entry() *auditv1.Entry {
	if d.creates {
		return audit.OfAccount(d.record.name, nil, d.account)
	}
	return d.tx.Entries()[0]
}

// drafts yields each patch's draft in order, until the review stops.
func (r *review) drafts(patches []patch) iter.Seq[*draft] {
	return func(yield func(*draft) bool) {
		for len(patches) > 0 && !r.stopped() {
			drafts := make([]draft, draftsAtOnce(len(patches)))
			inParallel(len(drafts), func(i int) { drafts[i] = r.draft(patches[i]) })
			for i := range drafts {
				if !yield(&drafts[i]) {
					return
				}
			}
			patches = patches[len(drafts):]
		}
	}
}

// inParallel passes a worker's panic on to the caller, where it ends one request and not the replica.
func inParallel(count int, work func(i int)) {
	var workers sync.WaitGroup
	var panicked atomic.Value
	for from := 0; from < count; from += draftsPerWorker {
		workers.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					panicked.Store(fmt.Sprintf("%v\n%s", cause, debug.Stack()))
				}
			}()
			for i := from; i < min(from+draftsPerWorker, count); i++ {
				work(i)
			}
		})
	}
	workers.Wait()
	if panicked.Load() != nil {
		panic(panicked.Load())
	}
}

// draftsAtOnce keeps half of the processors free. Go looks for new calls on the network only when
// a processor runs out of work, so with all of them busy a decision would wait up to 10 ms.
func draftsAtOnce(left int) int {
	return min(left, draftsPerWorker*min(max(runtime.GOMAXPROCS(0)/2, 1), maxWorkers))
}

// giveWay is called before each record of an import. A goroutine that yields also wakes an idle
// processor, which then watches the network. That takes a third off the decisions' p99 meanwhile.
func giveWay() { runtime.Gosched() }

func (r *review) draft(p patch) draft {
	giveWay()
	d := draft{patch: p, record: p.record(r.state), tx: r.state.Draft(r.now)}
	d.effect = p.stage(d.tx, &d.check)
	if err := d.tx.Err(); err != nil {
		d.check.Fault("record", "%v", err)
	}
	if d.explain != nil && r.explains() && !d.check.Failed() {
		d.notices = d.explain()
	}
	return d
}
