package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"example.com/rlsd/cluster"
	"example.com/rlsd/internal/certs"
	"example.com/rlsd/internal/tracing"
	"example.com/rlsd/server"
	"example.com/rlsd/tiers"
)

// After --drain, a replica has stopped within the sum of these.
const (
	handOverTimeout  = 3 * time.Second
	lastCallsTimeout = 2 * time.Second
	lastFlushTimeout = time.Second
)

// replica is the parts of one running rlsd.
type replica struct {
	options *serveOptions
	log     *slog.Logger
	metrics *prometheus.Registry
	tiers   *tiers.Store
	cluster *cluster.Cluster
	server  *server.Server
	grpc    *grpc.Server
	admin   *http.Server
	ready   chan struct{}
}

// serve runs a replica until ctx ends, and then hands its accounts over.
func serve(ctx context.Context, o *serveOptions, log *slog.Logger, out io.Writer) error {
	calls, err := net.Listen("tcp", o.listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	defer calls.Close()
	admin, err := net.Listen("tcp", o.adminListen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --admin-listen", err)
	}
	defer admin.Close()
	address, err := advertised(o.advertise, calls.Addr().(*net.TCPAddr))
	if err != nil {
		return err
	}
	security, err := openTLS(o, address)
	if err != nil {
		return err
	}
	etcd, closeEtcd, err := openEtcd(ctx, o, security.credentials(useEtcd, "", log), log)
	if err != nil {
		return err
	}
	defer closeEtcd()
	token, err := rootToken(o)
	if err != nil {
		return err
	}
	if len(token) < shortToken {
		log.Warn("the root admin token is short enough to guess; `openssl rand -hex 32` makes a good one")
	}
	traced, flushSpans, err := tracing.Start(ctx, buildVersion(), log)
	if err != nil {
		return err
	}
	defer flushSpans()
	r := newReplica(o, log, etcd, address, security.credentials(useGRPC, o.tls.serverName, log), traced)
	r.admin = r.newAdminServer(token)
	calls, admin = server.LimitConnections(calls), security.adminListener(server.LimitConnections(admin))

	// The parts outlive ctx: they have to work while the replica hands over.
	running, stopParts := context.WithCancel(context.WithoutCancel(ctx))
	parts, running := errgroup.WithContext(running)
	parts.Go(func() error { return unless(r.grpc.Serve(calls), grpc.ErrServerStopped) })
	parts.Go(func() error { return unless(r.admin.Serve(admin), http.ErrServerClosed) })
	parts.Go(func() error { return r.tiers.Run(running) })
	parts.Go(func() error { return r.joinOnceTiersAreLoaded(running) })
	parts.Go(func() error { certs.Watch(running, security, log, r.metrics); return nil })
	log.Info("starting", "version", buildVersion(), "listen", calls.Addr().String(), "admin", admin.Addr().String(), "advertise", address)

	select {
	case <-r.cluster.Ready():
		r.server.Start()
		close(r.ready)
		log.Info("ready", "accounts", r.tiers.Accounts())
		greet(out, o, calls.Addr(), admin.Addr())
	case <-ctx.Done():
	case <-running.Done():
	}
	select {
	case <-ctx.Done():
		err = r.leave(running)
	case <-running.Done():
	}
	r.grpc.Stop()
	r.admin.Close()
	stopParts()
	return errors.Join(parts.Wait(), err)
}

func newReplica(o *serveOptions, log *slog.Logger, etcd *clientv3.Client, address string, transport credentials.TransportCredentials, traced []grpc.ServerOption) *replica {
	r := &replica{options: o, log: log, metrics: newRegistry(), ready: make(chan struct{})}
	r.registerReadiness()
	r.tiers = tiers.New(tiers.Config{Etcd: etcd, Log: log, Metrics: r.metrics, Now: time.Now, Shadow: o.shadow})
	r.cluster = cluster.New(cluster.Config{
		Etcd: etcd, Exclusive: o.embedded(), Compact: o.etcdCompact, EtcdQuota: int64(o.etcdQuota),
		Address: address, PeerTimeout: o.peerTimeout,
		DialOptions: []grpc.DialOption{grpc.WithTransportCredentials(transport)},
		Capacity:    func() int { return r.tiers.Accounts() + int(o.maxUnregistered) },
		Version:     buildVersion(), Now: time.Now, Log: log, Metrics: r.metrics,
	})
	r.server = server.New(server.Config{
		Tiers: r.tiers, Cluster: r.cluster, AccountKey: o.accountKey, Headers: o.headers,
		Now: time.Now, Log: log, Metrics: r.metrics,
	})
	r.grpc = server.NewGRPC(append(traced, grpc.Creds(transport))...)
	r.server.Register(r.grpc)
	r.cluster.Register(r.grpc)
	return r
}

// joinOnceTiersAreLoaded keeps a replica from owning accounts while it is busy loading.
func (r *replica) joinOnceTiersAreLoaded(ctx context.Context) error {
	select {
	case <-r.tiers.Ready():
		return r.cluster.Run(ctx)
	case <-ctx.Done():
		return nil
	}
}

// leave stops in the order that loses no call and no count.
func (r *replica) leave(ctx context.Context) error {
	r.log.Info("stopping")
	if r.server.Serving(ctx) {
		r.server.Drain()
		time.Sleep(r.options.drain)
	}
	handOver, cancel := context.WithTimeout(ctx, handOverTimeout)
	defer cancel()
	if err := r.cluster.Leave(handOver); err != nil {
		r.log.Warn("leaving without a handover", "error", err)
	}

	lastCalls, cancel := context.WithTimeout(ctx, lastCallsTimeout)
	defer cancel()
	context.AfterFunc(lastCalls, r.grpc.Stop)
	r.grpc.GracefulStop()
	_ = r.admin.Shutdown(lastCalls) // what is still open then is closed

	lastFlush, cancel := context.WithTimeout(ctx, lastFlushTimeout)
	defer cancel()
	if err := r.cluster.Flush(lastFlush); err != nil {
		return fmt.Errorf("stopped without writing the latest usage to etcd: %w", err)
	}
	return nil
}

// advertised is the address that peers dial. One that means "every interface" would lead each to itself.
func advertised(flag string, listening *net.TCPAddr) (string, error) {
	if flag != "" {
		if host, _, err := net.SplitHostPort(flag); err != nil || host == "" || net.ParseIP(host).IsUnspecified() {
			return "", fmt.Errorf("--advertise %q is not a HOST:PORT that another replica could dial", flag)
		}
		return flag, nil
	}
	if !listening.IP.IsUnspecified() {
		return listening.String(), nil
	}
	host, err := os.Hostname()
	if err != nil {
		return "", fmt.Errorf("find this host's name: %w; give --advertise", err)
	}
	return net.JoinHostPort(host, strconv.Itoa(listening.Port)), nil
}

func unless(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}
