// Package journal keeps usage in etcd, and a copy of it in every replica's table.
//
// Each replica writes what it has admitted as numbered records of deltas, and
// applies everyone else's. One replica folds old records into a snapshot,
// and with that moves the days that are over into history.
package journal

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"example.com/rlsd/cluster/history"
	"example.com/rlsd/internal/clock"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/etcdspace"
	"example.com/rlsd/internal/etcd/mirror"
	"example.com/rlsd/internal/logging"
	"example.com/rlsd/internal/wait"
)

const (
	flushEvery = 100 * time.Millisecond
	// denialsEvery is how often denials are written. That is seldom, so that a flood of them costs
	// etcd next to nothing. A crash may lose the denials of this much time.
	denialsEvery    = 3 * time.Second
	thresholdsEvery = 500 * time.Millisecond
	measureEvery    = 15 * time.Second

	// A sweep reads every counter. So the pause after one is a multiple of the time
	// that it took, within these bounds.
	sweepPauseFactor             = 30
	minSweepPause, maxSweepPause = 15 * time.Second, 45 * time.Second
)

// Config is what a Journal needs.
type Config struct {
	Etcd *clientv3.Client
	// Mirror follows layout.Cluster, and passes what it reads to Load and Apply.
	Mirror *mirror.Mirror
	// Run names this life of this replica's process.
	Run string
	// Admitting keeps all decisions out while it is held, so that the table can be replaced.
	Admitting sync.Locker
	// Owns reports whether this replica admits for a counter.
	Owns func(key string) bool
	// Counters configures every table. The journal starts its Clock, from the time that etcd's data vouches for.
	Counters counters.Config
	// OnThreshold, if set, hears of each threshold that this replica finds.
	// It must not block, and may hear of one more than once.
	OnThreshold func(counters.Threshold)
	Space       func() etcdspace.Space
	Now         func() time.Time
	Log         *slog.Logger
	Metrics     prometheus.Registerer
}

// Record is one numbered batch of a run's deltas.
type Record struct {
	Run      string
	Sequence uint64
	Value    []byte
}

func (r Record) key() string { return journalKey(r.Run, r.Sequence) }

// Journal holds this replica's table, and writes its deltas to etcd, each exactly once.
type Journal struct {
	config  Config
	metrics *metrics
	counts  atomic.Pointer[counts]
	archive *history.Archive
	loaded  atomic.Bool
	stored  storedState
	folds   folds

	writeRate *rate.Limiter
	failing   atomic.Bool
	flushed   atomic.Pointer[time.Time] // when the last flush that succeeded began
	turn      *semaphore.Weighted       // held while writing records, or listing them

	mu       sync.Mutex // guards the rest, and is never held during a call to etcd
	sequence uint64     // the number of this run's last sealed record
	// sealed are the next records to write. A write that failed may have been
	// applied, so they are resent unchanged.
	sealed []Record
	// backlog adds up what is admitted while those wait, so that its size follows the counters and not the calls.
	backlog *counts
	swept   time.Time
	// drained and denials have left the table and are in the ledger, but in no record yet. denials may be nil.
	drained       []counters.Delta
	denials       *history.Ledger
	denialsSealed time.Time
	encoder       encoder
	adopted       map[string]bool   // the keys of records that are in the table, and have yet to come from etcd
	tailed        map[string]string // for each run, the key of its last record that came from etcd
}

// New returns a journal with an empty table.
func New(config Config) *Journal {
	if config.Counters.Clock == nil {
		config.Counters.Clock = clock.Trusting(config.Now)
	}
	j := &Journal{
		config: config, folds: folds{succeeded: config.Now()},
		// The rate and the burst add up to at most 20 writes in any second.
		writeRate: rate.NewLimiter(15, 5), turn: semaphore.NewWeighted(1),
		adopted: map[string]bool{}, tailed: map[string]string{},
	}
	j.counts.Store(j.newCounts())
	j.stored.decoder = j.newDecoder()
	j.stored.firstClosing.second = history.Never
	j.archive = history.NewArchive(history.Config{Etcd: config.Etcd, Space: config.Space, Log: config.Log, Metrics: config.Metrics})
	j.flushed.Store(new(time.Now()))
	j.metrics = newMetrics(j)
	return j
}

// Table is this replica's copy of every counter. Whoever changes it must keep Config.Admitting from being taken meanwhile.
func (j *Journal) Table() *counters.Table { return j.counts.Load().table }

// UnwrittenFor is the time since everything that this replica had admitted was last in etcd.
func (j *Journal) UnwrittenFor() time.Duration { return time.Since(*j.flushed.Load()) }

// Run writes what is admitted and frees expired counters, until ctx ends. Call it once the mirror has loaded.
func (j *Journal) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() { j.keepSweeping(ctx) })
	tasks.Go(func() { wait.Every(ctx, thresholdsEvery, j.reportThresholds) })
	tasks.Go(func() { j.watchClock(ctx) })
	tasks.Go(func() {
		// If etcd does not answer, the journal's own writes say so.
		wait.Every(ctx, measureEvery, func() { _ = j.archive.Measure(ctx) })
	})
	failures := logging.NewFailureLog(j.config.Log, "cannot write the journal; counting goes on in memory")
	wait.Every(ctx, flushEvery, func() {
		yield := j.config.Space().NearQuota()
		err := j.flush(ctx, yield, false)
		if ctx.Err() == nil {
			j.failing.Store(err != nil && !yield)
			failures.Report(err)
		}
	})
}

func (j *Journal) keepSweeping(ctx context.Context) {
	for ctx.Err() == nil {
		began := time.Now()
		j.sweep()
		wait.Sleep(ctx, min(max(minSweepPause, sweepPauseFactor*time.Since(began)), maxSweepPause))
	}
}

func (j *Journal) sweep() {
	near := j.Table().Sweep(j.config.Now().Unix(), j.config.Owns)
	j.metrics.nearLimit.Set(float64(near))
}

func (j *Journal) reportThresholds() {
	for _, threshold := range j.Table().DrainThresholds(nil) {
		if j.config.OnThreshold != nil {
			j.config.OnThreshold(threshold)
		}
	}
}
