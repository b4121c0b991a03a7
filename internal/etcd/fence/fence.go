// Package fence makes sure that etcd holds the data that a replica thinks it does.
//
// One marker key names the data and its format. A replica opens the data by
// reading or creating the marker, and from then on each of its writes, and each
// listing, is conditional on it. If etcd comes back empty, or a restore is under
// way, the condition fails. To the rest of the replica that looks like an outage
// of etcd, so it keeps its last copy and goes on answering.
//
// Data in an older format is converted before it is opened; see package migrate.
package fence

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	clientv3 "go.etcd.io/etcd/client/v3"

	storagev1 "example.com/rlsd/gen/rlsd/storage/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/migrate"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/internal/gauge"
	"example.com/rlsd/internal/logging"
	"example.com/rlsd/internal/wait"
)

const checkEvery = 500 * time.Millisecond

// The reasons for which a replica cannot use etcd although etcd answers.
var (
	ErrLost = errors.New("etcd has lost rlsd's data, and the running replicas hold the only copy; keep them running, " +
		"run 'rlsd backup FILE --partial' against one, and then 'rlsd restore FILE'")
	ErrRestoring = errors.New("a restore has begun and has not finished, and no replica can start until one has; " +
		"if it was interrupted, run 'rlsd restore FILE --replace' again")
	ErrOldReplica = migrate.ErrOldReplica
	ErrConverting = errors.New("the stored data is being converted to this release's format")

	errNotOpen  = errors.New("it has not opened its data in etcd yet; its log says if it cannot")
	errReplaced = errors.New("etcd no longer holds the data that this replica loaded")
)

// Config is what a Fence needs.
type Config struct {
	// Etcd is not fenced.
	Etcd *clientv3.Client
	// Exclusive says that no other process can reach this etcd.
	Exclusive bool
	// CheckNew may refuse to begin new data here. etcdclient.ErrNested stops the start.
	CheckNew func(context.Context) error
	Now      func() time.Time
	Log      *slog.Logger
	Metrics  prometheus.Registerer
}

// Fence follows the marker, and lets this replica write only while etcd holds the data that the
// replica loaded.
type Fence struct {
	config Config
	opened chan struct{}
	state  atomic.Pointer[state]

	checking sync.Mutex // guards the rest
	// emptySince is when a starting replica first found etcd empty.
	emptySince time.Time
	// notice tells starting replicas that this one holds data that etcd has lost.
	notice    etcdclient.LeasedKey
	lostSince time.Time
	// sawAccountsOrRules is set once etcd was seen to hold some. Counting them is slow, so it is not repeated.
	sawAccountsOrRules bool
}

// state is never changed once it is published.
type state struct {
	// marker is the one under which this replica last loaded, or nil until it has opened the data.
	marker *marker
	// refusal is why the replica may not write now.
	refusal error
}

// New returns a fence that refuses every write until Run has opened it.
func New(config Config) *Fence {
	f := &Fence{config: config, opened: make(chan struct{})}
	f.state.Store(&state{refusal: errNotOpen})
	gauge.Flag(config.Metrics, "rlsd_etcd_data_lost", "1 while etcd has lost its data, and running replicas hold the only copy.",
		func() bool { return errors.Is(f.Refusal(), ErrLost) })
	gauge.Flag(config.Metrics, "rlsd_restore_unfinished", "1 from the beginning of a restore to its end.",
		func() bool { return errors.Is(f.Refusal(), ErrRestoring) })
	return f
}

// Client returns the fenced client, for all other parts of the replica.
func (f *Fence) Client() *clientv3.Client {
	return etcdclient.WithKV(f.config.Etcd, etcdclient.ConditionalKV{KV: f.config.Etcd.KV, Failed: errReplaced, Condition: func() (clientv3.Cmp, error) {
		state := f.state.Load()
		if state.refusal != nil {
			return clientv3.Cmp{}, state.refusal
		}
		return state.marker.unchanged(), nil
	}})
}

// Opened is closed once the replica may load the data.
func (f *Fence) Opened() <-chan struct{} { return f.opened }

// Refusal says why the replica may not write now, or is nil. An etcd that does not answer leaves it as it was.
func (f *Fence) Refusal() error { return f.state.Load().refusal }

// ID names the data that this replica holds in memory.
func (f *Fence) ID() string {
	if marker := f.state.Load().marker; marker != nil {
		return marker.GetId()
	}
	return ""
}

// Run opens the data and follows the marker until ctx ends. It fails only where waiting cannot help.
func (f *Fence) Run(ctx context.Context) error {
	failures := logging.NewFailureLog(f.config.Log, "cannot use the data in etcd")
	for {
		err := f.check(ctx)
		opened := f.state.Load().marker != nil
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, errGaveWay), !opened && (errors.Is(err, record.ErrTooNew) || errors.Is(err, etcdclient.ErrNested)):
			return err
		case opened:
			failures.Report(f.Refusal()) // The mirrors report an etcd that does not answer.
		case !errors.Is(err, errNotOpen):
			failures.Report(err)
		}
		wait.Sleep(ctx, wait.NextBeat(checkEvery))
	}
}

// check compares etcd's marker with this replica's, once, and publishes the outcome.
func (f *Fence) check(ctx context.Context) error {
	f.checking.Lock()
	defer f.checking.Unlock()
	mine := f.state.Load().marker
	found, err := f.read(ctx)
	switch {
	case errors.Is(err, record.ErrTooNew):
		return f.refuse(err)
	case err != nil:
		f.emptySince = time.Time{}
		return err
	case found.marker.GetOrigin() == storagev1.Origin_ORIGIN_RESTORING:
		return f.refuse(ErrRestoring)
	case mine == nil:
		return f.open(ctx, found)
	case found.marker.GetId() != mine.GetId() && found.marker.GetOrigin() != storagev1.Origin_ORIGIN_RESTORED:
		return errors.Join(f.refuse(ErrLost), f.postNotice(ctx, found))
	}
	if giveWay, err := f.mustGiveWay(ctx, found); err != nil {
		return err
	} else if giveWay {
		return errGaveWay
	}
	return f.use(ctx, found)
}

func (f *Fence) refuse(refusal error) error {
	f.state.Store(&state{marker: f.state.Load().marker, refusal: refusal})
	return refusal
}

func (f *Fence) adopt(marker *marker) {
	if before := f.state.Swap(&state{marker: marker}); before.marker == nil {
		close(f.opened)
	}
	f.withdrawNotice()
	f.lostSince = time.Time{}
}
