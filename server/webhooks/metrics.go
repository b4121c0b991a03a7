package webhooks

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// outcome is what became of an event, or of one attempt to deliver it.
type outcome string

const (
	delivered outcome = "delivered"
	failed    outcome = "failed"
	expired   outcome = "expired"
	dropped   outcome = "dropped"
)

type metrics struct {
	deliveries       *prometheus.CounterVec
	pending, failing *prometheus.GaugeVec
}

func newMetrics(registry prometheus.Registerer) *metrics {
	factory := promauto.With(registry)
	return &metrics{
		deliveries: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "rlsd_webhook_deliveries_total", Help: "Attempts that were delivered or failed, and events that expired or were dropped.",
		}, []string{"webhook", "outcome"}),
		pending: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "rlsd_webhook_pending", Help: "Events in a webhook's outbox, on the replica that delivers them.",
		}, []string{"webhook"}),
		failing: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "rlsd_webhook_failing", Help: "1 while deliveries to a webhook fail, on the replica that makes them.",
		}, []string{"webhook"}),
	}
}

func (m *metrics) count(webhook string, o outcome) {
	m.deliveries.WithLabelValues(webhook, string(o)).Inc()
}

func (m *metrics) setGauges(webhook string, pending int64, failing bool) {
	m.pending.WithLabelValues(webhook).Set(float64(pending))
	if failing {
		m.failing.WithLabelValues(webhook).Set(1)
	} else {
		m.failing.WithLabelValues(webhook).Set(0)
	}
}

func (m *metrics) forgetGauges(webhook string) {
	m.pending.DeleteLabelValues(webhook)
	m.failing.DeleteLabelValues(webhook)
}

func (m *metrics) forget(webhook string) {
	m.deliveries.DeletePartialMatch(prometheus.Labels{"webhook": webhook})
}
