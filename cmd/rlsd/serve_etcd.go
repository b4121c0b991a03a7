package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"example.com/rlsd/cluster"
	"example.com/rlsd/internal/embedded"
)

// etcdPasswordVariable has no flag, since anyone on the machine can read a command line.
const etcdPasswordVariable = "RLSD_ETCD_PASSWORD"

// openEtcd does not wait for an outside etcd: the replica starts, not ready, and retries.
func openEtcd(ctx context.Context, o *serveOptions, transport credentials.TransportCredentials, log *slog.Logger) (client *clientv3.Client, closeEtcd func(), err error) {
	if o.embedded() {
		etcd, err := embedded.Start(ctx, o.dataDir)
		if err != nil {
			return nil, nil, err
		}
		return etcd.Client, etcd.Close, nil
	}
	causes := &connectionCauses{log: log}
	config := clientv3.Config{
		// rlsd reports etcd's troubles itself, once; the client would for every retry.
		Logger:      zap.NewNop(),
		DialOptions: append(cluster.ReconnectQuickly(), grpc.WithTransportCredentials(transport), grpc.WithChainUnaryInterceptor(causes.intercept)),
	}
	for _, endpoint := range o.etcd {
		if strings.Contains(endpoint, "@") {
			return nil, nil, errors.New("--etcd takes no user or password; give --etcd-user, and " + etcdPasswordVariable)
		}
		address := strings.TrimPrefix(strings.TrimPrefix(endpoint, "http://"), "https://")
		if _, _, err := net.SplitHostPort(address); err != nil {
			return nil, nil, fmt.Errorf("--etcd %q is not HOST:PORT, such as 127.0.0.1:2379", endpoint)
		}
		config.Endpoints = append(config.Endpoints, address)
	}
	password, err := etcdPassword(o)
	if err != nil {
		return nil, nil, err
	}
	// Given a user, New would wait for etcd to log in. Given a token it does not,
	// and the client logs in by itself once etcd has refused that token.
	if o.etcdUser != "" {
		config.Token = "none-yet"
	}
	if client, err = clientv3.New(config); err != nil {
		return nil, nil, fmt.Errorf("connect to etcd: %w", err)
	}
	client.Token, client.Username, client.Password = "", o.etcdUser, password
	return client, func() { client.Close() }, nil
}

func etcdPassword(o *serveOptions) (string, error) {
	password := os.Getenv(etcdPasswordVariable)
	if password == "" && o.etcdPasswordFile != "" {
		content, err := os.ReadFile(o.etcdPasswordFile)
		if err != nil {
			return "", fmt.Errorf("read etcd's password: %w", err)
		}
		password = strings.TrimRight(string(content), "\r\n")
	}
	if (o.etcdUser == "") != (password == "") {
		return "", errors.New("--etcd-user and a password go together; put that in " + etcdPasswordVariable + " or --etcd-password-file")
	}
	return password, nil
}
