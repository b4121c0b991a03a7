package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	clientv3 "go.etcd.io/etcd/client/v3"

	historyv1 "example.com/rlsd/gen/rlsd/history/v1"
	"example.com/rlsd/internal/etcd/etcdspace"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/internal/gauge"
	"example.com/rlsd/internal/quota"
)

// readTimeout is for one read of a few megabytes at most.
const readTimeout = 5 * time.Second

// ErrUnreachable marks a read that etcd did not answer.
var ErrUnreachable = errors.New("past days are in etcd, which did not answer")

// Config is what an Archive needs.
type Config struct {
	Etcd    *clientv3.Client
	Space   func() etcdspace.Space
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Archive is the closed days, and the terms of ended billing months, in etcd.
type Archive struct {
	config           Config
	bytes, projected prometheus.Gauge
}

// NewArchive returns the archive in the given etcd.
func NewArchive(config Config) *Archive {
	a, factory := &Archive{config: config}, promauto.With(config.Metrics)
	a.bytes = factory.NewGauge(prometheus.GaugeOpts{Name: "rlsd_history_bytes", Help: "Size of the closed days of usage history."})
	a.projected = factory.NewGauge(prometheus.GaugeOpts{
		Name: "rlsd_history_projected_bytes", Help: "Size that 400 days of usage history will have, if they are like the last week's.",
	})
	gauge.Number(config.Metrics, "rlsd_history_budget_bytes", "A quarter of etcd's quota. Past it the oldest days of usage history are deleted.", a.budget)
	return a
}

func (a *Archive) budget() int64 { return a.config.Space().Quota / 4 }

// part is a stored historyv1.Part.
type part struct {
	key    string
	day    Day
	chunks string // the prefix of their keys
	bytes  int64
	closes int64
	months quota.Period
	// unregistered and annualFrom are set in some parts of terms.
	unregistered *historyv1.Terms
	annualFrom   int64
}

// dayParts lists the parts of the days from first to last, oldest first.
func (a *Archive) dayParts(ctx context.Context, first, last Day) ([]part, error) {
	return a.parts(ctx, layout.HistoryDays, layout.HistoryChunks, first, last)
}

// parts lists those under a prefix. What follows the prefix in a key starts with the part's date.
func (a *Archive) parts(ctx context.Context, prefix, chunksRoot string, first, last Day) ([]part, error) {
	if first > last {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	response, err := a.config.Etcd.Get(ctx, prefix+first.String(), clientv3.WithRange(prefix+(last+1).String()))
	if err != nil {
		return nil, unreachable(err)
	}
	parts := make([]part, len(response.Kvs))
	for i, kv := range response.Kvs {
		var stored historyv1.Part
		if err := record.Decode(kv.Value, &stored); err != nil {
			return nil, unreadable(kv.Key, err)
		}
		date, _, _ := strings.Cut(string(kv.Key[len(prefix):]), "/")
		midnight, err := time.Parse(time.DateOnly, date)
		if err != nil || stored.Chunks == "" {
			return nil, unreadable(kv.Key, record.ErrDamaged)
		}
		day := DayOf(midnight.Unix())
		parts[i] = part{
			key: string(kv.Key), day: day, chunks: chunksRoot + stored.Chunks, bytes: stored.Bytes, unregistered: stored.Unregistered, annualFrom: stored.AnnualFrom,
			closes: cmp.Or(stored.Closes, (day + 1).second()), months: cmp.Or(periodOf(stored.Months), quota.Month.Period(day.second())),
		}
	}
	return parts, nil
}

// bound reads a stored historyv1.Bound. Its revision is 0 if there is none.
func (a *Archive) bound(ctx context.Context, key string) (second, revision int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	response, err := a.config.Etcd.Get(ctx, key)
	if err != nil {
		return 0, 0, unreachable(err)
	}
	for _, kv := range response.Kvs {
		var stored historyv1.Bound
		if err := record.Decode(kv.Value, &stored); err != nil {
			return 0, kv.ModRevision, unreadable(kv.Key, err)
		}
		second, revision = stored.Second, kv.ModRevision
	}
	return second, revision, nil
}

func putBound(key string, second int64) clientv3.Op {
	value, _ := record.Encode(&historyv1.Bound{Second: second}) // A number always encodes.
	return clientv3.OpPut(key, string(value))
}

func unreachable(err error) error { return fmt.Errorf("%w: %w", ErrUnreachable, err) }

// unreadable fails a read, since history with a silent gap would be billed as if it were whole.
func unreadable(key []byte, err error) error {
	return fmt.Errorf("usage history at the etcd key %q: %w; restore a backup, or delete that key to go on without its rows", key, err)
}
