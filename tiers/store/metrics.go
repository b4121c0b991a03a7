package store

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

func (s *Store) registerMetrics(registry prometheus.Registerer) {
	gauge := func(name, help string, labels prometheus.Labels, value func() float64) {
		registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, value))
	}
	gauge("rlsd_contracts_staleness_seconds", "Time since this replica's plans and contracts were last known to be current.", nil,
		func() float64 { return s.mirror.Health().Staleness.Seconds() })
	gauge("rlsd_registered_accounts", "Accounts stored in etcd.", nil,
		func() float64 { return float64(s.Accounts()) })
	gauge("rlsd_damaged_tier_records", "Accounts, plans, tokens and settings in etcd that cannot be read. The log names them.", nil,
		func() float64 { return float64(len(s.State().damaged)) })
	for label, span := range map[string]time.Duration{"7d": 7 * 24 * time.Hour, "30d": 30 * 24 * time.Hour} {
		gauge("rlsd_contracts_ending", "Contracts that end within the given time and have no renewal.", prometheus.Labels{"within": label},
			func() float64 { return float64(s.contractsEndingWithin(span)) })
	}
}

func (s *Store) contractsEndingWithin(span time.Duration) (count int) {
	now := s.now()
	for e := range between(s.State().endings, contractEnding, After(now.Unix()), now.Add(span).Unix()) {
		if e.final {
			count++
		}
	}
	return count
}
