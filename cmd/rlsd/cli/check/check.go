// Package check has the command that makes rate-limit calls as a gateway would.
package check

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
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
	address, accountKey string
	calls               int
	cost                uint32
	timeout             time.Duration
	tls                 kit.ClientTLS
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
The calls spend quota; 'rlsd usage show' only looks. A denial is an answer, so it exits 0.
Where the server has a gateway token, set ` + server.TokenVariable + ` here too.`,
		Example: `  rlsd check acme
  rlsd check acme -n 11
  rlsd check api path=/login remote_address=203.0.113.7 -n 6
  rlsd check api account=acme + remote_address=203.0.113.7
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
			return errors.Join(out.Print(report, report.table), err)
		},
	}
	flags := cmd.Flags()
	flags.IntVarP(&o.calls, "calls", "n", 1, "how many calls to make")
	flags.Uint32Var(&o.cost, "cost", 1, "`hits` that each call costs")
	flags.StringVar(&o.address, "listen", kit.DefaultListen, "`address` of the server's gRPC port; https:// for TLS")
	flags.StringVar(&o.accountKey, "account-key", "account", "descriptor `entry` that names the account")
	flags.DurationVar(&o.timeout, "timeout", 10*time.Second, "how long to wait for each answer")
	o.tls.Bind(flags)
	out.Bind(cmd)
	return []*cobra.Command{cmd}
}

func (o *options) parse(args []string) (*ratelimitv3.RateLimitRequest, *report, error) {
	switch {
	case o.calls < 1 || o.calls > maxCalls:
		return nil, nil, fmt.Errorf("-n must be 1 to %d", maxCalls)
	case o.cost == 0:
		return nil, nil, errors.New("--cost must be at least 1")
	case len(args) == 0 || args[0] == "":
		return nil, nil, errors.New("ACCOUNT is missing")
	case len(args) == 1:
		account := &commonv3.RateLimitDescriptor{Entries: []*commonv3.RateLimitDescriptor_Entry{{Key: o.accountKey, Value: args[0]}}}
		return &ratelimitv3.RateLimitRequest{Domain: "rlsd-check", HitsAddend: o.cost, Descriptors: []*commonv3.RateLimitDescriptor{account}},
			&report{Account: args[0]}, nil
	case strings.Contains(args[0], "="):
		return nil, nil, errors.New("DOMAIN is missing: it comes before the entries")
	}
	descriptors, err := parseDescriptors(args[1:])
	return &ratelimitv3.RateLimitRequest{Domain: args[0], HitsAddend: o.cost, Descriptors: descriptors}, &report{Domain: args[0]}, err
}

func parseDescriptors(args []string) ([]*commonv3.RateLimitDescriptor, error) {
	descriptors := []*commonv3.RateLimitDescriptor{{}}
	for i, arg := range args {
		last := descriptors[len(descriptors)-1]
		switch key, value, isEntry := strings.Cut(arg, "="); {
		case isEntry && key != "":
			last.Entries = append(last.Entries, &commonv3.RateLimitDescriptor_Entry{Key: key, Value: value})
		case arg == "+" && len(last.Entries) > 0 && i < len(args)-1:
			descriptors = append(descriptors, &commonv3.RateLimitDescriptor{})
		default:
			return nil, fmt.Errorf("unexpected argument %q: an entry is KEY=VALUE, and a + stands between two descriptors", arg)
		}
	}
	return descriptors, nil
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
