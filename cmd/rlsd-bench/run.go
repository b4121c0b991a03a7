package main

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd-bench/bench"
	"example.com/rlsd/internal/certs"
)

type runFlags struct {
	bench.Config
	api, domain, key, caFile, output string
	descriptors                      []string
	batch                            int
}

func newRunCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run ADDRESS...",
		Short: "Send calls to one or more replicas and report speed, latency and cost",
		Long: `Send calls to one or more replicas and report speed, latency and cost.

The addresses take calls in turn. By default each answer starts a new call. With
--rate, calls follow a fixed schedule and are timed from when they were due.
The calls are real: they spend the quota of accounts bench-0000001 and up.
If RLSD_GATEWAY_TOKEN is set, each call carries it.`,
		Example: `  rlsd-bench run 127.0.0.1:8081 --pid 4242
  rlsd-bench run 127.0.0.1:8081 127.0.0.1:8181 127.0.0.1:8281 --rate 10000 -o json`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, addresses []string) (err error) {
			if f.output != "table" && f.output != "json" {
				return fmt.Errorf("--output must be table or json, not %q", f.output)
			}
			f.Addresses, f.Token = addresses, os.Getenv("RLSD_GATEWAY_TOKEN")
			if f.Protocol, err = f.protocol(); err != nil {
				return err
			}
			if cmd.Flags().Changed("batch") {
				if f.Protocol, err = f.Protocol.Batch(f.batch); err != nil {
					return err
				}
			}
			if f.TLS, err = trust(f.caFile); err != nil {
				return err
			}
			result, err := bench.Run(cmd.Context(), f.Config)
			if err != nil {
				return err
			}
			if f.output == "json" {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(result)
			}
			return result.WriteTable(cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.api, "api", "ratelimit", "what to call: ratelimit (ShouldRateLimit), check (ext_authz) or gubernator")
	flags.StringVar(&f.domain, "domain", "bench", "rate-limit domain")
	flags.StringSliceVar(&f.descriptors, "descriptors", []string{"account"}, "send a descriptor for each KEY=VALUE; a KEY alone takes the account as its value")
	flags.IntVar(&f.batch, "batch", 0, "send batches of this many decisions")
	flags.StringVar(&f.key, "key", "", "API key for --api check")
	flags.StringVar(&f.caFile, "tls-ca", "", "use TLS, and trust the certificates in this PEM file")
	flags.BoolVar(&f.RequestID, "request-id", false, "send x-request-id with each call")
	flags.DurationVar(&f.Deadline, "deadline", 0, "send this gRPC deadline with each call")
	flags.IntVar(&f.Accounts, "accounts", 10_000, "accounts to spread the calls over, in random order")
	flags.IntVar(&f.Connections, "connections", 2, "connections to each address")
	flags.IntVar(&f.InFlight, "in-flight", 128, "calls to keep open, in all, without --rate")
	flags.IntVar(&f.Rate, "rate", 0, "calls a second, in all; 0 for as many as are answered")
	flags.IntVar(&f.Prime, "prime", 0, "calls for each account before the warm-up, to create or spend its counters")
	flags.DurationVar(&f.WarmUp, "warm-up", time.Second, "time under load before measuring")
	flags.DurationVar(&f.Duration, "duration", 5*time.Second, "time to measure")
	flags.DurationVar(&f.Timeout, "timeout", 10*time.Second, "give up after this long without an answer")
	flags.IntSliceVar(&f.ServerPIDs, "pid", nil, "server processes whose CPU and memory to add up, the store's included (Linux)")
	flags.StringVarP(&f.output, "output", "o", "table", "table or json")
	return cmd
}

func (f *runFlags) protocol() (bench.Protocol, error) {
	switch f.api {
	case "ratelimit":
		return bench.ShouldRateLimit(f.domain, f.descriptors)
	case "check":
		if f.key == "" {
			return bench.Protocol{}, errors.New("--api check needs --key: make one with `rlsd key create`")
		}
		return bench.Check(f.key)
	case "gubernator":
		return bench.Gubernator(), nil
	default:
		return bench.Protocol{}, fmt.Errorf("--api must be ratelimit, check or gubernator, not %q", f.api)
	}
}

// trust returns no TLS configuration when there is no file.
func trust(caFile string) (*tls.Config, error) {
	if caFile == "" {
		return nil, nil
	}
	source, err := certs.Open(certs.Files{ServerCA: caFile}, nil)
	if err != nil {
		return nil, fmt.Errorf("--tls-ca: %w", err)
	}
	return source.ClientConfig(), nil
}
