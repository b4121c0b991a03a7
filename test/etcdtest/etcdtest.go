// Package etcdtest gives a test its own real etcd, inside the test's process.
package etcdtest

import (
	"testing"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/etcd/embedded"
)

// Start returns a client of an empty etcd that lives as long as the test.
func Start(t testing.TB) *clientv3.Client {
	t.Helper()
	etcd, err := embedded.Start(t.Context(), embedded.Config{DataDir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(etcd.Close)
	return etcd.Client
}
