package replica

import (
	"context"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"example.com/rlsd/cluster"
	"example.com/rlsd/internal/embedded"
)

// Etcd says where a replica keeps its data.
type Etcd struct {
	// Endpoints are the HOST:PORT of an outside etcd. With none, one is embedded in DataDir.
	Endpoints      []string
	DataDir        string
	User, Password string
	// Compact discards etcd's old history.
	Compact bool
	// Quota is in bytes. It stands in for the quota of an etcd that does not report its own.
	Quota int64
}

// Embedded reports whether etcd runs inside the replica.
func (e Etcd) Embedded() bool { return len(e.Endpoints) == 0 }

func (r *Replica) wireEtcd(ctx context.Context) (err error) {
	settings := r.config.Etcd
	if settings.Embedded() {
		etcd, err := embedded.Start(ctx, settings.DataDir)
		if err != nil {
			return err
		}
		r.etcd = etcd.Client
		r.closeAtEnd(etcd.Close)
		return nil
	}
	causes := &connectionCauses{log: r.log}
	config := clientv3.Config{
		Endpoints: settings.Endpoints,
		// rlsd reports etcd's troubles itself, once; the client would for every retry.
		Logger: zap.NewNop(),
		DialOptions: append(cluster.ReconnectQuickly(),
			grpc.WithTransportCredentials(r.credentials(r.config.TLS.Etcd, "etcd", "")), grpc.WithChainUnaryInterceptor(causes.intercept)),
	}
	// Given a user, New would wait for etcd to log in. Given a token it does not,
	// and the client logs in by itself once etcd has refused that token.
	if settings.User != "" {
		config.Token = "none-yet"
	}
	if r.etcd, err = clientv3.New(config); err != nil {
		return fmt.Errorf("connect to etcd: %w", err)
	}
	r.etcd.Token, r.etcd.Username, r.etcd.Password = "", settings.User, settings.Password
	r.closeAtEnd(func() { r.etcd.Close() })
	return nil
}
