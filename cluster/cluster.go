// Package cluster sends each charge to its counter's owner, so that the replicas keep one count.
//
// Only a counter's owner admits for it; the other replicas forward to it. Owners
// write what they admit to a journal in etcd that every replica follows, so each
// holds a slightly stale copy of every counter. No request waits for etcd, and a
// single replica is a cluster of one. This package drives the three below it:
// ownership decides who owns what, peer links the replicas, and journal keeps
// the counts. See docs/design.md.
package cluster

import (
	"cmp"
	"container/list"
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"example.com/rlsd/cluster/journal"
	"example.com/rlsd/cluster/ownership"
	"example.com/rlsd/cluster/peer"
	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	"example.com/rlsd/internal/clock"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/etcdspace"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/mirror"
)

// DefaultPeerTimeout keeps the longest wait for a silent owner under 500 ms.
const DefaultPeerTimeout = 400 * time.Millisecond

// Config describes one replica.
type Config struct {
	Etcd *clientv3.Client
	// Exclusive says that no other process can reach this etcd, so any member
	// found there is left over from an earlier run.
	Exclusive bool
	// Space says how full etcd is. Nil takes it for empty.
	Space func() etcdspace.Space

	// Address is where peers reach the server that Register was given.
	Address     string
	DialOptions []grpc.DialOption
	// PeerTimeout is the silence after which a peer is passed over. 0 means the default.
	PeerTimeout time.Duration

	// OnThreshold, if set, hears of each threshold that an account reaches. It must not block.
	OnThreshold func(counters.Threshold)
	// Counters configures the table: its memory, its clock and how it finds an account.
	Counters counters.Config
	Version  string
	Now      func() time.Time
	Log      *slog.Logger
	Metrics  prometheus.Registerer
}

// Cluster is this replica's part in the shared count.
type Cluster struct {
	config  Config
	log     *slog.Logger
	metrics *metrics
	self    *journalv1.Member
	started time.Time
	mirror  *mirror.Mirror
	journal *journal.Journal
	service *peer.Server
	ready   chan struct{}
	// verdictWait is how long a handover waits for the verdicts on undecided charges.
	verdictWait time.Duration

	// admitting is held for reading from checking the view to charging the
	// table, and for writing to replace either. So a flush that follows a change
	// of view has everything that was admitted under the old one.
	admitting sync.RWMutex
	view      atomic.Pointer[view]

	awakeUntil atomic.Int64 // as ownership.Machine.AwakeUntil, in uptime
	clockError atomic.Int64 // as ownership.ClockCheck.Correction
	trust      copyTrust
	waitlist   waitlist
	undecided  atomic.Int64 // groups that have been charged here, and await their verdict
	overdue    atomic.Int64 // calls that go on after their deadline
	rounds     sync.Pool
	secret     atomic.Pointer[secret]
	unlisted   chan struct{} // says that the member key must be written again
	answerers  sync.Map      // an Answerer for each topic
	adopting   sync.Mutex    // held while a peer's records go into the journal

	// running ends with Run, and so do the links and the machine's tasks.
	running     context.Context
	stopRunning func()
	tasks       sync.WaitGroup

	mu         sync.Mutex // guards the rest
	machine    *ownership.Machine
	members    map[string]*journalv1.Member // what etcd says, by address
	remotes    map[string]*remote           // the machine's peers, by run
	stopDuties func()
}

