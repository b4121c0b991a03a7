package etcdspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/etcd/layout"
)

const (
	// The history that is kept lets a watch resume after a short outage.
	usualHistory, shortHistory = 30 * time.Second, 2 * time.Second

	// A compaction reads every key. So while there is space, the pause after one is
	// a multiple of the time that it took, within these bounds.
	pauseFactor        = 30
	minPause, maxPause = 10 * time.Second, 5 * time.Minute

	maintenanceTimeout = 5 * time.Minute
)

// sample is etcd's revision at a time.
type sample struct {
	revision int64
	taken    time.Time
}

// compactor decides when to compact, and when to defragment an embedded etcd.
type compactor struct {
	*Monitor
	leads func() bool

	samples   []sample // oldest first
	compacted int64
	// No compaction, and no repair, begins before these times.
	nextCompaction, nextRepair time.Time
	// err is that of the last attempt. It is returned during the pause too, or the log would say "recovered".
	err error
}

func (c *compactor) step(ctx context.Context) error {
	space, now := c.Space(), time.Now()
	// A restore of etcd takes its revision back, which makes the later samples meaningless.
	c.samples = slices.DeleteFunc(c.samples, func(s sample) bool { return s.revision > space.revision })
	c.samples = append(c.samples, sample{space.revision, now})
	for len(c.samples) > 1 && now.Sub(c.samples[1].taken) >= usualHistory {
		c.samples = c.samples[1:]
	}
	if space.diskBelow(diskExhausted) {
		return nil // Compacting takes writes too, and frees nothing on the disk.
	}
	if c.embedded() && needsRepair(space) && !now.Before(c.nextRepair) {
		c.err = c.repair(ctx)
		c.nextRepair = time.Now().Add(max(shortHistory, time.Since(now)))
	} else if revision := c.due(space, now); revision > 0 && revision != c.compacted && c.leads() {
		var compacted int64
		compacted, c.err = c.compact(ctx, revision)
		if c.err == nil {
			c.compacted = compacted
		}
		c.nextCompaction = time.Now().Add(min(max(minPause, pauseFactor*time.Since(now)), maxPause))
	}
	return c.err
}

// due returns the revision up to which the history may go now, or 0.
func (c *compactor) due(space Space, now time.Time) (revision int64) {
	keep := usualHistory
	if space.InUse > space.percent(space.levels().shortHistory) {
		keep = shortHistory
	} else if now.Before(c.nextCompaction) {
		return 0
	}
	for _, s := range c.samples {
		if now.Sub(s.taken) >= keep {
			revision = s.revision
		}
	}
	return revision
}

// FreeHistory compacts now as far as it may, and returns once the space is free.
func (m *Monitor) FreeHistory(ctx context.Context) error {
	if err := m.measure(ctx); err != nil {
		return err
	}
	_, err := m.compact(ctx, m.Space().revision)
	return err
}

// compact discards the history before revision, but none that a reader has pinned.
// It returns how far it got, which is 0 if compacting is not rlsd's business.
func (m *Monitor) compact(ctx context.Context, revision int64) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, maintenanceTimeout)
	defer cancel()
	// Another program may have moved in since the last survey.
	if m.Compacts() && !m.embedded() {
		if err := m.survey(ctx); err != nil {
			return 0, err
		}
	}
	if !m.Compacts() {
		return 0, nil
	}
	for _, root := range m.neighbors.Load().roots {
		pins, err := m.config.Etcd.Get(ctx, layout.Under(root, layout.Readers), clientv3.WithPrefix())
		if err != nil {
			return 0, err
		}
		for _, pin := range pins.Kvs {
			revision = min(revision, pin.CreateRevision)
		}
	}
	_, err := m.config.Etcd.Compact(ctx, revision, clientv3.WithCompactPhysical())
	if errors.Is(err, rpctypes.ErrPermissionDenied) {
		return 0, fmt.Errorf("%w: etcd lets only its root role compact; grant that role, or give etcd --auto-compaction-retention and rlsd --etcd-compact=false", err)
	} else if err != nil && !errors.Is(err, rpctypes.ErrCompacted) {
		return 0, err
	}
	return revision, nil
}

// needsRepair reports whether an embedded etcd should be defragmented. It says so only when much would
// be gained, since etcd answers nothing meanwhile.
func needsRepair(space Space) bool {
	if space.diskBelow(space.InUse + diskExhausted) {
		return false // Defragmenting copies all that is in use.
	}
	free := space.Bytes - space.InUse
	return space.Alarm ||
		space.diskBelow(diskNoJournal) && free > diskExhausted ||
		space.Bytes > space.percent(50) && free > space.Bytes/4*3 ||
		space.Bytes > min(space.percent(space.levels().onlyUrgent), space.fileLimit()) && free > space.percent(reservePercent)
}

// repair shrinks an embedded etcd's file to what it holds, and ends its alarm.
func (m *Monitor) repair(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, maintenanceTimeout)
	defer cancel()
	before := m.Space()
	if err := m.FreeHistory(ctx); err != nil {
		return err
	}
	if _, err := m.maintenance.Defragment(ctx, ""); err != nil {
		return fmt.Errorf("defragment: %w", err)
	}
	if _, err := m.maintenance.AlarmDisarm(ctx, &clientv3.AlarmMember{}); err != nil {
		return fmt.Errorf("disarm the alarm: %w", err)
	}
	err := m.measure(ctx)
	m.config.Log.Info("defragmented the embedded etcd", "before", size(before.Bytes), "after", size(m.Space().Bytes), "had_alarm", before.Alarm)
	return err
}
