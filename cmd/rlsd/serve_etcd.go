package main

import (
	"context"
	"fmt"
	"net"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"example.com/rlsd/cluster"
	"example.com/rlsd/internal/embedded"
)

// openEtcd does not wait for an outside etcd: the replica starts, not ready, and retries.
func openEtcd(ctx context.Context, o *serveOptions) (client *clientv3.Client, closeEtcd func(), err error) {
	if o.embedded() {
		etcd, err := embedded.Start(ctx, o.dataDir)
		if err != nil {
			return nil, nil, err
		}
		return etcd.Client, etcd.Close, nil
	}
	for _, endpoint := range o.etcd {
		address := strings.TrimPrefix(strings.TrimPrefix(endpoint, "http://"), "https://")
		if _, _, err := net.SplitHostPort(address); err != nil {
			return nil, nil, fmt.Errorf("--etcd %q is not HOST:PORT, such as 127.0.0.1:2379", endpoint)
		}
	}
	// rlsd reports etcd's troubles itself, once; the client would for every retry.
	client, err = clientv3.New(clientv3.Config{Endpoints: o.etcd, Logger: zap.NewNop(), DialOptions: cluster.ReconnectQuickly()})
	if err != nil {
		return nil, nil, fmt.Errorf("connect to etcd: %w", err)
	}
	return client, func() { client.Close() }, nil
}
