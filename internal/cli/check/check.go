package check

import (
	"context"
	"errors"
	"fmt"
	"time"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"example.com/rlsd/internal/cli/kit"
)

const maxCheckCalls = 100_000

type checkOptions struct {
	address, accountKey string
	calls               int
	timeout             time.Duration
	tls                 kit.ClientTLS
}

type checkReport struct {
	Account string        `json:"account"`
	Allowed int           `json:"allowed"`
	Denied  int           `json:"denied"`
	Calls   []checkAnswer `json:"calls"`
}

// checkAnswer describes the binding window, of which an unlimited account has none.
type checkAnswer struct {
	Allowed           bool    `json:"allowed"`
	Window            string  `json:"window,omitempty"`
	Limit             *uint32 `json:"limit,omitempty"`
	Remaining         *uint32 `json:"remaining,omitempty"`
	RetryAfterSeconds int64   `json:"retry_after_seconds"`
}

func newCheckCommand() *cobra.Command {
	var options checkOptions
	var out kit.Output
	cmd := &cobra.Command{
		Use:   "check ACCOUNT",
		Short: "Make real rate-limit calls, as Envoy would",
		Long: `Make real ShouldRateLimit calls for an account, as Envoy would, and show each answer.

The calls spend the account's quota; 'rlsd usage show' only looks. A denial is an answer, so it exits 0.`,
		Example: `  rlsd check acme
  rlsd check acme -n 11
  rlsd check acme --listen rlsd.internal:8081 --tls-ca ca.pem -o json`,
		Args:              kit.ArgsFromUse,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.calls < 1 || options.calls > maxCheckCalls {
				return kit.UsageError(cmd, fmt.Errorf("-n must be 1 to %d", maxCheckCalls))
			}
			report, err := options.run(cmd.Context(), args[0])
			if len(report.Calls) == 0 {
				return err
			}
			// Calls made before a failure were charged, so they are shown too.
			return errors.Join(out.Print(report, report.table), err)
		},
	}
	flags := cmd.Flags()
	flags.IntVarP(&options.calls, "calls", "n", 1, "how many calls to make")
	flags.StringVar(&options.address, "listen", kit.DefaultListen, "`address` of the server's gRPC port; https:// for TLS")
	flags.StringVar(&options.accountKey, "account-key", "account", "descriptor `entry` that names the account")
	flags.DurationVar(&options.timeout, "timeout", 10*time.Second, "how long to wait for each answer")
	options.tls.Bind(flags)
	out.Bind(cmd)
	return cmd
}

func (o *checkOptions) run(ctx context.Context, account string) (checkReport, error) {
	report := checkReport{Account: account}
	hostPort, tlsConfig, err := o.tls.Resolve(o.address)
	if err != nil {
		return report, err
	}
	transport := insecure.NewCredentials()
	if tlsConfig != nil {
		transport = credentials.NewTLS(tlsConfig)
	}
	conn, err := grpc.NewClient("passthrough:///"+hostPort, grpc.WithTransportCredentials(transport))
	if err != nil {
		return report, fmt.Errorf("--listen %s: %w", o.address, err)
	}
	defer conn.Close()

	client := ratelimitv3.NewRateLimitServiceClient(conn)
	request := &ratelimitv3.RateLimitRequest{
		Domain: "rlsd-check",
		Descriptors: []*commonv3.RateLimitDescriptor{{
			Entries: []*commonv3.RateLimitDescriptor_Entry{{Key: o.accountKey, Value: account}},
		}},
	}
	for range o.calls {
		callCtx, cancel := context.WithTimeout(ctx, o.timeout)
		response, err := client.ShouldRateLimit(callCtx, request)
		cancel()
		if err != nil {
			return report, o.explain(err)
		}
		report.add(response)
	}
	return report, nil
}

func (o *checkOptions) explain(err error) error {
	cause := status.Convert(err)
	switch cause.Code() {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Unimplemented:
		return kit.NoAnswer("rate-limit answer from "+o.address, cause.Message(), "gRPC address with --listen")
	default:
		return errors.New(cause.Message())
	}
}

func (r *checkReport) add(response *ratelimitv3.RateLimitResponse) {
	answer := checkAnswer{
		Allowed:           response.GetOverallCode() == ratelimitv3.RateLimitResponse_OK,
		RetryAfterSeconds: int64(response.GetDynamicMetadata().GetFields()["retry_after_seconds"].GetNumberValue()),
	}
	for _, descriptor := range response.GetStatuses() {
		if limit := descriptor.GetCurrentLimit(); limit != nil {
			answer.Window, answer.Limit, answer.Remaining = limit.GetName(), new(limit.GetRequestsPerUnit()), new(descriptor.GetLimitRemaining())
		}
	}
	if answer.Allowed {
		r.Allowed++
	} else {
		r.Denied++
	}
	r.Calls = append(r.Calls, answer)
}

func (r *checkReport) table(t *kit.Table) {
	t.Row("CALL", "RESULT", "WINDOW", "REMAINING", "RETRY AFTER")
	for i, answer := range r.Calls {
		result, remaining, wait := "OK", "no limit", ""
		if !answer.Allowed {
			result, wait = "OVER_LIMIT", fmt.Sprintf("%ds", answer.RetryAfterSeconds)
		}
		if answer.Limit != nil {
			remaining = fmt.Sprintf("%d of %d", *answer.Remaining, *answer.Limit)
		}
		t.Row(i+1, result, answer.Window, remaining, wait)
	}
	t.Line("%d allowed, %d denied", r.Allowed, r.Denied)
}
