// Package webhooks tells webhooks that an account nears a limit, or that a contract
// or a trial is about to end.
//
// Any replica that notices an event puts it in each webhook's outbox in etcd. An
// event's id follows from its facts, so noticing it twice adds nothing. One
// replica at a time delivers, and removes an event only once the
// receiver has taken it. Each webhook has goroutines and an outbox of its own, so
// a bad receiver delays nobody else.
package webhooks

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/logging"
	"example.com/rlsd/internal/wait"
	"example.com/rlsd/tiers/store"
)

const (
	pollEvery  = 500 * time.Millisecond
	sweepEvery = time.Hour
)

// Config is what a Notifier needs.
type Config struct {
	Etcd  clientv3.KV
	Store *store.Store
	// Leads reports whether this replica is the one that delivers.
	Leads func() bool
	// CheckWrite refuses an addition to the outbox, as when etcd is nearly full.
	CheckWrite func(context.Context) error
	Now        func() time.Time
	// Horizon is a time that has surely passed. An event is given up or forgotten only if it was due
	// for that by then, so a clock that is ahead loses none.
	Horizon func() time.Time
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Notifier is this replica's part in notifying the webhooks.
type Notifier struct {
	config  Config
	client  *http.Client
	metrics *metrics
	shares  atomic.Pointer[[]int]

	mu sync.Mutex
	// workers follows the stored webhooks as of revision.
	workers  map[string]*worker
	revision int64
}

// New returns a notifier that takes events at once, and acts on them when it runs.
func New(config Config) *Notifier {
	n := &Notifier{config: config, client: newHTTPClient(), metrics: newMetrics(config.Metrics), workers: map[string]*worker{}}
	n.shares.Store(sharesOf(nil))
	return n
}

// Shares lists the percentages of a limit at which some webhook may want an event, lowest
// first. It is cheap enough to call for every decision.
func (n *Notifier) Shares() []int { return *n.shares.Load() }

// sharesOf always has the usual shares. Otherwise the first webhook would be told at once
// of every account that had reached them earlier in the month.
func sharesOf(workers map[string]*worker) *[]int {
	percents := Options{}.At()
	for _, w := range workers {
		percents = append(percents, w.webhook.At()...)
	}
	var shares []int
	for _, percent := range percents {
		shares = append(shares, int(percent))
	}
	slices.Sort(shares)
	return new(slices.Compact(shares))
}

// Publish hands an event to every webhook that takes it. It never waits.
func (n *Notifier) Publish(event Event) {
	for _, w := range n.currentWorkers() {
		if w.webhook.takes(event) {
			w.offer(event)
		}
	}
}

// Run works for the stored webhooks until ctx ends.
func (n *Notifier) Run(ctx context.Context) error {
	defer n.client.CloseIdleConnections()
	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() { n.sweepHourly(ctx) })

	running := map[*worker]context.CancelFunc{}
	for {
		changed := n.config.Store.Changed()
		current := n.currentWorkers()
		for w, stop := range running {
			if current[w.webhook.ID] != w {
				stop()
				delete(running, w)
			}
		}
		for _, w := range current {
			if running[w] == nil {
				workerCtx, stop := context.WithCancel(ctx)
				running[w] = stop
				tasks.Go(func() { w.run(workerCtx) })
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

// currentWorkers has a worker for each stored webhook, by id. The map is never changed.
func (n *Notifier) currentWorkers() map[string]*worker {
	n.mu.Lock()
	defer n.mu.Unlock()
	state := n.config.Store.State()
	if revision := stored.Revision(state); revision != n.revision {
		workers := map[string]*worker{}
		for record := range stored.All(state) {
			workers[record.Name] = n.workers[record.Name]
			if workers[record.Name] == nil {
				workers[record.Name] = n.newWorker(webhookOf(record))
			}
		}
		n.workers, n.revision = workers, revision
		n.shares.Store(sharesOf(workers))
	}
	return n.workers
}

func (n *Notifier) sweepHourly(ctx context.Context) {
	failures := logging.NewFailureLog(n.config.Log, "cannot remove what deleted webhooks and past events left in etcd")
	for wait.Sleep(ctx, sweepEvery) {
		if n.config.Leads() {
			failures.Report(n.sweep(ctx))
		}
	}
}
