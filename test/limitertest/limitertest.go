// Package limitertest gives tests a Limiter on a real cluster and the real rules,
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

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/limiter"
	"example.com/rlsd/tiers/rules"
)

// Midnight is where the clock starts: 2030-01-01T00:00:00Z.
const Midnight = 1893456000

// Fixture is a Limiter and all that lies below it. An account that has no grant is on Launch.
type Fixture struct {
	*limiter.Limiter
	*accounts
	Metrics *prometheus.Registry
	// BeforeDecide, if set, runs before the cluster decides a call. Its error is the call's.
	BeforeDecide func(*counters.Call) error

	t        testing.TB
	edits    []func(*limiter.Config)
	replicas *replicas
	rules    *rules.Registry
	second   atomic.Int64

	mu      sync.RWMutex
	denials map[Denial]int
	logs    bytes.Buffer
}

// Denial is one kind of entry in the history of an account's requests.
type Denial struct {
	Account string
	Shadow  bool
}

// New returns a Fixture with no rules and no keys, on a cluster of the size that Main is running.
func New(t testing.TB, edits ...func(*limiter.Config)) *Fixture {
	return NewOn(t, suite.replicas, edits...)
}

// NewOn is New on a cluster of a given size.
func NewOn(t testing.TB, replicas int, edits ...func(*limiter.Config)) *Fixture {
	f := &Fixture{accounts: newAccounts(), t: t, edits: edits, rules: rules.NewRegistry(), denials: map[Denial]int{}}
	f.start(replicas, counters.Budget{})
	return f
}

func (f *Fixture) start(replicas int, budget counters.Budget) {
	f.replicas, f.Metrics = startReplicas(f.t, f, replicas, budget), prometheus.NewRegistry()
	config := limiter.Config{
		Accounts: f.accounts, Counters: f.replicas, Rules: f.rules, AccountKey: "account",
		Now: f.now, Log: slog.New(slog.NewTextHandler(logWriter{f}, nil)), Metrics: f.Metrics,
	}
	for _, edit := range f.edits {
		edit(&config)
	}
	f.Limiter = limiter.New(config)
}

func (f *Fixture) now() time.Time { return time.Unix(Midnight+f.second.Load(), 0) }

// At sets the clock, in seconds after Midnight.
func (f *Fixture) At(second int64) { f.second.Store(second) }

// SetRules puts the rules of one YAML file in force, and returns its domain.
func (f *Fixture) SetRules(t testing.TB, yaml string) *rules.Domain {
	domains, err := rules.Load([]rules.File{{Name: "rules.yaml", Text: []byte(yaml)}}, rules.Options{AccountKey: "account"})
	require.NoError(t, err)
	f.rules.Replace(rules.Files, domains)
	return domains[0]
}

// Usage asks a meter's owner what it has used.
func (f *Fixture) Usage(key string) counters.Totals {
	used, err := f.replicas.Usage(context.Background(), key)
	require.NoError(f.t, err)
	return used
}

// Used is what an account has used of its day's requests.
func (f *Fixture) Used(account string) int {
	return int(f.Usage(counters.AccountKey(account)).In(quota.Day))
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
