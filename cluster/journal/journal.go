// Package journal keeps usage in etcd, and a copy of it in every replica's table.
//
// Each replica writes what it has admitted as numbered records of deltas, and
// applies everyone else's. One replica folds old records into a snapshot.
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

	"example.com/rlsd/internal/etcdspace"
	"example.com/rlsd/internal/logging"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/internal/mirror"
)

const (
	flushEvery  = 100 * time.Millisecond
	sweepEvery  = 15 * time.Second
	etcdTimeout = 2 * time.Second
)

// Config is what a Journal needs.
type Config struct {
	Etcd *clientv3.Client
	// Mirror follows Prefix, and passes what it reads to Load and Apply.
	Mirror *mirror.Mirror
	// Writer names this run of this replica.
	Writer string
	// Admitting keeps all decisions out while it is held, so that the table can be replaced.
	Admitting sync.Locker
	// Owns reports whether this replica admits for a counter.
	Owns func(key string) bool
	// Room bounds the memory of the counters.
	Room    meter.Room
	Space   func() etcdspace.Space
	Now     func() time.Time
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Record is one numbered batch of a writer's deltas.
type Record struct {
	Writer   string
	Sequence uint64
	Value    []byte
}

func (r Record) key() string { return journalKey(r.Writer, r.Sequence) }

// Journal holds this replica's table, and writes its deltas to etcd, each exactly once.
type Journal struct {
	config  Config
	metrics *metrics
	table   atomic.Pointer[meter.Table]
	loaded  atomic.Bool
	stored  storedSizes
	folds   folds

	pace    *rate.Limiter
	failing atomic.Bool
	flushed atomic.Pointer[time.Time] // when the last flush that succeeded began
	turn    *semaphore.Weighted       // held while writing records, or listing them

	mu       sync.Mutex // guards the rest, and is never held during a call to etcd
	sequence uint64     // the number of this writer's last sealed record
	// sealed are the next records to write. A write that failed may have been
	// applied, so they are resent unchanged.
	sealed []Record
	// backlog merges what is admitted meanwhile: at most 62 deltas an account.
	backlog *meter.Table
	swept   time.Time
	drained []meter.Delta
	encoder encoder
	adopted map[string]bool   // the keys of records that are in the table, and have yet to come from etcd
	tailed  map[string]string // for each writer, the key of its last record that came from etcd
}

// New returns a journal with an empty table.
func New(config Config) *Journal {
	j := &Journal{
		config: config, folds: folds{succeeded: config.Now()},
		// The rate and the burst add up to at most 20 writes in any second.
		pace: rate.NewLimiter(15, 5), turn: semaphore.NewWeighted(1),
		adopted: map[string]bool{}, tailed: map[string]string{},
	}
	j.table.Store(meter.NewTable(j.config.Room))
	j.flushed.Store(new(time.Now()))
	j.metrics = newMetrics(j)
	return j
}

// Table is this replica's copy of every counter. Whoever changes it must keep Config.Admitting from being taken meanwhile.
func (j *Journal) Table() *meter.Table { return j.table.Load() }

// Run writes what is admitted and frees expired counters, until ctx ends. Call it once the mirror has loaded.
func (j *Journal) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() {
		every(ctx, sweepEvery, func() { j.metrics.nearLimit.Set(float64(j.Table().Sweep(j.config.Now().Unix(), j.config.Owns))) })
	})
	problem := logging.NewProblem(j.config.Log, "cannot write the journal; counting goes on in memory")
	every(ctx, flushEvery, func() {
		yield := j.config.Space().NearQuota()
		if err := j.flush(ctx, yield); ctx.Err() == nil {
			j.failing.Store(err != nil && !yield)
			problem.Report(err)
		}
	})
}

// every runs a task, and again after each pause, until ctx ends.
func every(ctx context.Context, pause time.Duration, task func()) {
	for ctx.Err() == nil {
		task()
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}
