// Package tiers holds plans, subscriptions, contracts, keys and admin tokens in
// etcd, and answers from memory which limits apply to an account at a time.
//
// The Store's management methods take and give the admin API's messages, so
// that each rule is written once, here, for every front end.
package tiers

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/meter"
	"example.com/rlsd/internal/mirror"
)

// Config is what a Store needs. Only Etcd is required.
type Config struct {
	Etcd    *clientv3.Client
	Log     *slog.Logger
	Metrics prometheus.Registerer
	Now     func() time.Time
	// Shadow turns shadow mode on for this replica, whatever is stored.
	Shadow bool
}

// Store is safe for concurrent use, and any number may share one etcd.
type Store struct {
	etcd   *clientv3.Client
	log    *slog.Logger
	now    func() time.Time
	mirror *mirror.Mirror
	copy   *mirrored
	ready  chan struct{}
	// writing is a lock with a queue and a deadline. It keeps this replica's
	// writers from spending their attempts on each other.
	writing chan struct{}
}

// New returns a store that is empty until Run has loaded it.
func New(config Config) *Store {
	s := &Store{
		etcd: config.Etcd, log: cmp.Or(config.Log, slog.Default()), now: config.Now,
		ready: make(chan struct{}), writing: make(chan struct{}, 1),
	}
	if s.now == nil {
		s.now = time.Now
	}
	s.copy = &mirrored{log: s.log, replicaShadow: config.Shadow}
	s.copy.published.Store(emptySnapshot())
	s.mirror = mirror.New(s.etcd, mirroredPrefix, s.copy, s.log)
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
	upkeep.Go(func() { s.keepUp(ctx) })
	return s.mirror.Run(ctx)
}

// Ready is closed once the plans exist and everything is in memory.
func (s *Store) Ready() <-chan struct{} { return s.ready }

// Grant is what a decision needs to know about an account.
type Grant struct {
	Limits meter.Limits
	// Plan is "enterprise" under a contract.
	Plan       string
	Registered bool
	// Shadow is set for this account, this replica or the whole service.
	Shadow bool
}

// Limits says what applies to an account, registered or not. It neither
// allocates nor keeps account.
func (s *Store) Limits(account string, now time.Time) Grant {
	found, catalog := s.state().lookup.account(account)
	chosen := found.timeline().choose(catalog, now.Unix())
	return Grant{Limits: chosen.limits, Plan: chosen.plan, Registered: found != "", Shadow: catalog.shadowsAll() || found.shadow()}
}

// Authenticate finds the account of an API key that is in force. It does not allocate.
func (s *Store) Authenticate(key string, now time.Time) (account string, ok bool) {
	if len(key) > maxSecretBytes {
		return "", false
	}
	hash := hashSecret(key)
	owner, end := s.state().lookup.key(string(hash[:]))
	if owner == "" || now.Unix() >= end {
		return "", false
	}
	return owner.id(), true
}

// Accounts is how many accounts are registered.
func (s *Store) Accounts() int { return s.state().accounts.count }

// Damaged lists the etcd keys whose records cannot be read.
func (s *Store) Damaged() []string { return s.state().damagedKeys() }

func (s *Store) state() *snapshot { return s.copy.published.Load() }
