package etcdclient

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/namespace"

	"example.com/rlsd/internal/etcd/layout"
)

// ErrNested is a prefix that would mix the keys of two installations.
var ErrNested = errors.New("one rlsd's keys would lie among another's, so a restore of one would delete the other")

// RootOf returns what Root stands for in etcd under a prefix. An empty prefix is the default.
func RootOf(prefix string) string {
	prefix = strings.TrimRight(prefix, "/")
	if prefix+"/" == layout.Root {
		return layout.Root
	}
	return prefix + layout.Root
}

// UnderRoot returns a client that reads and writes under root where its caller
// says Root. It shares the given client's connection, and needs no Close.
func UnderRoot(client *clientv3.Client, root string) *clientv3.Client {
	view := WithKV(client, client.KV)
	if prefix := strings.TrimSuffix(root, layout.Root); prefix != "" {
		view.KV, view.Watcher = namespace.NewKV(client.KV, prefix), namespace.NewWatcher(client.Watcher, prefix)
	}
	return view
}

// WithKV returns a client that differs only in its KV, and needs no Close.
func WithKV(client *clientv3.Client, kv clientv3.KV) *clientv3.Client {
	view := clientv3.NewCtxClient(client.Ctx(), clientv3.WithZapLogger(client.GetLogger()))
	view.KV, view.Watcher, view.Lease, view.Maintenance = kv, client.Watcher, client.Lease, client.Maintenance
	return view
}

// InstallationOf returns the root of the installation that a key belongs to, or "".
func InstallationOf(ctx context.Context, kv clientv3.KV, key string) (string, error) {
	for end := range len(key) + 1 {
		root := key[:end]
		if !strings.HasSuffix(root, layout.Root) {
			continue
		}
		// An installation that has no marker still has its head key.
		for _, sign := range []string{layout.Marker, layout.TiersHead} {
			found, err := kv.Get(ctx, layout.Under(root, sign), clientv3.WithCountOnly())
			if err != nil {
				return "", err
			} else if found.Count > 0 {
				return root, nil
			}
		}
	}
	return "", nil
}

// CheckNewRoot returns ErrNested if a new installation at root would lie inside another, or around one.
func CheckNewRoot(ctx context.Context, kv clientv3.KV, root string) error {
	outer, err := InstallationOf(ctx, kv, strings.TrimSuffix(root, "/"))
	if outer != "" {
		return fmt.Errorf("%s is inside %s: %w", root, outer, ErrNested)
	} else if err != nil && !errors.Is(err, rpctypes.ErrPermissionDenied) {
		return err
	}
	return EachKeyPage(ctx, kv, root, clientv3.GetPrefixRangeEnd(root), 0, func(keys []string) error {
		for _, key := range keys {
			if inner := strings.TrimSuffix(key, layout.Under("", layout.Marker)); inner != key && inner != root && strings.HasSuffix(inner, layout.Root) {
				return fmt.Errorf("%s is inside %s: %w", inner, root, ErrNested)
			}
		}
		return nil
	})
}