// New returns a replica that has yet to Run.
func New(config Config) *Cluster {
	config.PeerTimeout = cmp.Or(config.PeerTimeout, DefaultPeerTimeout)
	if config.Space == nil {
		config.Space = func() etcdspace.Space { return etcdspace.Space{Quota: etcdspace.DefaultQuota} }
	}
	if config.Counters.Clock == nil {
		config.Counters.Clock = clock.Trusting(config.Now)
	}
	hostname, _ := os.Hostname() // if it is unknown, a restart after a crash waits for the old lease to end
	c := &Cluster{
		config: config, log: config.Log, started: time.Now(), verdictWait: min(config.PeerTimeout/2, longestVerdictWait),
		self: &journalv1.Member{
			Run: rand.Text(), Hostname: hostname, Version: config.Version, StartedUnix: time.Now().Unix(), Protocol: peer.Protocol,
		},
		ready: make(chan struct{}), unlisted: make(chan struct{}, 1),
		members: map[string]*journalv1.Member{}, remotes: map[string]*remote{}, stopDuties: func() {},
	}
	c.running, c.stopRunning = context.WithCancel(context.Background())
	c.waitlist.lines = map[string]*list.List{}
	c.rounds.New = func() any { return &round{c: c} }
	c.machine = ownership.New(c.member(), config.PeerTimeout)
	c.service = peer.NewServer(c.identity(), forPeers{c})
	c.secret.Store(&secret{})
	c.mirror = mirror.New(config.Etcd, layout.Cluster, tail{c}, config.Log)
	c.journal = journal.New(journal.Config{
		Etcd: config.Etcd, Mirror: c.mirror, Run: c.self.Run, Admitting: &c.admitting,
		Owns: c.Owns, Counters: config.Counters, OnThreshold: config.OnThreshold, Space: config.Space,
		Now: config.Now, Log: config.Log, Metrics: config.Metrics,
	})
	c.view.Store(&view{View: c.machine.View(), changed: make(chan struct{})})
	c.metrics = newMetrics(c)
	return c
}

// Ready is closed once the replica has caught up with the journal and joined.
func (c *Cluster) Ready() <-chan struct{} { return c.ready }

// Run takes part in the cluster until ctx ends, through any outage of etcd. Call
// Leave first to hand over. Its only error is stored data of a newer format.
func (c *Cluster) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer c.shutDown()
	defer cancel()
	if c.config.Exclusive {
		c.dropEarlierRuns(ctx)
	}

	// Leave stops the duties. The other tasks go on until ctx ends, since a replica that has left still forwards calls.
	var duties sync.WaitGroup
	dutyCtx, cancelDuties := context.WithCancel(ctx)
	for _, duty := range []func(context.Context){c.keepMembership, c.foldJournal} {
		duties.Go(func() { c.onceLoaded(dutyCtx, duty) })
	}
	c.mu.Lock()
	c.stopDuties = func() { cancelDuties(); duties.Wait() }
	c.mu.Unlock()
	c.tasks.Go(duties.Wait)
	for _, task := range []func(context.Context){c.journal.Run, c.keepTicking} {
		c.tasks.Go(func() { c.onceLoaded(ctx, task) })
	}
	return c.mirror.Run(ctx)
}

func (c *Cluster) onceLoaded(ctx context.Context, task func(context.Context)) {
	select {
	case <-c.mirror.Loaded():
		task(ctx)
	case <-ctx.Done():
	}
}

func (c *Cluster) shutDown() {
	c.mu.Lock()
	c.stopRunning()
	c.publish(ownership.NewView(ownership.Left, c.member(), nil))
	c.mu.Unlock()
	c.service.Close()
	c.tasks.Wait()
}

// Owns reports whether this replica is the owner of a counter's key, or of any other text.
func (c *Cluster) Owns(key string) bool { return c.view.Load().Owns(counters.OwnerKey(key)) }

// Now is this replica's wall clock, or the other replicas' if a majority of them show it to be wrong.
// A replica that owns nothing still reads each call's limits and checks its key, and needs the right time for that.
// After the wall clock has stepped far back it is the steady time, by which the counters then go too.
func (c *Cluster) Now() time.Time {
	now := c.config.Now()
	if wrongBy := c.clockError.Load(); wrongBy != 0 {
		return now.Add(-time.Duration(wrongBy))
	}
	return c.config.Counters.Clock.Present(now)
}

// uptime cannot be set, and follows the real time even in a test that moves Config.Now.
func (c *Cluster) uptime() time.Duration { return time.Since(c.started) }
