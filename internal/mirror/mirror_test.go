package mirror_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"example.com/rlsd/internal/mirror"
	"example.com/rlsd/internal/record"
	"example.com/rlsd/test/harness"
)

const prefix = "/test/"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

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
	if err = errors.Join(err, k.loadErr); err == nil {
		k.values = values
	}
	return err
}

func (k *keys) Apply(events []*clientv3.Event) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, event := range events {
		if name := string(event.Kv.Key[len(prefix):]); event.Type == clientv3.EventTypePut {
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

// rig is a mirror behind a breakable link, and a writer that is not.
type rig struct {
	*mirror.Mirror
	t      *testing.T
	etcd   *harness.Etcd
	link   *harness.Proxy
	writer *clientv3.Client
	copy   *keys
	// The watch streams up to this number drop their events, and stay open.
	streams, muted atomic.Int64
	relistsLogged  atomic.Int64
}

// Write takes the mirror's log.
func (r *rig) Write(line []byte) (int, error) {
	r.relistsLogged.Add(int64(bytes.Count(line, []byte("listing again"))))
	return r.t.Output().Write(line)
}

type mutableStream struct {
	grpc.ClientStream
	muted func() bool
}

func (s mutableStream) RecvMsg(message any) error {
	for {
		if err := s.ClientStream.RecvMsg(message); err != nil || !s.muted() || len(message.(*etcdserverpb.WatchResponse).Events) == 0 {
			return err
		}
	}
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t: t, etcd: harness.StartEtcd(t, 1), copy: &keys{}}
	r.link, r.writer = harness.StartProxy(t, r.etcd.Members[0].Address), r.etcd.Client(t)
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{r.link.Address}, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{BaseDelay: 50 * time.Millisecond, MaxDelay: 50 * time.Millisecond}, MinConnectTimeout: time.Minute,
		}),
		grpc.WithChainStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
			number := r.streams.Add(1)
			stream, err := open(ctx, desc, conn, method, options...)
			return mutableStream{stream, func() bool { return number <= r.muted.Load() }}, err
		}),
	}})
	require.NoError(t, err)
	t.Cleanup(func() { client.Close() })
	r.Mirror = mirror.New(client, prefix, r.copy, slog.New(slog.NewTextHandler(r, nil)))
	return r
}

func (r *rig) start() {
	var running sync.WaitGroup
	running.Go(func() { require.NoError(r.t, r.Run(r.t.Context())) })
	r.t.Cleanup(running.Wait)
}

// write deletes the key if the value is empty.
func (r *rig) write(name, value string) (revision int64) {
	op := clientv3.OpPut(prefix+name, value)
	if value == "" {
		op = clientv3.OpDelete(prefix + name)
	}
	response, err := r.writer.Txn(r.t.Context()).Then(op, r.Touch()).Commit()
	require.NoError(r.t, err)
	return response.Header.Revision
}

func (r *rig) waitUntilHolds(want map[string]string) (loads int) {
	r.t.Helper()
	harness.WaitFor(r.t, fmt.Sprint("the copy to be ", want), func() bool {
		var values map[string]string
		values, loads = r.copy.state()
		return maps.Equal(values, want)
	})
	return loads
}

// startWith returns once the watch has delivered something.
func (r *rig) startWith(want map[string]string) {
	r.start()
	<-r.Loaded()
	for name, value := range want {
		r.write(name, value)
	}
	r.waitUntilHolds(want)
}

func TestNoWriteFallsBetweenTheListingAndTheWatch(t *testing.T) {
	r, want := newRig(t), map[string]string{}
	var revision int64
	for i := range 100 {
		if i == 30 {
			r.start()
		}
		want[fmt.Sprint(i)] = "value"
		revision = r.write(fmt.Sprint(i), "value")
	}
	require.NoError(t, r.WaitFor(t.Context(), revision))
	values, _ := r.copy.state()
	require.Equal(t, want, values)
}

func TestSyncBringsEveryFinishedWriteAndCountsAsContact(t *testing.T) {
	r := newRig(t)
	r.startWith(map[string]string{"key": "first"})
	for i := range 20 {
		r.write("key", fmt.Sprint(i))
		asked := time.Now()
		require.NoError(t, r.Sync(t.Context()))
		values, _ := r.copy.state()
		require.Equal(t, fmt.Sprint(i), values["key"])
		health := r.Health()
		require.LessOrEqual(t, max(health.Silence, health.Staleness), time.Since(asked))
	}
}

