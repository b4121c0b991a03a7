// Package limitertest gives tests a Limiter on the real meter and the real rules,
// with accounts in a map and a clock that the test sets.
package limitertest

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/meter"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/limiter"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/rules"
)

// Midnight is where the clock starts: 2030-01-01T00:00:00Z.
const Midnight = 1893456000

// Fixture is a Limiter and all that lies below it. An account that has no grant is on Launch.
type Fixture struct {
	*limiter.Limiter
	Metrics *prometheus.Registry
	// BeforeDecide, if set, runs before the counters decide a call. Its error is the call's.
	BeforeDecide func(*meter.Call) error

	rules    *rules.Registry
	table    *meter.Table
	second   atomic.Int64
	settings atomic.Pointer[tiers.Settings]

	mu      sync.RWMutex
	grants  map[string]tiers.Grant
	keys    map[string]string
	denials map[Denial]int
	logs    bytes.Buffer
}

// Denial is one kind of entry in an account's history.
type Denial struct {
	Account string
	Shadow  bool
}

// New returns a Fixture with no rules and no keys.
func New(edits ...func(*limiter.Config)) *Fixture {
	f := &Fixture{
		Metrics: prometheus.NewRegistry(), rules: rules.NewRegistry(), table: meter.NewTable(meter.Room{}),
		grants: map[string]tiers.Grant{}, keys: map[string]string{}, denials: map[Denial]int{},
	}
	f.SetSettings(func(*tiers.Settings) {})
	config := limiter.Config{
		Accounts: accounts{f}, Counters: counters{f}, Rules: f.rules, AccountKey: "account",
		Now: func() time.Time { return time.Unix(Midnight+f.second.Load(), 0) },
		Log: slog.New(slog.NewTextHandler(logWriter{f}, nil)), Metrics: f.Metrics,
	}
	for _, edit := range edits {
		edit(&config)
	}
	f.Limiter = limiter.New(config)
	return f
}

// At sets the clock, in seconds after Midnight.
func (f *Fixture) At(second int64) { f.second.Store(second) }

// SetSettings puts an edited copy of the default settings in force.
func (f *Fixture) SetSettings(edit func(*tiers.Settings)) {
	settings := tiers.DefaultSettings()
	edit(settings)
	f.settings.Store(settings)
}

// SetRules puts the rules of one YAML file in force, and returns its domain.
func (f *Fixture) SetRules(t testing.TB, yaml string) *rules.Domain {
	domains, err := rules.Load([]rules.File{{Name: "rules.yaml", Text: []byte(yaml)}}, rules.Options{AccountKey: "account"})
	require.NoError(t, err)
	f.rules.Replace(rules.Files, domains)
	return domains[0]
}

// EditGrant changes what applies to an account.
func (f *Fixture) EditGrant(account string, edit func(*tiers.Grant)) {
	grant := accounts{f}.Limits(account, time.Time{})
	edit(&grant)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.grants[account] = grant
}

// SetLimits gives an account limits of its own.
func (f *Fixture) SetLimits(account string, limits meter.Limits) {
	f.EditGrant(account, func(g *tiers.Grant) { g.Limits = limits.Quota() })
}

// AddKey puts an API key in force.
func (f *Fixture) AddKey(key, account string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.keys[key] = account
}

// Used is what an account has used of its day.
func (f *Fixture) Used(account string) int {
	look := meter.Request{Key: meter.AccountKey(account), Limits: meter.NoLimits(), Kind: meter.Look, Cost: 1}
	return int(f.table.Decide(&look, Midnight+f.second.Load()).Used[meter.Day])
}

// Denials is what the limiter has added to the accounts' history.
func (f *Fixture) Denials() map[Denial]int { return f.denials }

// Logs is all that the limiter has logged.
func (f *Fixture) Logs() string {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.logs.String()
}

// Metric sums the series of a counter whose labels include all these values.
func (f *Fixture) Metric(t testing.TB, name string, values ...string) (sum int) {
	families, err := f.Metrics.Gather()
	require.NoError(t, err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			missing := slices.Clone(values)
			for _, label := range series.GetLabel() {
				missing = slices.DeleteFunc(missing, func(value string) bool { return value == label.GetValue() })
			}
			if family.GetName() == name && len(missing) == 0 {
				sum += int(series.GetCounter().GetValue())
			}
		}
	}
	return sum
}

type logWriter struct{ *Fixture }

func (w logWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.logs.Write(line)
}

type accounts struct{ *Fixture }

func (a accounts) Authenticate(key string, _ time.Time) (string, bool) {
	a.mu.RLock()
	defer a.mu.RUnlock()
	account, ok := a.keys[key]
	return account, ok
}

func (a accounts) Limits(account string, _ time.Time) tiers.Grant {
	a.mu.RLock()
	defer a.mu.RUnlock()
	grant, ok := a.grants[account]
	if !ok {
		grant = tiers.Grant{Limits: quota.RequestLimits(10, 600, 7200), Plan: "launch"}
	}
	grant.Shadow = grant.Shadow || a.Settings().Shadow
	return grant
}

func (a accounts) Settings() *tiers.Settings { return a.settings.Load() }

// counters is a cluster of one replica.
type counters struct{ *Fixture }

func (c counters) Decide(_ context.Context, call *meter.Call, now time.Time) error {
	if c.BeforeDecide != nil {
		if call.Err = c.BeforeDecide(call); call.Err != nil {
			return call.Err
		}
	}
	call.Decisions = slices.Grow(call.Decisions[:0], len(call.Requests))[:len(call.Requests)]
	call.Denied = !c.table.DecideGroup(call.Requests, call.Decisions, now.Unix(), true)
	return nil
}

func (c counters) DecideBatch(ctx context.Context, calls []*meter.Call, now time.Time) {
	for _, call := range calls {
		_ = c.Decide(ctx, call, now) // The call holds its error.
	}
}

func (c counters) NoteDenial(account string, shadow bool, _ int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.denials[Denial{account, shadow}]++
}
