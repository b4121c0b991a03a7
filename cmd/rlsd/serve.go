package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"example.com/rlsd/cluster"
	"example.com/rlsd/internal/logging"
	"example.com/rlsd/internal/memory"
	"example.com/rlsd/server"
)

const (
	defaultListen      = "127.0.0.1:8081"
	defaultAdminListen = "127.0.0.1:8082"

	// defaultClusterDrain gives Envoy's health checks time to turn traffic away.
	defaultClusterDrain = 2 * time.Second
	minPeerTimeout      = 200 * time.Millisecond
)

type serveOptions struct {
	listen, adminListen, advertise string
	adminTokenFile                 string

	dataDir     string
	etcd        []string
	etcdCompact bool
	etcdQuota   byteSize

	etcdUser, etcdPasswordFile string
	tls                        tlsOptions

	accountKey      string
	headers         server.HeaderStyle
	shadow          bool
	maxUnregistered uint32

	drain, peerTimeout  time.Duration
	logLevel, logFormat string
}

func newServeCommand() *cobra.Command {
	o := &serveOptions{headers: server.IETF, etcdQuota: cluster.DefaultEtcdQuota}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the rate-limit service",
		Long: `Run the rate-limit service.

With no --etcd it keeps its data in --data-dir, in an embedded etcd that opens no port.
Replicas that are given the same --etcd find each other and keep one count.`,
		Example: `  rlsd serve
  RLSD_ADMIN_TOKEN=... rlsd serve --etcd etcd-1:2379,etcd-2:2379,etcd-3:2379 --listen 0.0.0.0:8081 --advertise rlsd-1:8081`,
		Args: argsFromUse,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.complete(cmd); err != nil {
				return usageError(cmd, err)
			}
			log, err := logging.New(cmd.ErrOrStderr(), o.logFormat, o.logLevel)
			if err != nil {
				return usageError(cmd, err)
			}
			memory.Tune()
			return serve(cmd.Context(), o, log, cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.listen, "listen", defaultListen, "`address` for ShouldRateLimit, Check, gRPC health and the other replicas")
	flags.StringVar(&o.adminListen, "admin-listen", defaultAdminListen, "`address` for the admin API, the console, /healthz, /readyz and /metrics")
	flags.StringVar(&o.advertise, "advertise", "", "`address` at which the other replicas reach this one (default: --listen, with the host's name for 0.0.0.0)")
	flags.StringVar(&o.adminTokenFile, "admin-token-file", "", "`file` that holds the root admin token, if RLSD_ADMIN_TOKEN is not set")

	flags.StringVar(&o.dataDir, "data-dir", "", "`directory` for the embedded etcd and its admin token (default ~/.local/share/rlsd)")
	flags.StringSliceVar(&o.etcd, "etcd", nil, "use an outside etcd at these `addresses`, HOST:PORT,...")
	flags.BoolVar(&o.etcdCompact, "etcd-compact", true, "discard etcd's old history; turn off only if something else does")
	flags.Var(&o.etcdQuota, "etcd-quota", "etcd's quota, where etcd is older than 3.6 and does not report it")
	flags.StringVar(&o.etcdUser, "etcd-user", "", "log in to etcd as this `user`")
	flags.StringVar(&o.etcdPasswordFile, "etcd-password-file", "", "`file` that holds that user's password, if "+etcdPasswordVariable+" is not set")
	o.tls.bind(flags)

	flags.StringVar(&o.accountKey, "account-key", "account", "`key` of the descriptor entry that holds the account")
	flags.Var(&o.headers, "headers", "quota headers: ietf, x-ratelimit or none")
	flags.BoolVar(&o.shadow, "shadow", false, "let every request pass, and count those that would be denied")
	flags.Uint32Var(&o.maxUnregistered, "max-unregistered", 1_000_000, "room for this `many` counters beyond the registered accounts; further ids share one")

	flags.DurationVar(&o.drain, "drain", 0, "on SIGTERM, time to go on answering after reporting not serving (default 2s with --etcd, else 0s)")
	flags.DurationVar(&o.peerTimeout, "peer-timeout", cluster.DefaultPeerTimeout, "silence after which a replica's accounts go to the others")
	flags.StringVar(&o.logLevel, "log-level", "info", "`level`: debug, info, warn or error")
	flags.StringVar(&o.logFormat, "log-format", "text", "`format`: text or json")
	return cmd
}

func (o *serveOptions) embedded() bool { return len(o.etcd) == 0 }

// complete fills in the defaults that depend on other flags, and checks the rest.
func (o *serveOptions) complete(cmd *cobra.Command) error {
	if o.embedded() && o.dataDir == "" {
		o.dataDir = defaultDataDir()
	} else if o.embedded() {
		// The commands that the greeting suggests may run in another directory.
		if absolute, err := filepath.Abs(o.dataDir); err == nil {
			o.dataDir = absolute
		}
	}
	if !o.embedded() && !cmd.Flags().Changed("drain") {
		o.drain = defaultClusterDrain
	}
	switch {
	case o.embedded() && o.dataDir == "":
		return errors.New("there is no home directory to keep the data in; give --data-dir or --etcd")
	case !o.embedded() && o.dataDir != "":
		return errors.New("give --data-dir or --etcd, not both: with an outside etcd nothing is kept on disk")
	case o.embedded() && o.etcdUser != "":
		return errors.New("--etcd-user needs --etcd: the embedded etcd has no users")
	case o.accountKey == "":
		return errors.New("--account-key is empty")
	case o.drain < 0:
		return errors.New("--drain is negative")
	case o.peerTimeout < minPeerTimeout:
		return fmt.Errorf("--peer-timeout must be at least %s", minPeerTimeout)
	}
	return o.tls.complete(o.etcd)
}
