package history

import (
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

// Archive is the closed days in etcd.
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
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "rlsd_history_budget_bytes", Help: "A quarter of etcd's quota. Past it the oldest days of usage history are deleted.",
	}, func() float64 { return float64(a.budget()) })
	return a
}

func (a *Archive) budget() int64 { return a.config.Space().Quota / 4 }

// part is the rows that one snapshot wrote for a day.
type part struct {
	day    Day
	key    string
	chunks string // the prefix of their keys
	bytes  int64
}

// parts lists the parts of the days from first to last, oldest first.
func (a *Archive) parts(ctx context.Context, first, last Day) ([]part, error) {
	if first > last {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	response, err := a.config.Etcd.Get(ctx, layout.HistoryDays+first.String(), clientv3.WithRange(layout.HistoryDays+(last+1).String()))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	parts := make([]part, len(response.Kvs))
	for i, kv := range response.Kvs {
		var stored historyv1.Part
		date, _, _ := strings.Cut(string(kv.Key[len(layout.HistoryDays):]), "/")
		midnight, err := time.Parse(time.DateOnly, date)
		if err != nil {
			err = record.ErrDamaged
		} else if err = record.Decode(kv.Value, &stored); err == nil && stored.Chunks == "" {
			err = record.ErrDamaged
		}
		if err != nil {
			return nil, unreadable(kv.Key, err)
		}
		parts[i] = part{DayOf(midnight.Unix()), string(kv.Key), layout.HistoryChunks + stored.Chunks, stored.Bytes}
	}
	return parts, nil
}

// unreadable fails a read, since history with a silent gap would be billed as if it were whole.
func unreadable(key []byte, err error) error {
	return fmt.Errorf("usage history at the etcd key %q: %w; restore a backup, or delete that key to go on without its rows", key, err)
}

// Has reports whether any rows of a day are archived.
func (a *Archive) Has(ctx context.Context, day Day) (bool, error) {
	parts, err := a.parts(ctx, day, day)
	return len(parts) > 0, err
}
