package limiter

import dto "github.com/prometheus/client_model/go"

// Calls counts the calls and batches that have been decided. It reads a metric
// that is kept anyway, so it adds nothing to a decision.
func (l *Limiter) Calls() uint64 {
	var latency dto.Metric
	_ = l.metrics.latency.Write(&latency) // A histogram's Write cannot fail.
	return latency.GetHistogram().GetSampleCount()
}
