package usage_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
)

func hasKeys(t *testing.T, client *clientv3.Client, prefix string) bool {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	response, err := client.Get(ctx, prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
	return err == nil && response.Count > 0
}

// watchPrefix delivers the first key that is put under prefix from now on, or closes after a minute.
func watchPrefix(t *testing.T, client *clientv3.Client, prefix string) clientv3.WatchChan {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	watch := client.Watch(ctx, prefix, clientv3.WithPrefix(), clientv3.WithFilterDelete(), clientv3.WithCreatedNotify())
	require.True(t, (<-watch).Created)
	return watch
}
