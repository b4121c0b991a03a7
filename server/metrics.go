package server

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"example.com/rlsd/internal/meter"
)

// result is a label of rlsd_decisions_total.
type result int

const (
	allowed result = iota
	denied
	shadowDenied
	looked
	refunded
	results
)

func (r result) String() string {
	return [results]string{"allowed", "denied", "shadow_denied", "looked", "refunded"}[r]
}

type planCounters [results][meter.Windows]prometheus.Counter

type metrics struct {
	decisions                  *prometheus.CounterVec
	byPlan                     sync.Map // of *planCounters: finding a series by its labels costs more than a decision
	latency                    prometheus.Histogram
	withoutAccount             prometheus.Counter
	refused                    *prometheus.CounterVec
	keysAccepted, keysRejected prometheus.Counter
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	keys := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "rlsd_key_checks_total", Help: "API keys checked, by result.",
	}, []string{"result"})
	return &metrics{
		decisions: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "rlsd_decisions_total", Help: "Decisions about one account, by result, plan and binding window.",
		}, []string{"result", "plan", "window"}),
		latency: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "rlsd_decision_duration_seconds", Help: "Time to answer a ShouldRateLimit call, with any hop to the owner.",
			Buckets: []float64{.00001, .00005, .00025, .001, .0025, .005, .01, .02, .05, .1, .25, .5},
		}),
		withoutAccount: factory.NewCounter(prometheus.CounterOpts{
			Name: "rlsd_requests_without_account_total", Help: "Calls that passed unmetered because they named no account.",
		}),
		refused: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "rlsd_refused_calls_total", Help: "Calls answered with an error, by gRPC code.",
		}, []string{"code"}),
		keysAccepted: keys.WithLabelValues("accepted"),
		keysRejected: keys.WithLabelValues("rejected"),
	}
}

func (m *metrics) count(c *charge) {
	counters, ok := m.byPlan.Load(c.grant.Plan)
	if !ok {
		counters = m.addPlan(c.grant.Plan)
	}
	counters.(*planCounters)[c.result()][c.decision.Binding].Inc()
}

func (m *metrics) addPlan(plan string) *planCounters {
	counters := &planCounters{}
	for r := range results {
		for w := range meter.Windows {
			counters[r][w] = m.decisions.WithLabelValues(r.String(), plan, w.String())
		}
	}
	m.byPlan.Store(plan, counters)
	return counters
}

func (c *charge) result() result {
	switch {
	case c.Kind == meter.Look:
		return looked
	case c.Kind == meter.Refund:
		return refunded
	case c.decision.Allowed:
		return allowed
	case c.grant.Shadow:
		return shadowDenied
	default:
		return denied
	}
}
