// Package bench drives a rate-limit service over gRPC and measures it.
package bench

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"time"
)

// Config describes a run.
type Config struct {
	// Addresses take the calls in turn, so each gets the same number however fast it is.
	Addresses []string
	Protocol  Protocol
	TLS       *tls.Config
	Token     string        // the gateway token, if the service wants one
	RequestID bool          // send x-request-id
	Deadline  time.Duration // send grpc-timeout, unless 0
	Accounts  int

	Connections int // to each address
	InFlight    int // calls kept open when Rate is 0
	Rate        int // calls a second, whatever the answers do; 0 for a closed loop

	Prime    int // calls for each account, before the warm-up
	WarmUp   time.Duration
	Duration time.Duration
	Timeout  time.Duration // how long the server may be silent before the run fails

	ServerPIDs []int // processes whose CPU time and memory are summed
}

func (cfg Config) check() error {
	switch {
	case len(cfg.Addresses) == 0:
		return errors.New("give at least one address")
	case cfg.Connections < 1 || cfg.InFlight < 1 || cfg.Duration <= 0 || cfg.Timeout <= 0:
		return errors.New("connections, calls in flight, duration and timeout must be above 0")
	case cfg.Rate < 0 || cfg.Prime < 0 || cfg.WarmUp < 0 || cfg.Deadline < 0:
		return errors.New("rate, priming calls, warm-up and deadline cannot be negative")
	}
	return checkAccounts(cfg.Accounts)
}

// Run primes and warms up the service, then measures it.
func Run(ctx context.Context, cfg Config) (Result, error) {
	if err := cfg.check(); err != nil {
		return Result{}, err
	}
	accounts := newDeck(cfg.Accounts)
	if cfg.Prime > 0 {
		closedLoop := cfg
		closedLoop.Rate = 0
		if _, err := measure(ctx, closedLoop, accounts, int64((cfg.Prime*cfg.Accounts-1)/cfg.Protocol.decisions+1), math.MaxInt64); err != nil {
			return Result{}, fmt.Errorf("prime: %w", err)
		}
	}
	if cfg.WarmUp > 0 {
		if _, err := measure(ctx, cfg, accounts, math.MaxInt64, cfg.WarmUp); err != nil {
			return Result{}, fmt.Errorf("warm up: %w", err)
		}
	}
	return measure(ctx, cfg, accounts, math.MaxInt64, cfg.Duration)
}
