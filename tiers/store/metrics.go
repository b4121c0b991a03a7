package store

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/rlsd/internal/gauge"
)

func (s *Store) registerMetrics(registry prometheus.Registerer) {
	gauge.Number(registry, "rlsd_contracts_staleness_seconds", "Time since this replica's plans and contracts were last known to be current.",
		func() float64 { return s.mirror.Health().Staleness.Seconds() })
	gauge.Number(registry, "rlsd_registered_accounts", "Accounts stored in etcd.", s.Accounts)
	gauge.Number(registry, "rlsd_damaged_tier_records", "Accounts, plans, tokens and settings in etcd that cannot be read. The log names them.",
		func() int { return len(s.State().damaged) })
	for label, span := range map[string]time.Duration{"7d": 7 * 24 * time.Hour, "30d": 30 * 24 * time.Hour} {
		labelled := prometheus.WrapRegistererWith(prometheus.Labels{"within": label}, registry)
		gauge.Number(labelled, "rlsd_contracts_ending", "Contracts that end within the given time and have no renewal.",
			func() int { return s.contractsEndingWithin(span) })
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
