package harness

import "testing"

// NewOldEtcd is NewEtcd with etcd 3.4, the oldest that rlsd supports.
func NewOldEtcd(t testing.TB, flags ...string) *Etcd {
	t.Helper()
	etcd := NewEtcd(t, 1, flags...)
	etcd.Members[0].Args[0] = fromCondaForge(t, "etcd", "3.4.16")
	return etcd
}
