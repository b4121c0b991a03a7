package harness

import (
	"path/filepath"
	"testing"
)

const oldEtcd = "3.4.16"

// NewOldEtcd is NewEtcd with etcd 3.4, the oldest that rlsd supports.
func NewOldEtcd(t testing.TB, flags ...string) *Etcd {
	t.Helper()
	etcd := NewEtcd(t, 1, flags...)
	etcd.Members[0].Args[0] = fromCondaForge(t, "etcd", oldEtcd)
	return etcd
}

// Etcdctl returns the path of etcd's command-line client, which comes with the old server.
func Etcdctl(t testing.TB) string {
	t.Helper()
	return filepath.Join(filepath.Dir(fromCondaForge(t, "etcd", oldEtcd)), "etcdctl")
}