func TestAWatchResumesAfterAnOutageWithoutListing(t *testing.T) {
	r := newRig(t)
	r.startWith(map[string]string{"edited": "old", "deleted": "old"})
	r.link.Set(harness.Cut)
	r.write("edited", "new")
	r.write("deleted", "")
	harness.WaitFor(t, "the silence to show", func() bool { return r.Health().Silence > time.Second })
	r.link.Set(harness.Healthy)
	require.Equal(t, 1, r.waitUntilHolds(map[string]string{"edited": "new"}))
}

func TestAStalledWatchIsReplaced(t *testing.T) {
	r := newRig(t)
	r.startWith(map[string]string{"edited": "old", "deleted": "old"})
	r.muted.Store(r.streams.Load())
	r.write("edited", "new")
	r.write("deleted", "")
	require.Equal(t, 1, r.waitUntilHolds(map[string]string{"edited": "new"}))
	require.Greater(t, r.streams.Load(), r.muted.Load())
}

func TestCompactionUnderTheWatchListsAgain(t *testing.T) {
	r := newRig(t)
	r.startWith(map[string]string{"edited": "old", "deleted": "old"})
	r.link.Set(harness.Cut)
	r.write("deleted", "")
	_, err := r.writer.Compact(t.Context(), r.write("edited", "new"))
	require.NoError(t, err)
	r.link.Set(harness.Healthy)
	require.Equal(t, 2, r.waitUntilHolds(map[string]string{"edited": "new"}))
}

func TestEveryNewListingIsLogged(t *testing.T) {
	r := newRig(t)
	r.startWith(map[string]string{"kept": "old"})
	for _, value := range []string{"first", "second"} {
		before := r.relistsLogged.Load()
		_, err := r.writer.Delete(t.Context(), prefix, clientv3.WithPrefix())
		require.NoError(t, err)
		harness.WaitFor(t, "a line in the log", func() bool { return r.relistsLogged.Load() > before })
		r.write("kept", value)
		r.waitUntilHolds(map[string]string{"kept": value})
	}
}

func TestARestoreUnderTheWatchListsAgain(t *testing.T) {
	for name, writeAfterRestore := range map[string]func(*rig){
		"to an earlier revision": func(*rig) {},
		"and written up to the same revision": func(r *rig) {
			r.write("kept", "old")
			r.write("kept", "old")
		},
		"and written past it": func(r *rig) {
			for range 5 {
				_, err := r.writer.Put(r.t.Context(), "/elsewhere", "")
				require.NoError(r.t, err)
			}
			r.write("kept", "old")
		},
		"and written past it, only here": func(r *rig) {
			for range 3 {
				r.write("kept", "old")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			backedUp := map[string]string{"kept": "old", "deleted": "old"}
			r.startWith(backedUp)
			r.etcd.Kill()
			dataDir, backup := r.etcd.Members[0].DataDir, filepath.Join(t.TempDir(), "backup")
			require.NoError(t, os.CopyFS(backup, os.DirFS(dataDir)))
			r.etcd.Start(t)
			r.writer = r.etcd.Client(t)
			r.write("added", "new")
			r.write("deleted", "")
			r.waitUntilHolds(map[string]string{"kept": "old", "added": "new"})

			r.link.Set(harness.Cut)
			r.etcd.Kill()
			require.NoError(t, os.RemoveAll(dataDir))
			require.NoError(t, os.Rename(backup, dataDir))
			r.etcd.Start(t)
			r.writer = r.etcd.Client(t)
			writeAfterRestore(r)
			harness.WaitFor(t, "the silence to show", func() bool { return r.Health().Silence > time.Second })
			r.link.Set(harness.Healthy)
			r.waitUntilHolds(backedUp)
		})
	}
}

func TestOnlyANewerFormatEndsTheFirstLoad(t *testing.T) {
	r := newRig(t)
	r.copy.loadErr = record.ErrTooNew
	require.ErrorIs(t, r.Run(t.Context()), record.ErrTooNew)

	r.copy.loadErr = errors.New("for now")
	r.write("key", "value")
	r.start()
	harness.WaitFor(t, "retries", func() bool { _, loads := r.copy.state(); return loads > 2 })
	r.copy.mu.Lock()
	r.copy.loadErr = nil
	r.copy.mu.Unlock()
	<-r.Loaded()
	r.waitUntilHolds(map[string]string{"key": "value"})
}
