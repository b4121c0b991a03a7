// Package store keeps the model in etcd. Every replica mirrors it in memory, so
// that decisions never wait for etcd, and every write is one transaction with
// its audit entries. Other packages keep their own records here as a Kind.
package store

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/mirror"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/audit"
)

// Config is what a Store needs. Only Etcd is required.
type Config struct {
	Etcd    *clientv3.Client
	Log     *slog.Logger
	Metrics prometheus.Registerer
	Now     func() time.Time
	// Horizon is a time that has passed by every clock. Nothing that ended after it is discarded. It defaults to Now.
	Horizon func() time.Time
	// Shadow turns shadow mode on for this replica, whatever is stored.
	Shadow bool
	// CheckWrite may refuse any write but a dry run. urgent is Intent.Urgent.
	CheckWrite func(ctx context.Context, urgent bool) error
	// BeforeEdit is called before a change is committed, and may refuse it. An urgent
	// change does not wait for it, and so must leave every plan and limit as it is.
	BeforeEdit func(context.Context) error
}

// Store is safe for concurrent use, and any number may share one etcd.
type Store struct {
	etcd       *clientv3.Client
	log        *slog.Logger
	now        func() time.Time
	horizon    func() time.Time
	checkWrite func(ctx context.Context, urgent bool) error
	beforeEdit func(context.Context) error
	mirror     *mirror.Mirror
	copy       *mirrored
	ready      chan struct{}
	// writing lets one writer of this replica run at a time. Without it, concurrent writers
	// would keep failing each other's transactions. It is a channel so that a wait can time out.
	writing chan struct{}
}

// New returns a store that is empty until Run has loaded it.
func New(config Config) *Store {
	s := &Store{
		etcd: config.Etcd, log: cmp.Or(config.Log, slog.Default()), now: config.Now, horizon: config.Horizon, checkWrite: config.CheckWrite,
		beforeEdit: config.BeforeEdit, ready: make(chan struct{}), writing: make(chan struct{}, 1),
	}
	if s.now == nil {
		s.now = time.Now
	}
	if s.horizon == nil {
		s.horizon = s.now
	}
	s.copy = newMirrored(s.log, config.Shadow)
	s.mirror = mirror.New(s.etcd, layout.Tiers, s.copy, s.log)
	if config.Metrics != nil {
		s.registerMetrics(config.Metrics)
	}
	return s
}

// Run mirrors etcd, writes the first plans and removes ended day passes, through
// any outage, until ctx ends. Its only error is record.ErrTooNew at the start.
func (s *Store) Run(ctx context.Context) error {
	var upkeep sync.WaitGroup
	defer upkeep.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	upkeep.Go(func() { s.runUpkeep(ctx) })
	return s.mirror.Run(ctx)
}

// Ready is closed once the plans exist and everything is in memory.
func (s *Store) Ready() <-chan struct{} { return s.ready }

// State is the latest state that this replica has seen.
func (s *Store) State() *State { return s.copy.published.Load() }

// Changed is closed at the next change. Take it before reading State.
func (s *Store) Changed() <-chan struct{} { return *s.copy.changed.Load() }

// Now is the store's clock.
func (s *Store) Now() time.Time { return s.now() }

// Mirror tells how well the store is in touch with etcd.
func (s *Store) Mirror() *mirror.Mirror { return s.mirror }

// Trail reads and prunes the audit entries that Write leaves.
func (s *Store) Trail() *audit.Trail { return audit.NewTrail(s.etcd, s.log) }

// Settings returns the same pointer until the settings change.
func (s *Store) Settings() *tiers.Settings { return s.State().Settings }

// Accounts is how many accounts are registered.
func (s *Store) Accounts() int { return s.State().AccountCount() }

// Damaged lists the etcd keys whose records cannot be read.
func (s *Store) Damaged() []string { return s.State().Damaged() }
