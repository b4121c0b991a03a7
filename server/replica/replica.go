// Package replica runs one whole rlsd from a Config: it wires the parts together,
// and starts and stops them in order. Several replicas can run in one process.
package replica

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"example.com/rlsd/cluster"
	"example.com/rlsd/cluster/history"
	"example.com/rlsd/internal/clock"
	"example.com/rlsd/internal/denials"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/etcdspace"
	"example.com/rlsd/internal/etcd/fence"
	"example.com/rlsd/server"
	"example.com/rlsd/server/limiter"
	"example.com/rlsd/server/webhooks"
	"example.com/rlsd/tiers/rules"
	"example.com/rlsd/tiers/rules/source"
	"example.com/rlsd/tiers/store"
)

// Replica is the parts of one running rlsd.
type Replica struct {
	config  Config
	log     *slog.Logger
	metrics *prometheus.Registry
	clock   *clock.Steady

	etcd        *clientv3.Client
	etcdMembers *etcdclient.Members
	fence       *fence.Fence
	space       *etcdspace.Monitor
	tiers       *store.Store
	rules       *rules.Registry
	cluster     *cluster.Cluster
	terms       *history.Recorder
	webhooks    *webhooks.Notifier
	limiter     *limiter.Limiter
	denials     *denials.Log
	server      *server.Server
	grpc        *server.GRPC
	http        *http.Server
	admin       *http.Server

	tasks   []func(context.Context) error
	closers []func()

	storedRules *source.Etcd
	// loaded is closed once the plans, the accounts and the rules are in memory.
	loaded chan struct{}

	ready, stopped chan struct{}
	err            error
}

// Start runs a replica until ctx ends, when it hands its accounts over and stops.
// It does not wait for an outside etcd: the replica starts, not ready, and retries.
func Start(ctx context.Context, config Config) (*Replica, error) {
	if config.Now == nil {
		config.Now = time.Now
	}
	if config.Uptime == nil {
		config.Uptime = clock.Uptime(config.Now)
	}
	r := &Replica{
		config: config, log: config.Log, clock: clock.New(config.Now, config.Uptime), denials: denials.NewLog(),
		ready: make(chan struct{}), stopped: make(chan struct{}),
	}
	r.closeAtEnd(func() { config.Listener.Close(); config.AdminListener.Close() })
	if err := r.wire(ctx); err != nil {
		r.close()
		return nil, err
	}
	go func() {
		defer close(r.stopped)
		defer r.close()
		r.err = r.serve(ctx)
	}()
	return r, nil
}

// Ready is closed once the replica has loaded its data and decides calls.
func (r *Replica) Ready() <-chan struct{} { return r.ready }

// Stopped is closed once every part has stopped.
func (r *Replica) Stopped() <-chan struct{} { return r.stopped }

// Wait waits until the replica has stopped, and returns the failure if there was one.
func (r *Replica) Wait() error {
	<-r.stopped
	return r.err
}

// isReady reports whether Ready is closed. It stays so while the replica stops.
func (r *Replica) isReady() bool {
	select {
	case <-r.ready:
		return true
	default:
		return false
	}
}

func (r *Replica) serve(ctx context.Context) (err error) {
	// The tasks outlive ctx, since they have to work while the replica hands over.
	running, stopTasks := context.WithCancel(context.WithoutCancel(ctx))
	tasks, running := errgroup.WithContext(running)
	for _, task := range r.tasks {
		tasks.Go(func() error { return task(running) })
	}
	r.log.Info("starting", "version", r.config.Version, "listen", r.config.Listener.Addr().String(),
		"admin", r.config.AdminListener.Addr().String(), "advertise", r.config.Advertise)

	select {
	case <-r.cluster.Ready():
		r.server.Start()
		close(r.ready)
		r.log.Info("ready", "accounts", r.tiers.Accounts())
	case <-ctx.Done():
	case <-running.Done():
	}
	select {
	case <-ctx.Done():
		err = r.leave(running)
	case <-running.Done():
	}
	r.grpc.Stop()
	r.http.Close()
	r.admin.Close()
	stopTasks()
	return errors.Join(tasks.Wait(), err)
}

func (r *Replica) close() {
	for _, closer := range slices.Backward(r.closers) {
		closer()
	}
}
