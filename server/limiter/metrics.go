package limiter

import (
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"example.com/rlsd/internal/quota"
)

// result is a label of rlsd_decisions_total.
type result int

const (
	allowed result = iota
	denied
	shadowDenied
	// uncharged is an account with enough quota, in a call that something else denied.
	uncharged
	looked
	refunded
	chargedLate
	results
)

func (r result) String() string {
	return [results]string{"allowed", "denied", "shadow_denied", "uncharged", "looked", "refunded", "charged_late"}[r]
}

// planCounters has a counter for each result and binding window. Window 0 is for a meter with no limit.
type planCounters [results][quota.Concurrent + 1]prometheus.Counter

type metrics struct {
	decisions *prometheus.CounterVec
	// byPlan holds *planCounters, because finding a series by its labels costs more than a decision.
	byPlan                     sync.Map
	latency                    prometheus.Histogram
	unmetered, unmatched       prometheus.Counter
	keysAccepted, keysRejected prometheus.Counter
	unknownMeters              prometheus.Counter
	// These count the second calls and the API's own reports, by what became of them.
	reportsApplied, reportsRepeated, badCosts, badTickets prometheus.Counter
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	keys := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "rlsd_key_checks_total", Help: "API keys checked, by result.",
	}, []string{"result"})
	reports := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "rlsd_cost_reports_total", Help: "Calls that brought a ticket, by result.",
	}, []string{"result"})
	return &metrics{
		decisions: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "rlsd_decisions_total", Help: "Decisions about one account, by result, plan and binding window.",
		}, []string{"result", "plan", "window"}),
		latency: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "rlsd_decision_duration_seconds", Help: "Time to decide a call or a batch, with any hop to an owner.",
			Buckets: []float64{.00001, .00005, .00025, .001, .0025, .005, .01, .02, .05, .1, .25, .5},
		}),
		unmetered: factory.NewCounter(prometheus.CounterOpts{
			Name: "rlsd_requests_without_account_total", Help: "Calls that passed unmetered because they named no account and matched no rule.",
		}),
		unmatched: factory.NewCounter(prometheus.CounterOpts{
			Name: "rlsd_unmatched_descriptors_total", Help: "Descriptors that named no account and matched no rule.",
		}),
		unknownMeters: factory.NewCounter(prometheus.CounterOpts{
			Name: "rlsd_unknown_meters_total", Help: "Costs that were not charged, because no plan, contract, key or rule names their meter.",
		}),
		reportsApplied:  reports.WithLabelValues("applied"),
		reportsRepeated: reports.WithLabelValues("repeated"),
		badCosts:        reports.WithLabelValues("bad_cost"),
		badTickets:      reports.WithLabelValues("bad_ticket"),
		keysAccepted:    keys.WithLabelValues("accepted"),
		keysRejected:    keys.WithLabelValues("rejected"),
	}
}

func (m *metrics) countDecision(plan string, r result, binding quota.Window) {
	counters, ok := m.byPlan.Load(plan)
	if !ok {
		counters = m.addPlan(plan)
	}
	counters.(*planCounters)[r][binding].Inc()
}

func (m *metrics) addPlan(plan string) *planCounters {
	counters := &planCounters{}
	for r := range results {
		counters[r][0] = m.decisions.WithLabelValues(r.String(), plan, "")
		for _, w := range append(slices.Collect(quota.AccountWindows()), quota.Concurrent) {
			counters[r][w] = m.decisions.WithLabelValues(r.String(), plan, w.String())
		}
	}
	m.byPlan.Store(plan, counters)
	return counters
}
