package embedded

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"golang.org/x/sys/unix"
)

const (
	// logFileBytes is the size of each file of etcd's write-ahead log.
	logFileBytes = 8 << 20
	// leastFree is the free space below which nothing is written. It has space for the
	// next file of the log, and for the writes that are already under way.
	leastFree = logFileBytes + 4<<20
	// reserveBytes is enough for a start, and for some urgent writes after it.
	reserveBytes = 32 << 20
	// reserveAbove is the free space from which the reserve is set aside.
	reserveAbove = 4 * reserveBytes
)

// etcd claims each file of its log ahead of time, and ends the process if it cannot.
// With its default of 64 MB, a nearly full disk would need a far larger reserve.
func init() { wal.SegmentSizeBytes = logFileBytes } //nolint:gochecknoinits // etcd has no other setting for it.

// Disk is the file system that holds the data directory.
//
// A write that the disk refuses ends etcd's process, and a start needs space too. So
// a file in the data directory holds a reserve, which is given up when the disk is full.
type Disk struct {
	dataDir string
	mu      sync.Mutex // held to change the reserve
}

// Free returns the bytes that may still be written, not counting the reserve.
func (d *Disk) Free() (int64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(d.dataDir, &stat); err != nil {
		return 0, fmt.Errorf("measure the free space in %s: %w", d.dataDir, err)
	}
	return int64(stat.Bavail) * int64(stat.Bsize), nil //nolint:unconvert // Bsize has another type on macOS.
}

// exhausted is false for a disk that cannot be measured, since that may well have space.
func (d *Disk) exhausted() bool {
	free, err := d.Free()
	return err == nil && free < leastFree
}

func (d *Disk) reservePath() string { return filepath.Join(d.dataDir, "reserve") }

// KeepReserve sets the reserve aside, if it is missing and the disk has ample space.
func (d *Disk) KeepReserve() error { return d.reserveIfFree(reserveAbove) }

func (d *Disk) reserveIfFree(needed int64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	free, err := d.Free()
	if err != nil || free < needed || fileutil.Exist(d.reservePath()) {
		return err
	}
	file, err := os.OpenFile(d.reservePath(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(fileutil.Preallocate(file, reserveBytes, true), file.Close())
}

// UseReserve gives up the reserve, if the disk has too little space without it.
func (d *Disk) UseReserve() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if free, err := d.Free(); err == nil && free < reserveBytes {
		_ = os.Remove(d.reservePath()) // If it is gone already, the write that needed it will fail.
	}
}
