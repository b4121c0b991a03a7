// Package serve has the command that runs a replica. It turns flags into a
// replica.Config, and explains in terms of flags whatever is wrong with them.
package serve

import (
	"context"
	"io"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	"example.com/rlsd/internal/logging"
	"example.com/rlsd/internal/tuning"
	"example.com/rlsd/server/replica"
)

// options is a replica's config, and the flags from which the rest of it is made.
type options struct {
	replica.Config

	listen, adminListen string
	adminTokenFile      string
	etcdURLs            []string
	etcdPasswordFile    string
	tls                 tlsOptions
	gateway             gatewayOptions
	logFormat           string

	stderr func() io.Writer
}

// A flagGroup adds the flags of one topic. The function that it returns runs once
// they are parsed: it fills in the defaults that depend on other flags, and checks the rest.
type flagGroup func(*pflag.FlagSet) (check func() error)

// flagGroups is in the order of the help. A group's check may rely on those before it.
func (o *options) flagGroups() []flagGroup {
	return []flagGroup{
		o.portFlags,
		o.gatewayFlags,
		o.etcdFlags,
		o.tlsFlags,
		o.oidcFlags,
		o.decisionFlags,
		o.rulesFlags,
		o.clusterFlags,
		o.logFlags,
	}
}

// NewCommand returns `rlsd serve`.
func NewCommand(version string, now func() time.Time, uptime func() time.Duration) *cobra.Command {
	o := &options{Config: replica.Config{Version: version, Now: now, Uptime: uptime}}
	var checks []func() error
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the rate-limit service",
		Long: `Run the rate-limit service.

With no --etcd it keeps its data in --data-dir, in an embedded etcd that opens no port.
Replicas that are given the same --etcd find each other and keep one count.`,
		Example: `  rlsd serve
  RLSD_ADMIN_TOKEN=... rlsd serve --etcd etcd-1:2379,etcd-2:2379,etcd-3:2379 --listen 0.0.0.0:8081 --advertise rlsd-1:8081`,
		Args: kit.ArgsFromUse,
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, check := range checks {
				if err := check(); err != nil {
					return kit.UsageError(cmd, err)
				}
			}
			return o.serve(cmd.Context(), cmd.OutOrStdout())
		},
	}
	o.stderr = cmd.ErrOrStderr
	cmd.Flags().SortFlags = false
	for _, group := range o.flagGroups() {
		checks = append(checks, group(cmd.Flags()))
	}
	return cmd
}

func (o *options) serve(ctx context.Context, out io.Writer) error {
	if err := o.open(); err != nil {
		return err
	}
	tuning.ForServing()
	running, err := replica.Start(ctx, o.Config)
	if err != nil {
		return err
	}
	select {
	case <-running.Ready():
		o.greet(out)
	case <-running.Stopped():
	}
	return running.Wait()
}

func (o *options) portFlags(flags *pflag.FlagSet) func() error {
	flags.StringVar(&o.listen, "listen", kit.DefaultListen, "`address` for ShouldRateLimit, Check, gRPC health and the other replicas")
	flags.StringVar(&o.adminListen, "admin-listen", kit.DefaultAdminListen, "`address` for the admin API, the console, /healthz, /readyz and /metrics")
	flags.StringVar(&o.Advertise, "advertise", "", "`address` at which the other replicas reach this one (default: --listen, with the host's name for 0.0.0.0)")
	flags.StringVar(&o.adminTokenFile, kit.TokenFileFlag, "", "`file` that holds the root admin token, in place of RLSD_ADMIN_TOKEN")
	return func() error { return nil }
}

func (o *options) logFlags(flags *pflag.FlagSet) func() error {
	level := flags.String("log-level", "info", "`level`: debug, info, warn or error")
	flags.StringVar(&o.logFormat, "log-format", "text", "`format`: text or json")
	return func() (err error) {
		o.Log, err = logging.New(o.stderr(), o.logFormat, *level)
		return err
	}
}
