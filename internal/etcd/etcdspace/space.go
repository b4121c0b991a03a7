package etcdspace

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
)

// Space is how full etcd is.
type Space struct {
	// Bytes is the database file, to which the quota applies. InUse is the part that holds data or history.
	Bytes, InUse, Quota int64
	// Alarm is etcd's NOSPACE alarm, under which it takes no writes.
	Alarm bool
	// Shared says that etcd holds another program's keys, or may.
	Shared bool
	// DiskFree is the free space on the disk. It is known, as OnDisk says, only for an embedded etcd.
	DiskFree int64
	OnDisk   bool

	revision int64
}

// levels are percentages of the quota. As etcd fills, rlsd gives up one thing after another.
type levels struct {
	shortHistory, noJournal, onlyUrgent int64
}

// The end of the quota is kept for urgent writes. One commit can grow the file by
// some hundreds of KiB, which a percentage of a small quota would not cover.
const reservePercent, leastReserve = 5, 512 << 10

// As its disk fills, an embedded etcd gives up the same things as it does near its quota.
// These are the free bytes below which it does. The last is close to where it takes no writes at all.
const diskNoJournal, diskOnlyUrgent, diskExhausted = 64 << 20, 48 << 20, 16 << 20

func (s Space) diskBelow(bytes int64) bool { return s.OnDisk && s.DiskFree < bytes }

// fileLimit is the size at which ordinary writes stop even if much of the file is free.
func (s Space) fileLimit() int64 {
	return s.Quota - max(s.percent(reservePercent), min(leastReserve, s.Quota/4))
}

func (s Space) levels() levels {
	if s.Shared {
		return levels{shortHistory: 35, noJournal: 50, onlyUrgent: 75}
	}
	return levels{shortHistory: 50, noJournal: 80, onlyUrgent: 88}
}

func (s Space) percent(percent int64) int64 { return s.Quota / 100 * percent }

// NearQuota says that the journal must leave the rest of etcd, or of its disk, to contracts and to other programs.
func (s Space) NearQuota() bool {
	return s.Alarm || s.InUse > s.percent(s.levels().noJournal) || s.diskBelow(diskNoJournal)
}

// ForHandover is how many bytes of usage a replica may write at once, when a handover or
// a backup needs all that it has. It leaves space for other replicas that do the same.
// Past the level at which the journal pauses, it is just enough for the usage of a few accounts.
func (s Space) ForHandover() int64 {
	return min(max(s.percent(s.levels().noJournal)-s.InUse, s.percent(1)), s.percent(10), s.ForLastWrite())
}

// ForLastWrite is how many bytes a stopping replica may write to save the usage of registered accounts.
func (s Space) ForLastWrite() int64 {
	if s.Alarm {
		return 0
	}
	free := s.fileLimit() - s.InUse
	if s.OnDisk {
		// Each byte goes to etcd's log and to its database.
		free = min(free, (s.DiskFree-diskExhausted)/2)
	}
	return max(free, 0)
}

// Full says that only urgent writes are taken, or under the alarm none.
func (s Space) Full() bool {
	return s.Alarm || s.InUse > s.percent(s.levels().onlyUrgent) || s.Bytes > s.fileLimit() || s.diskBelow(diskOnlyUrgent)
}

// Refusal says why ordinary writes are refused, and what to do. It is nil unless etcd is Full.
func (m *Monitor) Refusal() error {
	space := m.Space()
	if !space.Full() {
		return nil
	}
	raise := "restart rlsd with a larger --etcd-quota"
	if !m.embedded() {
		raise = "see that etcd is compacted, run 'etcdctl defrag', or raise its --quota-backend-bytes"
	}
	switch {
	case space.diskBelow(diskOnlyUrgent):
		return fmt.Errorf("the disk that holds --data-dir has only %s free, so only revoking, suspending and pruning work; free space on it", size(space.DiskFree))
	case space.Alarm && m.embedded():
		return errors.New("etcd is full and has raised its NOSPACE alarm; rlsd is freeing space, so try again, and if this lasts " + raise)
	case space.Alarm:
		return errors.New("etcd is full and has raised its NOSPACE alarm, so it takes no changes; " + raise + ", and then run 'etcdctl alarm disarm'")
	}
	return fmt.Errorf("etcd is nearly full (%s in use, a file of %s, a quota of %s), so only revoking, suspending and pruning work; free space with 'rlsd prune-audit', or %s",
		size(space.InUse), size(space.Bytes), size(space.Quota), raise)
}

// CheckWrite refuses a write for which there is no space. An urgent one, such as a revocation, may use the last of it.
func (m *Monitor) CheckWrite(ctx context.Context, urgent bool) error {
	if urgent {
		m.UseDiskReserve(ctx)
	}
	// A burst of large writes could fill etcd between two regular measurements.
	// If etcd does not answer, the write itself will say so.
	if m.measure(ctx) != nil || urgent && !m.Space().Alarm {
		return nil
	}
	return m.Refusal()
}

// UseDiskReserve makes space on a full disk for a write that cannot wait.
func (m *Monitor) UseDiskReserve(ctx context.Context) {
	if m.embedded() {
		m.config.Disk.UseReserve()
		_ = m.measure(ctx) // The regular measurements report a failure.
	}
}

// CheckSpace refuses to add so many bytes if etcd would then be Full.
// With replacing, they take the place of all that rlsd has stored, which FreeHistory then frees.
func (m *Monitor) CheckSpace(ctx context.Context, bytes int64, replacing bool) error {
	if m.measure(ctx) != nil {
		return nil // Some versions tell their size to the root user alone.
	}
	space := m.Space()
	if space.Alarm {
		return m.Refusal()
	}
	if space.diskBelow(bytes + diskOnlyUrgent) {
		return fmt.Errorf("this needs about %s on the disk that holds --data-dir, which has %s free", size(bytes+diskOnlyUrgent), size(space.DiskFree))
	}
	free := space.percent(space.levels().onlyUrgent)
	if alone := !space.Shared && len(m.neighbors.Load().roots) == 1; !replacing || !alone || !m.Compacts() {
		free -= space.InUse
	}
	if bytes > free {
		return fmt.Errorf("this needs about %s in etcd, which has room for %s; raise etcd's quota of %s", size(bytes), size(max(free, 0)), size(space.Quota))
	}
	return nil
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
