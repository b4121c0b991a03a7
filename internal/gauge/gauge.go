// Package gauge registers Prometheus gauges whose values are read at each scrape.
// A nil registry is allowed, and registers nothing.
package gauge

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Number registers a gauge that shows what value returns.
func Number[N int | int64 | float64](registry prometheus.Registerer, name, help string, value func() N) {
	promauto.With(registry).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) })
}

// Flag registers a gauge that is 1 while a condition holds, and 0 otherwise.
func Flag(registry prometheus.Registerer, name, help string, holds func() bool) {
	Number(registry, name, help, func() int {
		if holds() {
			return 1
		}
		return 0
	})
}
