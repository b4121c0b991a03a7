package rules

import "github.com/prometheus/client_golang/prometheus"

// descriptions are those of the metrics that a Registry collects.
type descriptions struct{ hits, nearLimit, rules, loads, failing, overridden *prometheus.Desc }

func describe() descriptions {
	desc := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, labels, nil)
	}
	return descriptions{
		hits: desc("rlsd_rule_hits_total", "Hits on each rule, by outcome: allowed, denied or shadow_denied.",
			"domain", "rule", "name", "values", "outcome"),
		nearLimit: desc("rlsd_rule_near_limit_total", "Allowed hits that left a rule's counter past 80% of its limit.",
			"domain", "rule", "name", "values"),
		rules:      desc("rlsd_rules", "Rules in force.", "domain", "source"),
		loads:      desc("rlsd_rules_loads_total", "Attempts to load rules, by result: ok or error.", "source", "result"),
		failing:    desc("rlsd_rules_load_failing", "1 while a source cannot be loaded and its last good rules stay in force.", "source"),
		overridden: desc("rlsd_rules_overridden_domains", "Domains of a source that are ignored because another source has them.", "source"),
	}
}

// Describe implements prometheus.Collector.
func (r *Registry) Describe(out chan<- *prometheus.Desc) {
	d := describe()
	for _, desc := range []*prometheus.Desc{d.hits, d.nearLimit, d.rules, d.loads, d.failing, d.overridden} {
		out <- desc
	}
}

// Collect implements prometheus.Collector. A rule has no series until it has traffic.
func (r *Registry) Collect(out chan<- prometheus.Metric) {
	d := describe()
	counter := func(desc *prometheus.Desc, value uint64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
	}
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	for _, status := range r.Status() {
		source, failing := status.Source.String(), 0
		if status.Err != nil {
			failing = 1
		}
		counter(d.loads, uint64(status.Loads), source, "ok")
		counter(d.loads, uint64(status.Failures), source, "error")
		gauge(d.failing, failing, source)
		gauge(d.overridden, len(status.Overridden), source)
	}
	for _, domain := range r.domains() {
		gauge(d.rules, len(domain.Rules), domain.Name, domain.Source.String())
		for _, rule := range domain.counted() {
			for values, traffic := range rule.tally.bySeries() {
				if traffic == (Traffic{}) {
					continue
				}
				counter(d.hits, traffic[Allowed]+traffic[NearLimit], domain.Name, rule.ID, rule.Name, values, "allowed")
				counter(d.hits, traffic[Denied], domain.Name, rule.ID, rule.Name, values, "denied")
				counter(d.hits, traffic[ShadowDenied], domain.Name, rule.ID, rule.Name, values, "shadow_denied")
				counter(d.nearLimit, traffic[NearLimit], domain.Name, rule.ID, rule.Name, values)
			}
		}
	}
}
