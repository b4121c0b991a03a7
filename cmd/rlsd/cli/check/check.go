// Package check has the command that makes rate-limit calls as a gateway would.
package check

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	"example.com/rlsd/server"
)

const maxCalls = 100_000

type options struct {
	address, accountKey, endpoint string
	calls                         int
	cost                          uint64
	timeout                       time.Duration
	tls                           kit.ClientTLS
}

// Commands returns what this package adds to the root command.
func Commands() []*cobra.Command {
	var o options
	var out kit.Output
	cmd := &cobra.Command{
		Use:   "check ACCOUNT | DOMAIN KEY=VALUE...",
		Short: "Make real rate-limit calls, as Envoy would",
		Long: `Make real ShouldRateLimit calls, as Envoy would, and show each answer.

Name an account, or a domain and the entries of a descriptor. A + starts another descriptor of the same call.
With --endpoint, give the account, or a domain and the request's account (or rlsd.key) and remote_address.
The calls spend quota; 'rlsd usage show' only looks. A denial is an answer, so it exits 0.
Where the server has a gateway token, set ` + server.TokenVariable + ` here too.`,
		Example: `  rlsd check acme
  rlsd check acme -n 11
  rlsd check api path=/login remote_address=203.0.113.7 -n 6
  rlsd check api account=acme + remote_address=203.0.113.7
  rlsd check api account=acme rlsd.meter=tokens --cost 600
  rlsd check acme --endpoint "POST /reports"
  rlsd check api remote_address=203.0.113.7 --endpoint "POST /login"
  rlsd check acme --listen rlsd.internal:8081 --tls-ca ca.pem -o json`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			request, report, err := o.parse(args)
			if err != nil {
				return kit.UsageError(cmd, err)
			}
			if strings.Contains(report.Account, "=") {
				out.Remark("%q is read as an account. For a descriptor, put its domain first.", report.Account)
			}
			err = o.run(cmd.Context(), request, report)
			if len(report.Calls) == 0 {
				return err
			}
			// Calls made before a failure were charged, so they are shown too.
			err = errors.Join(out.Print(report, report.table), err)
			for _, meter := range report.metersWithoutLimit {
				out.Remark("No limit applies to the meter %q. Check its spelling: a meter that no plan, contract, key or rule names is not charged.", meter)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.IntVarP(&o.calls, "calls", "n", 1, "how many calls to make")
	flags.Uint64Var(&o.cost, "cost", 1, "`hits` that each call costs")
	flags.StringVar(&o.endpoint, "endpoint", "", "call as a shipped gateway does for a request to `\"METHOD /path\"`")
	flags.StringVar(&o.address, "listen", kit.DefaultListen, "`address` of the server's gRPC port; https:// for TLS")
	flags.StringVar(&o.accountKey, "account-key", "account", "descriptor `entry` that names the account")
	flags.DurationVar(&o.timeout, "timeout", 10*time.Second, "how long to wait for each answer")
	o.tls.Bind(flags)
	out.Bind(cmd)
	return []*cobra.Command{cmd}
}

func (o *options) run(ctx context.Context, request *ratelimitv3.RateLimitRequest, r *report) error {
	hostPort, tlsConfig, err := o.tls.Resolve(o.address)
	if err != nil {
		return err
	}
	transport := insecure.NewCredentials()
	if tlsConfig != nil {
		transport = credentials.NewTLS(tlsConfig)
	}
	conn, err := grpc.NewClient("passthrough:///"+hostPort, grpc.WithTransportCredentials(transport))
	if err != nil {
		return fmt.Errorf("--listen %s: %w", o.address, err)
	}
	defer conn.Close()
	if token := server.TokenFromEnvironment(); token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, server.TokenHeader, token)
	}

	client := ratelimitv3.NewRateLimitServiceClient(conn)
	for range o.calls {
		callCtx, cancel := context.WithTimeout(ctx, o.timeout)
		response, err := client.ShouldRateLimit(callCtx, request)
		cancel()
		if err != nil {
			return o.explain(err)
		}
		r.noteMeters(request, response)
		r.add(response)
	}
	return nil
}

func (o *options) explain(err error) error {
	cause := status.Convert(err)
	switch cause.Code() {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Unimplemented:
		return kit.NoAnswer("rate-limit answer from "+o.address, cause.Message(), "gRPC address with --listen")
	case codes.Unauthenticated:
		return fmt.Errorf("%s wants its gateway token: set %s to the server's value", o.address, server.TokenVariable)
	default:
		return errors.New(cause.Message())
	}
}
