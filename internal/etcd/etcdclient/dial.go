// Package etcdclient is what rlsd adds to etcd's client: a connection that logs
// in and explains its failures, a prefix for all keys, writes that are fenced by
// a condition, and ways to hold a leased key and to page through keys.
package etcdclient

import (
	"fmt"
	"log/slog"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
)

// Without a deadline, a call waits for as long as etcd is down.
const (
	// Timeout bounds one small call.
	Timeout = 2 * time.Second
	// LongTimeout bounds a transaction with its retries, or the reading of a short range.
	LongTimeout = 4 * time.Second
)

// Config says how to reach an outside etcd.
type Config struct {
	// Endpoints are HOST:PORT.
	Endpoints      []string
	Transport      credentials.TransportCredentials
	User, Password string
	Log            *slog.Logger
}

// Dial returns a client at once. It connects, and logs in, when it is first used.
func Dial(config Config) (*clientv3.Client, error) {
	options := append(ReconnectQuickly(), grpc.WithTransportCredentials(config.Transport))
	if config.User != "" {
		login := newLogin(config.User, config.Password)
		options = append(options, grpc.WithChainUnaryInterceptor(login.unary), grpc.WithChainStreamInterceptor(login.stream))
	}
	causes := &connectionCauses{log: config.Log}
	client, err := clientv3.New(clientv3.Config{
		Endpoints:   config.Endpoints,
		DialOptions: append(options, grpc.WithChainUnaryInterceptor(causes.intercept)),
		// rlsd reports etcd's troubles itself, once; the client would for every retry.
		Logger: zap.NewNop(),
	})
	if err != nil {
		return nil, fmt.Errorf("connect to etcd: %w", err)
	}
	return client, nil
}

// ReconnectQuickly makes a connection notice a dead link, and retry twice a
// second. gRPC's own backoff grows to two minutes.
func ReconnectQuickly() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 2, Jitter: 0.2, MaxDelay: 500 * time.Millisecond},
			MinConnectTimeout: Timeout,
		}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 3 * time.Second}),
	}
}
