package harness_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

func TestEtcdRestartsWithItsData(t *testing.T) {
	etcd := harness.StartEtcd(t, 3)
	_, err := etcd.Client(t).Put(t.Context(), "key", "value")
	require.NoError(t, err)
	etcd.Kill()
	etcd.Start(t)
	got, err := etcd.Client(t).Get(t.Context(), "key")
	require.NoError(t, err)
	require.Equal(t, "value", string(got.Kvs[0].Value))
}

func TestEnvoyStartsWithNoReplicaUp(t *testing.T) {
	config := harness.EnvoyConfig(t, harness.StartUpstream(t))
	config.Rlsd = []string{harness.FreeAddress(t)}
	require.Equal(t, http.StatusServiceUnavailable, harness.StartEnvoy(t, config).Get(t, "/", "key").Status)
}
