package mirror_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/etcd/embedded"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/mirror"
)

const prefix = "/test/"

// keys is the simplest Copy.
type keys struct {
	mu      sync.Mutex
	values  map[string]string
	loads   int
	loadErr error
}

func (k *keys) Load(ctx context.Context, listing mirror.Listing) error {
	values := map[string]string{}
	err := listing.Each(ctx, prefix, 2, func(kv *mvccpb.KeyValue) error {
		values[string(kv.Key[len(prefix):])] = string(kv.Value)
		return nil
	})
	k.mu.Lock()
	defer k.mu.Unlock()
	k.loads++
	err = errors.Join(err, k.loadErr)
	if err == nil {
		k.values = values
	}
	return err
}

func (k *keys) Apply(events []*clientv3.Event) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, event := range events {
		name := string(event.Kv.Key[len(prefix):])
		if event.Type == clientv3.EventTypePut {
			k.values[name] = string(event.Kv.Value)
		} else {
			delete(k.values, name)
		}
	}
}

func (k *keys) state() (values map[string]string, loads int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return maps.Clone(k.values), k.loads
}

// rig is a real etcd, a mirror behind a breakable link, and a writer that is not.
// All of it runs on synctest's clock, so no wait takes real time.
type rig struct {
	*mirror.Mirror
	t       *testing.T
	dataDir string
	etcd    *embedded.Etcd
	link    *link
	copy    *keys

	relistsLogged atomic.Int64
}

func withRig(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, dataDir: t.TempDir(), link: &link{}, copy: &keys{}}
		r.startEtcd()
		t.Cleanup(func() {
			r.etcd.Close()
			time.Sleep(time.Minute) // etcd leaves timers behind.
		})
		client := etcdclient.WithKV(r.etcd.Client, linkKV{link: r.link})
		client.Watcher, client.Lease = linkWatcher{link: r.link}, linkLease{link: r.link}
		r.Mirror = mirror.New(client, prefix, r.copy, slog.New(slog.NewTextHandler(r, nil)))
		test(t, r)
	})
}

// startEtcd also mends the link.
func (r *rig) startEtcd() {
	var err error
	r.etcd, err = embedded.Start(r.t.Context(), embedded.Config{DataDir: r.dataDir})
	require.NoError(r.t, err)
	r.link.connect(r.etcd)
}

// copyData stops etcd, and returns a copy of its directory.
func (r *rig) copyData() string {
	r.link.cut()
	r.etcd.Close()
	copied := filepath.Join(r.t.TempDir(), "copy")
	require.NoError(r.t, os.CopyFS(copied, os.DirFS(r.dataDir)))
	return copied
}

// Write takes the mirror's log.
func (r *rig) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("WARN")) && bytes.Contains(line, []byte("listing again")) {
		r.relistsLogged.Add(1)
	}
	return r.t.Output().Write(line)
}

func (r *rig) start() {
	var running sync.WaitGroup
	running.Go(func() { require.NoError(r.t, r.Run(r.t.Context())) })
	r.t.Cleanup(running.Wait)
}

// startWith returns once the watch has delivered something.
func (r *rig) startWith(want map[string]string) {
	r.start()
	<-r.Loaded()
	for name, value := range want {
		r.write(name, value)
	}
	r.requireHolds(want)
}

// write deletes the key if the value is empty.
func (r *rig) write(name, value string, options ...clientv3.OpOption) (revision int64) {
	op := clientv3.OpPut(prefix+name, value, options...)
	if value == "" {
		op = clientv3.OpDelete(prefix + name)
	}
	response, err := r.etcd.Client.Txn(r.t.Context()).Then(op, r.Touch()).Commit()
	require.NoError(r.t, err)
	return response.Header.Revision
}

// writeElsewhere moves etcd's revision on.
func (r *rig) writeElsewhere(times int) (revision int64) {
	for range times {
		response, err := r.etcd.Client.Put(r.t.Context(), "/elsewhere", "")
		require.NoError(r.t, err)
		revision = response.Header.Revision
	}
	return revision
}

func (r *rig) compact(revision int64) {
	_, err := r.etcd.Client.Compact(r.t.Context(), revision)
	require.NoError(r.t, err)
}

// requireHolds gives the mirror time to notice a stall or to list again, and returns how often it has listed.
func (r *rig) requireHolds(want map[string]string) (loads int) {
	r.t.Helper()
	time.Sleep(5 * time.Second)
	values, loads := r.copy.state()
	require.Equal(r.t, want, values)
	return loads
}
