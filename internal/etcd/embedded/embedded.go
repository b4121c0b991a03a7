// Package embedded runs a one-member etcd inside the process, with no network port.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/storage"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.uber.org/zap"
)

// Etcd is a running server and the only way in to it.
type Etcd struct {
	Client *clientv3.Client
	Disk   *Disk
	server *embed.Etcd
	lock   *fileutil.LockedFile
}

// Config is what an embedded etcd needs.
type Config struct {
	DataDir string
	// Quota bounds the database file, in bytes. 0 is etcd's default.
	Quota int64
	// Log takes etcd's errors. Nil is the default logger.
	Log *slog.Logger
}

// Start opens or creates the store in the data directory.
func Start(ctx context.Context, settings Config) (*Etcd, error) {
	dataDir := settings.DataDir
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	// If the directory is in use, etcd itself would wait forever and say nothing.
	lock, err := fileutil.TryLockFile(filepath.Join(dataDir, "lock"), os.O_WRONLY|os.O_CREATE, 0o600)
	if errors.Is(err, fileutil.ErrLocked) {
		return nil, fmt.Errorf("another rlsd is using %s; stop it, or choose another --data-dir", dataDir)
	} else if err != nil {
		return nil, fmt.Errorf("lock the data directory: %w", err)
	}

	disk := &Disk{dataDir: dataDir}
	disk.UseReserve()
	if disk.exhausted() {
		lock.Close()
		return nil, fmt.Errorf("the disk that holds %s is full; free %d MiB on it, and start rlsd again", dataDir, reserveAbove>>20)
	}

	config := embed.NewConfig()
	config.Dir = filepath.Join(dataDir, "etcd")
	config.ListenClientUrls, config.ListenPeerUrls = nil, nil
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.New(errorLog{log: cmp.Or(settings.Log, slog.Default())}))
	config.QuotaBackendBytes = max(cmp.Or(settings.Quota, storage.DefaultQuotaBytes), quotaToRecover(config.Dir))
	// A lone member has nobody to wait for, so it may elect itself quickly.
	config.TickMs, config.ElectionMs = 50, 250
	// Raft keeps this many entries in memory, and a journal entry can be large.
	config.SnapshotCount, config.SnapshotCatchUpEntries = 200, 1
	// A start reads every log file that is kept, and needs only the last two.
	config.MaxWalFiles = 2
	server, err := embed.StartEtcd(config)
	if err != nil {
		lock.Close()
		return nil, fmt.Errorf("start the embedded etcd in %s: %w", dataDir, err)
	}
	etcd := &Etcd{Client: newClient(server.Server, disk), Disk: disk, server: server, lock: lock}
	select {
	case <-server.Server.ReadyNotify():
		return etcd, nil
	case <-ctx.Done():
		etcd.Close()
		return nil, ctx.Err()
	}
}

// Server is etcd's own interface, below the client.
func (e *Etcd) Server() *etcdserver.EtcdServer { return e.server.Server }

// quotaToRecover is a quota a little above the present file. Even freeing space
// takes writes, so a store that is already at its quota could never shrink.
func quotaToRecover(dir string) int64 {
	file, err := os.Stat(datadir.ToBackendFileName(dir))
	if err != nil {
		return 0
	}
	return file.Size() + file.Size()/10
}

// Close stops the server. Everything acknowledged is already on disk.
func (e *Etcd) Close() {
	e.Client.Close()
	e.server.Close()
	// Whatever fills the disk must not take the space that the next start needs.
	_ = e.Disk.reserveIfFree(reserveBytes)
	e.lock.Close()
}
