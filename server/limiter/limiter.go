// Package limiter takes a Call to its Verdict. It reads the API key, finds the
// counters and limits that apply, has them charged all or nothing, and applies
// suspension and shadow mode. It knows no wire format, and not where accounts
// are stored or which replica owns a counter.
package limiter

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/denials"
	"example.com/rlsd/internal/logging"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/credential"
	"example.com/rlsd/tiers/rules"
)

// Grants says what an account may use.
type Grants interface {
	// ReadGrant fills in what applies to an account, registered or not. It reuses the grant's memory.
	ReadGrant(grant *tiers.Grant, account string, now time.Time)
}

// Accounts answers from memory, since every call asks it.
type Accounts interface {
	Grants
	credential.Keys
	// ReadKey fills in what applies to an API key, and reports whether the key is in force.
	ReadKey(key *tiers.KeyGrant, secret string, now time.Time) bool
	// ReadKeyByID is ReadKey for a key that has been checked before.
	ReadKeyByID(key *tiers.KeyGrant, account, id string, now time.Time) bool
	// KnownMeter reports whether any plan, contract or key names a meter.
	KnownMeter(name string) bool
	// Meters lists the meters that KnownMeter knows.
	Meters() []string
	// Settings are those of the whole service.
	Settings() *tiers.Settings
}

// Decider has the counters' owners decide a call.
type Decider interface {
	// Decide fills in the call's outcome, and returns its Err.
	Decide(ctx context.Context, call *counters.Call, now time.Time) error
}

// Counters keeps the usage.
type Counters interface {
	Decider
	// DecideBatch decides calls that are independent of each other.
	DecideBatch(ctx context.Context, calls []*counters.Call, now time.Time)
	// Note adds denied calls, or units that only shadow mode let through, to an account's history.
	Note(note counters.Delta, now int64)
	// NoteUse records the day on which an API key was last used.
	NoteUse(account, id string, now int64)
	// Secret is known to all replicas and to nobody else. It signs tickets.
	Secret() string
}

// Config is what a Limiter needs.
type Config struct {
	Accounts Accounts
	Counters Counters
	// Rules may be nil.
	Rules *rules.Registry
	// Denials gets the cause of each denial. It may be nil.
	Denials *denials.Log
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
	// Each of these is a caller's mistake that would otherwise go unnoticed.
	unmatched, unknownMeter, badReport, endlessCall *logging.FailureLog
}

// New returns a Limiter.
func New(config Config) *Limiter {
	newLog := func(message string) *logging.FailureLog { return logging.NewFailureLog(config.Log, message) }
	config.Denials = cmp.Or(config.Denials, denials.NewLog())
	return &Limiter{
		config: config, accountKey: []byte(config.AccountKey), metrics: newMetrics(config.Metrics),
		unmatched:    newLog("a descriptor names no account and matches no rule, so it limits nothing; check Envoy's rate_limits, the rules and --account-key"),
		unknownMeter: newLog("a call names a meter that no plan, contract, key or rule names, so that meter was not charged"),
		badReport:    newLog("a report of a request's cost was refused, so its estimate stands"),
		endlessCall:  newLog("a concurrent limit is not enforced, because the caller does not report when its requests end; nginx, Caddy and Traefik never do"),
	}
}

// Settings are those of the whole service, which the errors need.
func (l *Limiter) Settings() *tiers.Settings { return l.config.Accounts.Settings() }

// Decide fills in the call's Verdict. It returns the call's Err.
func (l *Limiter) Decide(ctx context.Context, call *Call) error {
	now := l.config.Now()
	call.Err = l.prepare(ctx, call, now)
	for _, part := range call.parts() {
		if call.Err == nil && len(part.Requests) > 0 {
			call.Err = l.config.Counters.Decide(ctx, part, now)
		}
	}
	if call.Err == nil {
		call.Err = l.conclude(ctx, call, now)
		l.metrics.latency.Observe(l.config.Now().Sub(now).Seconds())
	}
	return call.Err
}

// DecideBatch decides each call on its own, as Decide would, and asks the counters once for all of them.
func (l *Limiter) DecideBatch(ctx context.Context, calls []*Call) {
	now := l.config.Now()
	parts := make([]*counters.Call, 0, len(calls))
	for _, call := range calls {
		call.Err = l.prepare(ctx, call, now)
		for _, part := range call.parts() {
			if call.Err == nil && len(part.Requests) > 0 {
				parts = append(parts, part)
			}
		}
	}
	l.config.Counters.DecideBatch(ctx, parts, now)
	for _, call := range calls {
		call.Err = cmp.Or(call.Err, call.settlement.Err, call.charge.Err)
		if call.Err == nil {
			call.Err = l.conclude(ctx, call, now)
		}
	}
	l.metrics.latency.Observe(l.config.Now().Sub(now).Seconds())
}

// CheckKey says whose key one of the credentials is, and charges nothing. The
// outcome is Allowed, Unauthorized or Suspended.
func (l *Limiter) CheckKey(credentials ...[]byte) Verdict {
	now := l.config.Now()
	verdict, key := Verdict{Settings: l.Settings(), Now: now.Unix()}, &tiers.KeyGrant{}
	for _, header := range credentials {
		l.tryCredential(&verdict, key, header, now)
	}
	if l.finishKeyCheck(&verdict) {
		l.checkKeyOwner(&verdict, now)
	}
	if verdict.Outcome == Suspended {
		l.recordCause(&verdict)
	}
	return verdict
}

// checkKeyOwner denies the key of a suspended account, where no charge would find that out.
func (l *Limiter) checkKeyOwner(verdict *Verdict, now time.Time) {
	var grant tiers.Grant
	l.config.Accounts.ReadGrant(&grant, verdict.KeyOwner, now)
	if grant.Suspended {
		l.suspend(verdict, verdict.KeyOwner, grant.Plan)
	}
}

// conceal takes our API keys out of a text that is about to be kept or logged.
func (l *Limiter) conceal(text string) string { return credential.Conceal(l.config.Accounts, text) }

func (l *Limiter) suspend(verdict *Verdict, account, plan string) {
	verdict.Outcome, verdict.Account, verdict.Plan = Suspended, account, plan
	l.metrics.decisions.WithLabelValues("suspended", plan, "").Inc()
}
