// Package limiter takes a Call to its Verdict. It reads the API key, finds the
// counters and limits that apply, has them charged all or nothing, and applies
// suspension and shadow mode. It knows no wire format, and not where accounts
// are stored or which replica owns a counter.
package limiter

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/rlsd/internal/logging"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/rules"
)

// Accounts answers from memory, since every call asks it.
type Accounts interface {
	// Authenticate finds the account of an API key that is in force.
	Authenticate(key string, now time.Time) (account string, ok bool)
	// Limits says what applies to an account, registered or not.
	Limits(account string, now time.Time) tiers.Grant
	// Settings are those of the whole service.
	Settings() *tiers.Settings
}

// Counters keeps the usage.
type Counters interface {
	// Decide fills in the call's outcome, and returns its Err.
	Decide(ctx context.Context, call *meter.Call, now time.Time) error
	// DecideBatch does the same for calls that are independent of each other.
	DecideBatch(ctx context.Context, calls []*meter.Call, now time.Time)
	// NoteDenial adds a denial to an account's history.
	NoteDenial(accountKey string, shadow bool, now int64)
}

// Config is what a Limiter needs.
type Config struct {
	Accounts Accounts
	Counters Counters
	// Rules may be nil.
	Rules *rules.Registry
	// AccountKey names the descriptor entry that holds the account.
	AccountKey string
	// Shadow puts this replica in shadow mode, whatever the settings say.
	Shadow  bool
	Now     func() time.Time
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Limiter decides calls. It is safe for concurrent use.
type Limiter struct {
	config     Config
	accountKey []byte
	metrics    *metrics
	unmatched  *logging.Problem
}

// New returns a Limiter.
func New(config Config) *Limiter {
	return &Limiter{
		config: config, accountKey: []byte(config.AccountKey), metrics: newMetrics(config.Metrics),
		unmatched: logging.NewProblem(config.Log,
			"a descriptor names no account and matches no rule, so it limits nothing; check Envoy's rate_limits, the rules and --account-key"),
	}
}

// Settings are those of the whole service, which the errors need.
func (l *Limiter) Settings() *tiers.Settings { return l.config.Accounts.Settings() }

// Decide fills in the call's Verdict. It returns the call's Err.
func (l *Limiter) Decide(ctx context.Context, call *Call) error {
	now := l.config.Now()
	if l.prepare(call, now) {
		call.Err = l.config.Counters.Decide(ctx, &call.charge, now)
	}
	if call.Err == nil {
		l.conclude(ctx, call, now)
		l.metrics.latency.Observe(l.config.Now().Sub(now).Seconds())
	}
	return call.Err
}

// DecideBatch decides each call on its own, as Decide would, and asks the counters once for all of them.
func (l *Limiter) DecideBatch(ctx context.Context, calls []*Call) {
	now := l.config.Now()
	charges := make([]*meter.Call, 0, len(calls))
	for _, call := range calls {
		if l.prepare(call, now) {
			charges = append(charges, &call.charge)
		}
	}
	l.config.Counters.DecideBatch(ctx, charges, now)
	for _, call := range calls {
		if call.Err == nil {
			call.Err = call.charge.Err
		}
		if call.Err == nil {
			l.conclude(ctx, call, now)
		}
	}
	l.metrics.latency.Observe(l.config.Now().Sub(now).Seconds())
}

// CheckKey says whose key one of the credentials is, and charges nothing. The
// outcome is Allowed, Unauthorized or Suspended.
func (l *Limiter) CheckKey(credentials ...[]byte) Verdict {
	now := l.config.Now()
	verdict := Verdict{Settings: l.Settings(), Now: now.Unix()}
	for _, credential := range credentials {
		l.tryCredential(&verdict, credential, now)
	}
	if l.finishKeyCheck(&verdict) {
		l.checkKeyOwner(&verdict, now)
	}
	return verdict
}

// checkKeyOwner denies the key of a suspended account, where no charge would find that out.
func (l *Limiter) checkKeyOwner(verdict *Verdict, now time.Time) {
	if grant := l.config.Accounts.Limits(verdict.KeyOwner, now); grant.Suspended {
		l.suspend(verdict, verdict.KeyOwner, grant.Plan)
	}
}

func (l *Limiter) suspend(verdict *Verdict, account, plan string) {
	verdict.Outcome, verdict.Account, verdict.Plan = Suspended, account, plan
	l.metrics.decisions.WithLabelValues("suspended", plan, "").Inc()
}
